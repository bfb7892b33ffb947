from bot.demo.mcp_client import over_mcp

__all__ = ["over_mcp"]
