"""Confines the Claude Code that the Claude Agent SDK starts, and with it all of its tools."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _policy
from .._adapter import Adapter, spawning
from .._adapter.hooks import Hooks, StandIn
from .._events import Refused
from .._policy import Policy

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["install"]

_MODULE = "claude_agent_sdk._internal.transport.subprocess_cli"
_TRANSPORT = f"{_MODULE}:SubprocessCLITransport"

# The `ClaudeAgentOptions` of the connection that is being made.
_options: ContextVar[Any] = ContextVar("options")


def install(**policy: Unpack[Policy]) -> Adapter:
    """From now on, `query` and `ClaudeSDKClient` are confined. A later call replaces the policy.

    The profile is `claude`, and the workspace is each connection's `cwd`, unless `policy` has one.
    """
    adapter = _Claude("claude", {"profile": "claude", **policy})
    hooks = Hooks("claude-agent-sdk", "0.2.205")
    for caller in (
        "client:ClaudeSDKClient._connect_inner",
        "_internal.client:InternalClient._process_query_inner",
    ):
        hooks.find(f"claude_agent_sdk.{caller}", uses=["SubprocessCLITransport", "connect"])
    hooks.find(f"{_TRANSPORT}.connect", uses=["anyio", "open_process", "_options"])
    hooks.find("anyio:open_process", takes=["pass_fds"])
    hooks.wrap(f"{_TRANSPORT}.connect", _connect)
    hooks.replace(f"{_MODULE}:anyio", StandIn(hooks.find("anyio"), open_process=adapter.open))
    hooks.apply()
    return adapter


async def _connect(connect: Callable[..., Any], transport: Any) -> None:
    token = _options.set(transport._options)
    try:
        await connect(transport)
    except Exception as error:
        if isinstance(error.__cause__, Refused):
            raise error.__cause__ from None
        raise
    finally:
        _options.reset(token)


class _Claude(Adapter):
    async def open(self, argv: list[str], *, env: dict[str, str], **spawn_options: Any) -> Any:
        options = _options.get()
        if (options.sandbox or {}).get("enabled"):
            raise Refused(
                "usage",
                "Claude Code's own sandbox cannot start inside stockade; drop `sandbox` from the "
                "options, and give its limits to stockade.claude.install()",
            )
        policy = self._policy_for(options.cwd)
        added = {name: value for name, value in env.items() if os.environ.get(name) != value}
        added.pop("PWD", None)
        policy = spawning.with_listed_variables(policy, {**options.env, **added})

        def outside(paths: list[Any]) -> list[Path]:
            # A grant for a file in the workspace would lift its guard.
            absolute = [Path(os.path.abspath(Path(options.cwd or "", path))) for path in paths]
            workspace = _policy.writable_folders(policy)[0]
            return [own for own in absolute if own.exists() and not own.is_relative_to(workspace)]

        read, write = outside(_files_named_in(options)), outside(options.add_dirs)
        policy = _policy.adding(policy, read=read, write=write)
        return await spawning.open_process(argv, policy, **spawn_options)


def _files_named_in(options: Any) -> list[Any]:
    prompt = options.system_prompt if isinstance(options.system_prompt, dict) else {}
    named = [options.settings, options.mcp_servers, prompt.get("path")]
    named += [plugin.get("path") for plugin in options.plugins]
    paths = [os.fspath(own) for own in named if isinstance(own, str | os.PathLike)]
    # Two of them may be JSON instead.
    return [path for path in paths if path and not path.lstrip().startswith("{")]
