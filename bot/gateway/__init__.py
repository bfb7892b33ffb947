"""The office as the agents' git remote: each request is held against the powers in force.

`relay` takes a request through the other modules. `protocol` and `refs` are pure.
`tools` does the same for calls to other MCP servers.
"""
