"""One sandbox for many commands."""

from __future__ import annotations

import atexit
import contextlib
import errno
import os
import signal
import subprocess
import threading
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from . import _policy
from ._events import Event, EventPipe, Refused, log_event
from ._invocation import Argv, Invocation, words
from ._policy import Names, Policy, Secrets, StrPath
from ._process import Call, Completion, Process, Streams, take

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

T = TypeVar("T")

# Where `exec` looks a sandbox's name up.
_STATE_VARIABLES = ("HOME", "XDG_STATE_HOME")


class SandboxOptions(Policy, total=False):
    name: str | None
    cwd: StrPath | None
    """Where commands start. By default, the workspace."""
    timeout: float | None
    """Seconds after which the whole sandbox ends."""
    idle: float | None
    """Seconds without a command after which it ends."""
    on_event: Callable[[Event], object] | None
    """Called with each event, on a thread of the sandbox's."""


class CommandOptions(Streams, total=False):
    cwd: StrPath | None
    shell: bool
    timeout: float | None
    env: Mapping[str, str] | None
    pass_env: Names
    secrets: Secrets | None
    quiet: bool


class CommandRunOptions(CommandOptions, Completion, total=False):
    pass


class Sandbox:
    """A running sandbox, whose commands share `/tmp`, processes and the network.

    Its policy and workspace are fixed here. Any thread may use it. It ends on `close`, when nothing
    refers to it any more, or when this process does.
    """

    name: str
    """What `stockade ps` and `stockade exec` call it."""
    workspace: Path
    secrets: list[str]
    """The names of the secrets that every command gets."""

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        self._start(dict(options), environment=None)

    def _start(self, options: dict[str, Any], environment: Mapping[str, str] | None) -> None:
        on_event, name, cwd = (options.pop(key, None) for key in ("on_event", "name", "cwd"))
        flags = [] if name is None else [f"--name={name}"]
        flags += _policy.duration(options.pop("timeout", None), "--timeout")
        flags += _policy.duration(options.pop("idle", None), "--idle")
        self._quiet = bool(options.get("quiet"))
        self._state = {name: os.environ.get(name) for name in _STATE_VARIABLES}
        with Invocation.of_policy("start", options, *flags) as invocation:
            self._events = invocation.listen()
            # The events say all that it prints.
            nowhere = subprocess.DEVNULL
            subprocess.run(
                invocation.argv,
                pass_fds=invocation.fds,
                env=environment,
                stdin=nowhere,
                stdout=nowhere,
                stderr=nowhere,
            )
        first = self._events.wait_for_start()
        self.name, self.secrets = first[0]["name"], first[0]["secrets"]
        self.workspace = Path(first[0]["workspace"])
        self._cwd = self.workspace / (cwd or "")
        self._stop = weakref.finalize(self, _stop, first[0]["pid"], self._events, os.getpid())

        self._listener = self._events.follow([log_event, on_event], first)
        _running[self._listener] = self._stop

    def popen(self, argv: Argv, **options: Unpack[CommandOptions]) -> Process:
        """Starts `argv` in this sandbox. Raises `Refused` if it cannot."""
        rest: dict[str, Any] = dict(options)
        streams = take(rest, Streams)
        return self._kept_open_by(Process(self._prepare(argv, **rest), **streams))

    def run(
        self, argv: Argv, **options: Unpack[CommandRunOptions]
    ) -> subprocess.CompletedProcess[Any]:
        """Runs `argv` in this sandbox, as `subprocess.run` would. Raises `Refused` if it cannot."""
        call = Call(dict(options))
        return call.finish(call.start(self.popen, argv))

    def read_bytes(self, path: StrPath) -> bytes:
        """A file as a command would read it. A relative path starts where commands do."""
        return self._on_file(["cat"], path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)

    def write_bytes(self, path: StrPath, content: bytes) -> None:
        """Writes a file as a command would."""
        self._on_file(["tee"], path, input=memoryview(content), stdout=subprocess.DEVNULL)

    def read_text(self, path: StrPath, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self.read_bytes(path).decode(encoding, errors)

    def write_text(self, path: StrPath, text: str, encoding: str = "utf-8") -> None:
        self.write_bytes(path, text.encode(encoding))

    @property
    def events(self) -> list[Event]:
        """The latest 10,000 events, of the sandbox and of all its commands."""
        return self._events.kept()

    @property
    def has_ended(self) -> bool:
        return self._events.has_ended

    def close(self) -> None:
        """Ends everything inside, and returns once the workspace has been checked."""
        self._stop()
        if self._listener is not threading.current_thread():
            self._listener.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Sandbox {self.name} in {self.workspace}>"

    def _prepare(
        self,
        argv: Argv,
        *,
        cwd: StrPath | None = None,
        shell: bool = False,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        pass_env: Names = (),
        secrets: Secrets | None = None,
        quiet: bool | None = None,
        **others: object,
    ) -> Invocation:
        if others:
            raise TypeError(f"a sandbox's command takes no {min(others)!r}; its policy is fixed")
        # Another sandbox may have its name by now.
        if self.has_ended:
            raise Refused("usage", f"the sandbox {self.name} has ended; make a new one")
        command = words(argv, shell)
        flags = _policy.flags(
            {"pass_env": pass_env, "quiet": self._quiet if quiet is None else quiet}
        )
        flags += [f"--chdir={self._cwd / (cwd or '')}", *_policy.duration(timeout, "--timeout")]
        invocation = Invocation("exec", self.name, *flags, environment=self._client_environment())
        invocation.add_variables(env, secrets)
        invocation.command = command
        return invocation

    def _kept_open_by(self, process: T) -> T:
        vars(process)["_stockade_sandbox"] = self
        return process

    def _client_environment(self) -> dict[str, str] | None:
        if all(os.environ.get(name) == value for name, value in self._state.items()):
            return None
        merged = {**os.environ, **self._state}
        return {name: value for name, value in merged.items() if value is not None}

    def _on_file(self, program: list[str], path: StrPath, **streams: Any) -> bytes:
        argv = [*program, os.fspath(self._cwd / path)]
        result = self.run(argv, env={"LC_ALL": "C"}, quiet=True, stderr=subprocess.PIPE, **streams)
        if result.returncode == 0:
            return result.stdout or b""
        said = os.fsdecode(result.stderr).strip()
        number = next((own for own in errno.errorcode if said.endswith(os.strerror(own))), None)
        if number is None:
            raise OSError(errno.EIO, said or f"{program[0]} was killed", os.fspath(path))
        raise OSError(number, os.strerror(number), os.fspath(path))


# How to stop each sandbox whose events are still being read.
_running: weakref.WeakKeyDictionary[threading.Thread, Callable[[], object]] = (
    weakref.WeakKeyDictionary()
)


@atexit.register
def _close_all() -> None:
    """Waits, so that each sandbox's last report is logged."""
    for listener, stop in list(_running.items()):
        stop()
        listener.join()


def _stop(supervisor: int, events: EventPipe, owner: int) -> None:
    # The supervisor holds the pipe open for as long as the pid is its own. A forked child of the
    # owner leaves the sandbox alone.
    if os.getpid() == owner and not events.has_ended:
        with contextlib.suppress(ProcessLookupError):
            os.kill(supervisor, signal.SIGTERM)
