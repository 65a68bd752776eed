"""An MCP server with one tool, `shell`. It imports `mcp`, so it needs its environment in view."""

import subprocess

try:
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import FastMCP as Server

server = Server("own")


@server.tool()
def shell(command: str) -> str:
    return subprocess.getoutput(command)


server.run()
