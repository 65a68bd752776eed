"""What stockade tells its caller through `--status-fd`."""

from __future__ import annotations

import itertools
import json
import logging
import os
import select
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

Event = dict[str, Any]
"""One event, with the fields that `stockade schema events` describes."""

MAX_KEPT = 10_000

log = logging.getLogger("stockade")


class Refused(Exception):
    """The command did not run. `kind` names the cause for a program, and `message` for a person."""

    def __init__(self, kind: str, message: str, code: int = 125) -> None:
        super().__init__(kind, message, code)
        self.kind = kind
        self.message = message
        self.code = code

    def __str__(self) -> str:
        return self.message


class EventPipe:
    """The reading end of a `--status-fd`. It keeps the latest events."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._unfinished_line = b""
        self._lock = threading.Lock()
        self._kept: deque[Event] = deque(maxlen=MAX_KEPT)
        self.has_ended = False
        os.set_blocking(fd, False)
        # At exit, a sandbox's last report is still to be read from it.
        weakref.finalize(self, os.close, fd).atexit = False

    def fileno(self) -> int:
        return self._fd

    def take_new(self) -> list[Event]:
        """The events that have arrived since the last call. It does not wait."""
        with self._lock:
            chunks = [self._unfinished_line]
            try:
                while chunk := os.read(self._fd, 1 << 16):
                    chunks.append(chunk)
                self.has_ended = True
            except BlockingIOError:
                pass
            *lines, self._unfinished_line = b"".join(chunks).split(b"\n")
            events = [json.loads(line) for line in lines]
            self._kept.extend(events)
            return events

    def wait_for_new(self) -> list[Event]:
        """As `take_new`, but empty only once stockade has ended."""
        poller = select.poll()
        poller.register(self._fd, select.POLLIN)
        while not (events := self.take_new()) and not self.has_ended:
            poller.poll()
        return events

    def wait_for_start(self) -> list[Event]:
        """The first events, which begin with `started`. Raises `Refused` if there is none."""
        events = self.wait_for_new()
        if not events:
            raise Refused("setup", "stockade ended before the command started; see its stderr")
        if events[0]["event"] == "refused":
            raise Refused(events[0]["kind"], events[0]["message"], events[0]["code"])
        return events

    def follow(
        self,
        listeners: Sequence[Callable[[Event], object] | None] = (),
        first: Sequence[Event] = (),
    ) -> threading.Thread:
        """Reads on in the background, even for no listener: stockade expects a reader."""

        def read() -> None:
            later = itertools.chain.from_iterable(iter(self.wait_for_new, []))
            for event in itertools.chain(first, later):
                for listener in filter(None, listeners):
                    try:
                        listener(event)
                    except Exception:
                        log.exception("stockade: on_event failed")

        thread = threading.Thread(target=read, name="stockade-events", daemon=True)
        thread.start()
        return thread

    def kept(self) -> list[Event]:
        with self._lock:
            return list(self._kept)


def log_event(event: Event) -> None:
    """For a sandbox whose stderr nobody reads: logs what it would say there."""
    match event:
        case {"event": "changed", "files": files}:
            said = f"git or your editor will run these changed files; review them: {files!r}"
        case {"event": "lost" | "killed", "reason": said} | {
            "event": "notice",
            "message": said,
        } if "exec" not in event:
            pass
        case _:
            return
    shown = (own if own.isprintable() or own == "\n" else ascii(own)[1:-1] for own in said)
    log.warning("stockade: %s", "".join(shown))
