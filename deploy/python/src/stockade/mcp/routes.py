"""For `verify`: a server that runs the probe, and gives its output as the server's instructions."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from .._verify import Routes, Scene, finished

_SERVER = """
import json, subprocess, sys
request = json.loads(input())
result = {
    "protocolVersion": request["params"]["protocolVersion"],
    "capabilities": {},
    "serverInfo": {"name": "probe", "version": "1"},
    "instructions": subprocess.getoutput(sys.argv[1]),
}
print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def routes(scene: Scene) -> Iterator[Routes]:
    async def ask_server() -> str:
        server = StdioServerParameters(
            command=sys.executable, args=["-c", _SERVER, scene.command], cwd=scene.workspace
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            return str((await session.initialize()).instructions)

    yield {"stdio": lambda: finished(ask_server())}
