"""Gitea, and Forgejo as a dialect of it, behind the three protocols."""
