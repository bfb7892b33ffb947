"""The HTTP side: thin routes over the bot's jobs."""
