"""The bot's jobs, as the commands and the server run them."""
