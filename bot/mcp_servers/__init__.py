"""The office as a client of other MCP servers. It knows no agent: `bot.gateway.tools` does.

`config` reads the operator's file. `servers` keeps a `connection` to each, over `stdio` or `http`.
All that a server says passes `limits` and `masking`.
"""
