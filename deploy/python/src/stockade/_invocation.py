"""One call of the stockade binary: its words, and the descriptors that keep values out of them."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import importlib.metadata
import json
import os
import select
import shutil
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _policy
from ._events import EventPipe, Refused
from ._policy import Secrets, StrPath

Argument = StrPath | bytes
Argv = Argument | Sequence[Argument]


@functools.cache
def binary() -> str:
    """The stockade that was installed with this package, or else the one on PATH."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("stockade") or []:
            if file.parts[-2:] == ("bin", "stockade") and os.path.isfile(str(file.locate())):
                return os.path.realpath(str(file.locate()))
    if found := shutil.which("stockade"):
        return os.path.realpath(found)
    raise Refused("setup", "cannot find the stockade program; install this package with pip")


def words(argv: Argv, shell: bool = False) -> list[str]:
    """A command's words, from any form that `subprocess` takes."""
    command = [os.fsdecode(word) for word in _policy.as_list(argv)]
    if not command:
        raise ValueError("the command is empty; name a program")
    return ["/bin/sh", "-c", *command] if shell else command


class Invocation:
    """Spawn `argv` with `fds` and `environment`, inside a `with` block that closes the `fds`."""

    def __init__(self, *arguments: str, environment: Mapping[str, str] | None = None) -> None:
        self._arguments = [binary(), *arguments]
        self.command: list[str] = []
        self.environment = environment
        self.fds: list[int] = []

    @classmethod
    def of_policy(cls, verb: str, policy: Mapping[str, Any], *flags: str) -> Invocation:
        """`stockade run` or `stockade start`, for a sandbox that ends with this process."""
        # These run unconfined at the next call, and a virtual environment is often in the project.
        policy = _policy.keeping_read_only(policy, [binary(), Path(__file__).parent])
        invocation = cls(verb, f"--owner={os.getpid()}", *_policy.flags(policy), *flags)
        invocation.add_variables(policy.get("env"), policy.get("secrets"))
        return invocation

    @property
    def argv(self) -> list[str]:
        return [*self._arguments, "--", *self.command] if self.command else self._arguments

    def add_variables(self, env: Mapping[str, str] | None, secrets: Secrets | None) -> None:
        variables = b"".join(_entry(name, value) for name, value in (env or {}).items())
        names = _policy.as_list(secrets)
        if any("=" in name for name in names):
            raise ValueError("a secret's name holds `=`; write secrets={NAME: VALUE}")
        self._arguments += [f"--secret={name}" for name in names]
        if isinstance(secrets, Mapping) and secrets:
            self._send("--secrets-fd", json.dumps(dict(secrets)).encode())
        if variables:
            self._send("--env-fd", variables)

    def listen(self) -> EventPipe:
        """Asks for the events."""
        reader, writer = _pipe()
        self._pass("--status-fd", writer)
        return EventPipe(reader)

    def _send(self, flag: str, content: bytes) -> None:
        reader, writer = _pipe()
        self._pass(flag, reader)

        def write() -> None:
            with contextlib.suppress(BrokenPipeError), open(writer, "wb") as pipe:
                pipe.write(content)

        # Every pipe holds this much. More has to wait until stockade reads.
        if len(content) <= select.PIPE_BUF:
            write()
        else:
            threading.Thread(target=write, name="stockade-variables", daemon=True).start()

    def _pass(self, flag: str, fd: int) -> None:
        self.fds.append(fd)
        self._arguments.append(f"{flag}={fd}")

    def __enter__(self) -> Invocation:
        return self

    def __exit__(self, *_: object) -> None:
        while self.fds:
            os.close(self.fds.pop())


def _entry(name: str, value: str) -> bytes:
    own_name, own_value = os.fsencode(name), os.fsencode(value)
    if not own_name or b"=" in own_name or b"\0" in own_name + own_value:
        raise ValueError("env has an empty name, a name with `=`, or a NUL byte; remove it")
    return own_name + b"=" + own_value + b"\0"


def _pipe() -> tuple[int, int]:
    """Both ends are above 2, even in a daemon that has closed its standard streams."""
    ends = os.pipe()
    try:
        reader, writer = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in ends)
        return reader, writer
    finally:
        for end in ends:
            os.close(end)
