"""Commands in a sandbox of their own, in the shape of `subprocess`."""

from __future__ import annotations

import math
import os
import subprocess
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, Any, TypedDict

from . import _policy
from ._events import Event
from ._invocation import Argv, Invocation, words
from ._policy import Policy, StrPath

if TYPE_CHECKING:
    from typing_extensions import Unpack

Stream = int | IO[Any] | None


class Streams(TypedDict, total=False):
    """The options that go to `subprocess.Popen` as they are."""

    stdin: Stream
    stdout: Stream
    stderr: Stream
    text: bool | None
    universal_newlines: bool | None
    encoding: str | None
    errors: str | None
    bufsize: int
    start_new_session: bool
    close_fds: bool
    umask: int


class Completion(TypedDict, total=False):
    """What `subprocess.run` takes besides."""

    input: str | bytes | None
    capture_output: bool
    check: bool


class PopenOptions(Policy, Streams, total=False):
    cwd: StrPath | None
    shell: bool
    pass_fds: Sequence[int]
    timeout: float | None


class RunOptions(PopenOptions, Completion, total=False):
    pass


class Process(subprocess.Popen[Any]):
    """A confined command that has started. Its streams, signals and status are the command's."""

    def __init__(self, invocation: Invocation, **options: Any) -> None:
        with invocation:
            self._events = invocation.listen()
            kept = [*invocation.fds, *options.pop("pass_fds", ())]
            super().__init__(invocation.argv, env=invocation.environment, pass_fds=kept, **options)
        self.args = invocation.command
        try:
            self._events.wait_for_start()
        except BaseException:
            with self:
                self.kill()
                raise

    @property
    def events(self) -> list[Event]:
        """The command's events so far."""
        self._events.take_new()
        return self._events.kept()


def popen(argv: Argv, **options: Unpack[PopenOptions]) -> Process:
    """Starts `argv` in a new sandbox. Raises `Refused` if it cannot."""
    rest: dict[str, Any] = dict(options)
    streams = take(rest, Streams)
    streams["pass_fds"] = rest.get("pass_fds", ())
    return Process(prepare(argv, **rest), **streams)


def run(argv: Argv, **options: Unpack[RunOptions]) -> subprocess.CompletedProcess[Any]:
    """Runs `argv` in a new sandbox, as `subprocess.run` would. Raises `Refused` if it cannot."""
    call = Call(dict(options))
    return call.finish(call.start(popen, argv))


def prepare(
    argv: Argv,
    *,
    cwd: StrPath | None = None,
    shell: bool = False,
    pass_fds: Sequence[int] = (),
    timeout: float | None = None,
    **policy: Any,
) -> Invocation:
    """`cwd` is a flag, and stockade itself starts here, so `cwd` never chooses the workspace."""
    command = words(argv, shell)
    flags = [f"--keep-fd={fd}" for fd in pass_fds] + _policy.duration(timeout, "--timeout")
    if cwd is not None:
        flags.append(f"--chdir={os.fsdecode(cwd)}")
    invocation = Invocation.of_policy("run", policy, *flags)
    invocation.command = command
    return invocation


def take(options: dict[str, Any], keys: type) -> dict[str, Any]:
    """Moves the keys of a `TypedDict` out of `options`."""
    return {key: options.pop(key) for key in keys.__annotations__ if key in options}


class Call:
    """The two halves of a `run`, between which asyncio gets hold of the process."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._input = options.pop("input", None)
        self._check = options.pop("check", False)
        self._timeout = None if options.get("timeout") == math.inf else options.get("timeout")
        if self._input is not None:
            _pipe_streams(options, "input", ["stdin"])
        if options.pop("capture_output", False):
            _pipe_streams(options, "capture_output", ["stdout", "stderr"])
        self._options = options

    def start(self, start: Callable[..., Process], argv: Argv) -> Process:
        return start(argv, **self._options)

    def finish(self, process: Process) -> subprocess.CompletedProcess[Any]:
        with process:
            try:
                stdout, stderr = self._communicate(process)
            except subprocess.TimeoutExpired as expired:
                process.kill()
                expired.timeout = self._timeout or 0
                raise
            except BaseException:
                process.kill()
                raise
        if _was_late(process) and self._timeout is not None:
            raise subprocess.TimeoutExpired(process.args, self._timeout, stdout, stderr)
        result = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        if self._check:
            result.check_returncode()
        return result

    def _communicate(self, process: Process) -> tuple[Any, Any]:
        try:
            return process.communicate(self._input, self._timeout)
        except subprocess.TimeoutExpired:
            # If the command has ended, a process in the background is holding a pipe open.
            if process.poll() is not None and not _was_late(process):
                raise
        # stockade keeps the time too, and checks the workspace before it ends.
        return process.communicate(timeout=_GRACE_SECONDS)


def _was_late(process: Process) -> bool:
    return any(event.get("which") == "timeout" for event in process.events)


_GRACE_SECONDS = 5


def _pipe_streams(options: dict[str, Any], reason: str, streams: list[str]) -> None:
    for stream in streams:
        if options.get(stream) is not None:
            raise ValueError(f"{stream} and {reason} cannot both be given; drop one")
        options[stream] = subprocess.PIPE
