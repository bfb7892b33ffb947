"""The commands that set an office up and check it: `init`, `import` and `doctor`."""
