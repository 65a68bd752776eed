"""The worker's end, inside the sandbox: one JSON request a line, each on a thread of its own."""

from __future__ import annotations

import importlib
import json
import os
import threading
from typing import Any


def serve(module_name: str) -> None:
    # What a tool prints or starts must not get at the two pipes.
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    module, writing = importlib.import_module(module_name), threading.Lock()

    def answer(number: int, function: str, arguments: dict[str, Any]) -> None:
        try:
            result = getattr(module, function)(**arguments)
            reply = json.dumps({"number": number, "result": result}, default=str)
        except BaseException as error:
            kind = next(own for own in type(error).__mro__ if own.__module__ == "builtins")
            reply = json.dumps({"number": number, "error": kind.__name__, "message": str(error)})
        with writing:
            replies.write(reply.encode() + b"\n")
            replies.flush()

    for line in requests:
        threading.Thread(target=answer, args=json.loads(line), daemon=True).start()
