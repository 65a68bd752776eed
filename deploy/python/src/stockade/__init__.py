"""Run commands with their project and tools, and with none of your secrets.

`run` and `popen` make a sandbox for one command, and `Sandbox` keeps one for many. `stockade.aio`
has the same for asyncio. The modules `hermes`, `openhands`, `openworker`, `claude` and `mcp`
confine those programs' tools.
"""

from ._events import Event, Refused
from ._policy import Policy
from ._process import Process, popen, run
from ._sandbox import Sandbox

__all__ = ["Event", "Policy", "Process", "Refused", "Sandbox", "popen", "run"]
