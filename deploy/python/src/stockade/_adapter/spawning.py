"""Stand-ins for `subprocess` and `anyio` that start commands in a sandbox."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from .. import _policy, _process
from .._events import Refused, log_event
from .._invocation import Argv
from .._policy import StrPath
from .hooks import StandIn
from .sandbox import AdapterSandbox

_OTHER_WAYS_TO_SPAWN = ("call", "check_call", "check_output", "getoutput", "getstatusoutput")


def spawn(
    sandbox: AdapterSandbox,
    argv: Argv,
    *,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    shell: bool = False,
    creationflags: int = 0,  # only Windows has any
    start: Callable[..., Any] = subprocess.Popen,
    **options: Any,
) -> Any:
    """As `subprocess.Popen`. A refusal is the command's output and status, for the model."""
    if "executable" in options:
        raise TypeError("`executable` would run outside the sandbox; put the program in argv")
    with sandbox._prepare(argv, cwd=cwd, shell=shell, env=sandbox.news_in(env)) as invocation:
        process = start(
            invocation.argv, env=invocation.environment, pass_fds=invocation.fds, **options
        )
    return sandbox._kept_open_by(process)


def confined_subprocess(
    sandbox_for: Callable[[StrPath | None], AdapterSandbox], **replaced: object
) -> StandIn:
    """`sandbox_for` is given each command's `cwd`."""

    def popen(argv: Argv, **options: Any) -> Any:
        return spawn(sandbox_for(options.get("cwd")), argv, **options)

    def run(argv: Argv, **options: Any) -> Any:
        return popen(argv, start=subprocess.run, **options)

    return refusing_subprocess(
        "this way to start a command", **{"Popen": popen, "run": run, **replaced}
    )


def refusing_subprocess(what: str, **replaced: object) -> StandIn:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise Refused("unsupported", f"{what} is disabled: it would run outside the sandbox")

    refusals = dict.fromkeys(["Popen", "run", *_OTHER_WAYS_TO_SPAWN], refuse)
    return StandIn(subprocess, **{**refusals, **replaced})


async def open_process(argv: Argv, policy: dict[str, Any], **options: Any) -> Any:
    """As `anyio.open_process`, in a new sandbox. Raises `Refused` if the command cannot start."""
    import anyio

    with _process.prepare(argv, cwd=options.pop("cwd", None), **policy) as invocation:
        events = invocation.listen()
        process = await anyio.open_process(invocation.argv, pass_fds=invocation.fds, **options)
    try:
        first = await anyio.to_thread.run_sync(events.wait_for_start, abandon_on_cancel=True)
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        with anyio.CancelScope(shield=True):
            await process.aclose()
        raise
    events.follow([log_event], first)
    return process


def with_listed_variables(policy: dict[str, Any], listed: Mapping[str, str]) -> dict[str, Any]:
    """`policy`, delivering the variables that a program's settings list for it.

    A list that repeats most of this process's environment is a copy of it, such as
    `os.environ.copy()`, and delivers none of the secrets that it repeats.
    """
    # stockade decides these.
    listed = {name: value for name, value in listed.items() if not name.startswith("XDG_")}
    policy = {**policy, "env": {**(policy.get("env") or {}), **listed}}
    return policy if _is_copy(listed) else _policy.adding(policy, pass_env=_repeated(listed))


def admitted(sandbox: AdapterSandbox, listed: Mapping[str, str]) -> dict[str, str]:
    """Those of a program's `listed` variables that a command would get. Raises `Refused` for it."""
    if not listed:
        return {}
    asked = with_listed_variables({}, sandbox.news_in(listed) if _is_copy(listed) else listed)
    inside = sandbox.run(
        ["/usr/bin/env", "-0"], stdin=subprocess.DEVNULL, capture_output=True, **asked
    )
    names = {os.fsdecode(entry.partition(b"=")[0]) for entry in inside.stdout.split(b"\0")}
    return {name: value for name, value in asked["env"].items() if name in names}


def _repeated(listed: Mapping[str, str]) -> list[str]:
    return [name for name, value in listed.items() if os.environ.get(name) == value]


def _is_copy(listed: Mapping[str, str]) -> bool:
    return len(_repeated(listed)) > max(3, len(os.environ) / 2)
