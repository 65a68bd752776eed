"""Confines every server that MCP's stdio client starts, each in a sandbox of its own."""

from __future__ import annotations

import importlib.util
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _policy
from .._adapter import Adapter, spawning
from .._adapter.hooks import Hooks, StandIn
from .._policy import Policy
from .._verify import accepts_any_workspace

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["install"]

_CLIENT = "mcp.client.stdio"
_SCRIPT_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh")


def install(**policy: Unpack[Policy]) -> Adapter:
    """From now on, `stdio_client` confines its server. A later call replaces the policy."""
    hooks = Hooks("mcp", "2.4.1")
    adapter = _Servers("mcp", policy)
    adapter.add_to(hooks)
    hooks.apply()
    return adapter


def _confine_servers_of(orchestrator: Adapter, hooks: Hooks) -> None:
    """Gives an orchestrator's servers its policy, unless `install` has given them another."""
    if not importlib.util.find_spec("mcp") or isinstance(hooks.find(f"{_CLIENT}:anyio"), StandIn):
        return
    servers = _Servers("mcp", orchestrator._policy)
    if servers._policy.get("workspace") is None and accepts_any_workspace(servers._policy):
        # Which conversation a server is for cannot be told from here.
        servers.empty_workspace = tempfile.TemporaryDirectory(prefix="stockade-mcp-")
        servers._policy.update(workspace=Path(servers.empty_workspace.name), home="temporary")
    servers.add_to(hooks)


class _Servers(Adapter):
    empty_workspace: tempfile.TemporaryDirectory[str] | None = None

    def add_to(self, hooks: Hooks) -> None:
        spawner = "_create_platform_compatible_process"
        hooks.find(f"{_CLIENT}:stdio_client", uses=[spawner])
        hooks.find(f"{_CLIENT}:{spawner}", uses=["anyio", "open_process"])
        hooks.find("anyio:open_process", takes=["pass_fds"])
        self._inherited = hooks.find(f"{_CLIENT}:get_default_environment")
        hooks.replace(f"{_CLIENT}:anyio", StandIn(hooks.find("anyio"), open_process=self._open))

    async def _open(self, argv: list[str], *, env: dict[str, str] | None, **options: Any) -> Any:
        # A server's `cwd` may come from a file in the workspace, so it never chooses one.
        cwd = options.get("cwd")
        policy = self._policy_for(self._trial_around(cwd))
        listed = dict((env or {}).items() - self._inherited().items())
        policy = spawning.with_listed_variables(policy, listed)
        policy = _policy.adding(policy, read=_code_of(argv, cwd, policy))
        return await spawning.open_process(argv, policy, **options)


def _code_of(argv: list[str], cwd: str | None, policy: dict[str, Any]) -> list[Path]:
    """The script in `python /srv/server.py` and the code beside it, but no other file there."""
    first = next((word for word in argv[1:] if word.endswith(_SCRIPT_ENDINGS)), "")
    script = Path(os.path.abspath(os.path.join(cwd or "", first)))
    if not script.is_file() or any(map(script.is_relative_to, _policy.writable_folders(policy))):
        return []
    if _policy.real_path("~").is_relative_to(_policy.real_path(script.parent)):
        return [script]

    def is_code(path: Path) -> bool:
        is_package = (
            path.name in ("node_modules", "package.json") or (path / "__init__.py").exists()
        )
        return not path.is_symlink() and (is_package or path.suffix == script.suffix)

    return [script, *filter(is_code, script.parent.iterdir())]
