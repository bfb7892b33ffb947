"""The policy repo as a bare mirror: fetch, read a tree, merge in memory."""
