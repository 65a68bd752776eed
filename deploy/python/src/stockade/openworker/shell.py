"""Makes OpenWorker's own `LocalExecutor` start its processes in the sandbox."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from .._adapter import AdapterSandbox, spawning
from .._adapter.hooks import Hooks
from .._events import Refused
from . import OpenWorker

# Where the `subprocess` of OpenWorker's modules starts a command just now.
_sandbox: ContextVar[AdapterSandbox] = ContextVar("sandbox")

_NO_SHELL_YET = SimpleNamespace(poll=lambda: 0, terminate=lambda: None)


def add_to(hooks: Hooks, adapter: OpenWorker) -> None:
    def sandbox_of(executor: Any) -> AdapterSandbox:
        if "_stockade_workspace" not in vars(executor):
            raise Refused("usage", "this session was made before install(); call install() first")
        return adapter.sandbox_for(executor._stockade_workspace, executor._stockade_roots)

    def spawn(original: Callable[[Any], None], executor: Any) -> None:
        if not hasattr(executor, "_proc"):
            # The shell waits for its first command, by when the session's folders are known.
            executor._stockade_workspace, executor._stockade_roots = executor.cwd, None
            executor._proc = _NO_SHELL_YET
            return
        sandbox = sandbox_of(executor)
        if sandbox.run(["test", "-d", executor.cwd]).returncode != 0:
            executor.cwd = executor._stockade_workspace
        with _starting_in(sandbox):
            original(executor)
        executor._stockade_shell = (sandbox, _pid_inside(executor))

    def run(original: Callable[..., Any], executor: Any, *rest: Any, **more: Any) -> Any:
        sandbox = sandbox_of(executor)
        if executor._proc.poll() is None and executor._stockade_shell[0] is not sandbox:
            # The user has granted a folder, or taken one back.
            executor._proc.kill()
            executor._proc.wait()
        return original(executor, *rest, **more)

    def run_background(original: Callable[..., Any], executor: Any, command: str) -> Any:
        with _starting_in(sandbox_of(executor)):
            return original(executor, command)

    def interrupt(executor: Any) -> None:
        if executor._proc.poll() is None:
            sandbox, pid = executor._stockade_shell
            sandbox.run(["pkill", "-INT", "-P", str(pid)], stdin=subprocess.DEVNULL)

    def note_roots(original: Callable[..., None], context: Any, *rest: Any, **more: Any) -> None:
        original(context, *rest, **more)
        if context.executor is not None:
            context.executor._stockade_roots = context.roots

    def describe_repository(original: Callable[[Any], Any], workspace: Any) -> Any:
        with _starting_in(adapter.sandbox_for(workspace, None)):
            return original(workspace)

    executor = "coworker.tools.shell:LocalExecutor"
    hooks.find(f"{executor}._spawn", uses=["subprocess", "_proc", "_queue", "cwd"])
    hooks.find("coworker.tools.shell:_BackgroundTask.__init__", uses=["subprocess"])
    hooks.wrap(f"{executor}._spawn", spawn)
    hooks.wrap(f"{executor}.run", run)
    hooks.wrap(f"{executor}.run_background", run_background, takes=["command"])
    hooks.replace(f"{executor}._interrupt", interrupt)
    hooks.wrap(
        "coworker.agents.base:AgentContext.__init__", note_roots, takes=["executor", "roots"]
    )
    hooks.wrap("coworker.environment:_git_snapshot", describe_repository)
    for module in ("coworker.tools.shell", "coworker.environment"):
        hooks.replace(
            f"{module}:subprocess", spawning.confined_subprocess(lambda _: _sandbox.get())
        )


@contextlib.contextmanager
def _starting_in(sandbox: AdapterSandbox) -> Iterator[None]:
    token = _sandbox.set(sandbox)
    try:
        yield
    finally:
        _sandbox.reset(token)


def _pid_inside(executor: Any) -> int:
    """Asks the new shell. If stockade has refused to start it, the answer is the reason."""
    with contextlib.suppress(BrokenPipeError):
        print("echo $$", file=executor._proc.stdin, flush=True)
    answer = (executor._queue.get() or "").strip()
    if not answer.isdecimal():
        executor._proc.kill()
        executor._proc.wait()
        raise Refused("setup", f"cannot start the shell: {answer}")
    return int(answer)
