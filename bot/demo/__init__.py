"""A throw-away local Gitea, people who use it, and the demo office. The tests use them too."""
