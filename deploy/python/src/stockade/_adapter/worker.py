"""Runs an orchestrator's own tool code in a sandbox, in a second copy of this Python.

The model can take the worker over, so a reply is only ever read as JSON.
"""

from __future__ import annotations

import builtins
import contextlib
import itertools
import json
import subprocess
import sys
import threading
import weakref
from collections import deque
from concurrent.futures import Future
from typing import IO, Any

from .sandbox import AdapterSandbox

MAX_REPLY = 256 << 20

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from stockade._adapter.serve import serve; serve(sys.argv[1])"
)


class ToolFailed(RuntimeError):
    """The worker has ended, or the tool raised an exception that is not one of Python's own."""


class Worker:
    """Calls the functions of `module` inside. If it is killed, the next call starts it again."""

    def __init__(self, sandbox: AdapterSandbox, module: str) -> None:
        self.sandbox = sandbox
        self._module = module
        self._lock = threading.Lock()
        self._connection: _Connection | None = None

    @classmethod
    def of(cls, sandbox: AdapterSandbox, module: str) -> Worker:
        """The sandbox's worker, for as long as something refers to it."""
        with _workers_lock:
            return _workers.setdefault(sandbox.name, cls(sandbox, module))

    def start(self) -> _Connection:
        """Does not wait for the worker's imports."""
        with self._lock:
            if self._connection is None or self._connection.has_ended:
                self._connection = _Connection(self.sandbox, self._module)
                weakref.finalize(self, self._connection.close)
            return self._connection

    def call_if_running(self, function: str, **arguments: Any) -> None:
        if self._connection is not None and not self._connection.has_ended:
            self.call(function, **arguments)

    def call(self, function: str, **arguments: Any) -> Any:
        reply = self.start().send(function, arguments).result()
        if "error" not in reply:
            return reply.get("result")
        kind = getattr(builtins, str(reply["error"]), None)
        if kind in _PLAIN_EXCEPTIONS or (isinstance(kind, type) and issubclass(kind, OSError)):
            raise kind(str(reply.get("message")))
        raise ToolFailed(str(reply.get("message")))


_PLAIN_EXCEPTIONS = (ValueError, TypeError, RuntimeError)
_workers: weakref.WeakValueDictionary[str, Worker] = weakref.WeakValueDictionary()
_workers_lock = threading.Lock()


class _Connection:
    """One worker process. Calls are numbered, so that any number can wait at once."""

    def __init__(self, sandbox: AdapterSandbox, module: str) -> None:
        pipe = subprocess.PIPE
        argv = [sys.executable, "-c", _START, module, *filter(None, sys.path)]
        # Not `sandbox.popen`: the threads below would then keep the sandbox open for good.
        with sandbox._prepare(argv, env=sandbox.news_in(None)) as invocation:
            self._process = subprocess.Popen(
                invocation.argv,
                env=invocation.environment,
                pass_fds=invocation.fds,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._requests: IO[bytes] = self._process.stdin
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._last_words: deque[bytes] = deque(maxlen=3)
        self._writing = threading.Lock()
        self._ending = threading.Lock()
        self.has_ended = False
        self._error_reader = threading.Thread(
            target=self._read_errors, args=[self._process.stderr], daemon=True
        )
        self._error_reader.start()
        threading.Thread(
            target=self._read_replies, args=[self._process.stdout], daemon=True
        ).start()

    def send(self, function: str, arguments: dict[str, Any]) -> Future[dict[str, Any]]:
        number, reply = next(self._numbers), Future[dict[str, Any]]()
        request = json.dumps([number, function, arguments], default=str).encode() + b"\n"
        with self._ending:
            if self.has_ended:
                raise self._failure()
            self._waiting[number] = reply
        # If the worker is gone, the reader fails the call.
        with self._writing, contextlib.suppress(BrokenPipeError, ValueError):
            self._requests.write(request)
            self._requests.flush()
        return reply

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()

    def _read_replies(self, replies: IO[bytes]) -> None:
        with replies, contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            while line := replies.readline(MAX_REPLY):
                reply = json.loads(line)
                self._waiting.pop(reply["number"]).set_result(reply)
        self._error_reader.join(timeout=0.5)
        self._process.kill()
        self._process.wait()
        self.close()
        with self._ending:
            self.has_ended = True
            for waiting in self._waiting.values():
                waiting.set_exception(self._failure())

    def _read_errors(self, errors: IO[bytes]) -> None:
        with errors:
            while line := errors.readline(1000):
                self._last_words.append(line)

    def _failure(self) -> ToolFailed:
        said = b"".join(self._last_words).decode(errors="replace").strip()
        return ToolFailed(
            "the process that runs the tools in the sandbox has ended, and the next call starts "
            f"a new one. It last said: {said!r}"
        )
