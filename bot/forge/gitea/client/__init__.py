"""Gitea's API: one method for each request, in the bot's values."""
