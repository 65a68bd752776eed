"""`run`, `popen` and `Sandbox` for asyncio. A call that is cancelled kills its command."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from . import _process, _sandbox
from ._events import Event
from ._invocation import Argv, Invocation
from ._policy import StrPath
from ._process import Call, PopenOptions, Process, RunOptions, Streams, take
from ._sandbox import CommandOptions, CommandRunOptions, SandboxOptions

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["Sandbox", "popen", "run"]

T = TypeVar("T")


async def run(argv: Argv, **options: Unpack[RunOptions]) -> subprocess.CompletedProcess[Any]:
    """As `stockade.run`."""
    return await _run(_process.popen, argv, dict(options))


async def popen(argv: Argv, **options: Unpack[PopenOptions]) -> asyncio.subprocess.Process:
    """As `stockade.popen`, with asyncio's streams, which carry bytes."""
    rest: dict[str, Any] = dict(options)
    streams = take(rest, Streams)
    return await _spawn(
        _process.prepare(argv, **rest), pass_fds=rest.get("pass_fds", ()), **streams
    )


class Sandbox:
    """As `stockade.Sandbox`, but it starts on `async with` or `start`.

    `on_event` is called in the event loop.
    """

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        self._options = options
        self._started: _sandbox.Sandbox | None = None

    async def start(self) -> Self:
        if self._started is not None:
            raise RuntimeError("this sandbox has been started already; make a new one")
        options, loop = self._options.copy(), asyncio.get_running_loop()
        if on_event := options.get("on_event"):
            options["on_event"] = lambda event: loop.call_soon_threadsafe(on_event, event)
        self._started = await _in_thread(lambda: _sandbox.Sandbox(**options))
        return self

    async def close(self) -> None:
        if self._started is not None:
            await _in_thread(self._started.close)

    async def run(
        self, argv: Argv, **options: Unpack[CommandRunOptions]
    ) -> subprocess.CompletedProcess[Any]:
        return await _run(self._running.popen, argv, dict(options))

    async def popen(
        self, argv: Argv, **options: Unpack[CommandOptions]
    ) -> asyncio.subprocess.Process:
        rest: dict[str, Any] = dict(options)
        streams = take(rest, Streams)
        sandbox = self._running
        return sandbox._kept_open_by(await _spawn(sandbox._prepare(argv, **rest), **streams))

    async def read_bytes(self, path: StrPath) -> bytes:
        return await _in_thread(lambda: self._running.read_bytes(path))

    async def write_bytes(self, path: StrPath, content: bytes) -> None:
        await _in_thread(lambda: self._running.write_bytes(path, content))

    async def read_text(
        self, path: StrPath, encoding: str = "utf-8", errors: str = "strict"
    ) -> str:
        return (await self.read_bytes(path)).decode(encoding, errors)

    async def write_text(self, path: StrPath, text: str, encoding: str = "utf-8") -> None:
        await self.write_bytes(path, text.encode(encoding))

    @property
    def name(self) -> str:
        return self._running.name

    @property
    def workspace(self) -> Path:
        return self._running.workspace

    @property
    def secrets(self) -> list[str]:
        return self._running.secrets

    @property
    def events(self) -> list[Event]:
        return self._running.events

    @property
    def _running(self) -> _sandbox.Sandbox:
        if self._started is None:
            raise RuntimeError("this sandbox has not been started; use `async with` or `start()`")
        return self._started

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _run(
    start: Callable[..., Process], argv: Argv, options: dict[str, Any]
) -> subprocess.CompletedProcess[Any]:
    call = Call(options)
    started: concurrent.futures.Future[Process] = concurrent.futures.Future()

    def start_and_finish() -> subprocess.CompletedProcess[Any]:
        started.set_result(call.start(start, argv))
        return call.finish(started.result())

    try:
        return await _in_thread(start_and_finish)
    except asyncio.CancelledError:
        started.add_done_callback(lambda own: own.result().kill())
        raise


async def _spawn(invocation: Invocation, **options: Any) -> asyncio.subprocess.Process:
    with invocation:
        events = invocation.listen()
        kept = [*invocation.fds, *options.pop("pass_fds", ())]
        process = await asyncio.create_subprocess_exec(
            *invocation.argv, env=invocation.environment, pass_fds=kept, **options
        )
    try:
        await _in_thread(events.wait_for_start)
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    events.follow()
    return process


async def _in_thread(work: Callable[[], T]) -> T:
    """A thread of its own: commands that wait for each other would fill the loop's small pool."""
    done: concurrent.futures.Future[T] = concurrent.futures.Future()
    done.set_running_or_notify_cancel()

    def attend() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=attend, name="stockade-aio", daemon=True).start()
    return await asyncio.wrap_future(done)
