"""Turns OpenHands' executors into proxies for the real ones, which run in the sandbox."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import secrets
import shutil
import subprocess
import uuid
from collections.abc import Callable
from typing import Any

from openhands.sdk.tool import Observation
from openhands.tools.terminal.env import ENV_VAR_NAME_RE

from .._adapter import spawning
from .._adapter.hooks import Hooks
from .._adapter.worker import ToolFailed, Worker
from .._events import Refused, log
from . import EXECUTORS, OpenHands

_TERMINAL = "terminal.impl:TerminalExecutor"


def add_to(hooks: Hooks, adapter: OpenHands) -> None:
    for name, workspace_parameter in EXECUTORS.items():
        target = f"openhands.tools.{name}"
        hooks.wrap(
            f"{target}.__init__",
            functools.partial(_init, adapter, name),
            takes=[workspace_parameter],
        )
        hooks.find(f"{target}.__call__", takes=["action", "conversation"])
        hooks.replace(f"{target}.__call__", _call_terminal if name == _TERMINAL else _call)
        hooks.replace(f"{target}.interrupt", lambda executor: _remote(executor).tell("interrupt"))
        hooks.replace(f"{target}.close", lambda executor: _remote(executor).close())

    # What the tools ask of an executor, to know whether calls may overlap.
    hooks.find(f"openhands.tools.{_TERMINAL}._mask_observation")
    hooks.replace(f"openhands.tools.{_TERMINAL}.is_pooled", property(_is_pooled))
    hooks.replace("openhands.tools.glob.impl:GlobExecutor.is_parallel_safe", lambda _: False)


class _Remote:
    """One executor in the worker. If the worker or the sandbox ends, it is made anew."""

    def __init__(self, adapter: OpenHands, name: str, arguments: dict[str, Any]) -> None:
        self.arguments = arguments
        self._adapter = adapter
        self._name = name
        self._key = uuid.uuid4().hex
        self._worker: Worker | None = None

    @property
    def worker(self) -> Worker:
        if self._worker is None or self._worker.sandbox.has_ended:
            sandbox = self._adapter.sandbox_for(self.arguments[EXECUTORS[self._name]])
            self._worker = Worker.of(sandbox, "stockade.openhands.inside")
        return self._worker

    def call(self, action: Any, variables: dict[str, str]) -> Any:
        executor = {"key": self._key, "name": self._name, "arguments": self.arguments}
        try:
            reply = self.worker.call(
                "call", **executor, action=action.model_dump(mode="json"), variables=variables
            )
        except (ToolFailed, Refused, OSError) as error:
            # OpenHands shows the model a ValueError, and ends the conversation on any other.
            raise ValueError(str(error)) from error
        # OpenHands would write a long output there, from outside the sandbox.
        reply.pop("full_output_save_dir", None)
        return Observation.model_validate(reply)

    def tell(self, method: str) -> None:
        if self._worker is not None:
            with contextlib.suppress(ToolFailed, Refused):
                self._worker.call_if_running("tell", key=self._key, method=method)

    def close(self) -> None:
        self.tell("close")
        self._worker = None


def _init(
    adapter: OpenHands,
    name: str,
    original: Callable[..., None],
    executor: Any,
    *given: Any,
    **named: Any,
) -> None:
    bound = inspect.signature(original).bind(executor, *given, **named)
    bound.apply_defaults()
    arguments = dict(list(bound.arguments.items())[1:])
    if (folder := arguments[EXECUTORS[name]]) is not None:
        arguments[EXECUTORS[name]] = os.path.abspath(folder)
    remote = executor._stockade = _Remote(adapter, name, arguments)
    # Its imports take seconds, which can pass while the model thinks.
    remote.worker.start()
    if name == _TERMINAL:
        executor._working_dir = arguments["working_dir"]
        executor.shell_path, executor.full_output_save_dir = arguments["shell_path"], None
        arguments["env"] = spawning.admitted(remote.worker.sandbox, arguments["env"] or {})


def _remote(executor: Any) -> _Remote:
    remote: _Remote | None = vars(executor).get("_stockade")
    if remote is None:
        raise Refused("usage", "this tool was made before install(); call install() first")
    return remote


def _is_pooled(terminal: Any) -> bool:
    may_use_tmux = _remote(terminal).arguments["terminal_type"] in (None, "tmux")
    return may_use_tmux and shutil.which("tmux") is not None


def _call(executor: Any, action: Any, conversation: Any = None) -> Any:
    return _remote(executor).call(action, {})


def _call_terminal(terminal: Any, action: Any, conversation: Any = None) -> Any:
    remote, variables = _remote(terminal), {}
    if conversation is not None and not action.is_input:
        registry = conversation.state.secret_registry
        for name in registry.find_secrets_in_text(action.command):
            if _may_offer(remote, name) and (value := registry.get_secret_value(name)):
                variables[name] = value
    return terminal._mask_observation(remote.call(action, variables), conversation)


def _may_offer(remote: _Remote, name: str) -> bool:
    """Whether the policy takes a conversation's secret, and has no value of its own for it."""
    if not ENV_VAR_NAME_RE.fullmatch(name):
        return False
    made_up = secrets.token_hex(16)
    argv = ["/bin/sh", "-c", f'test "${name}" = "$0"', made_up]
    nowhere = subprocess.DEVNULL
    try:
        trial = remote.worker.sandbox.run(
            argv, secrets={name: made_up}, stdin=nowhere, stderr=nowhere
        )
    except Refused as refusal:
        log.warning("stockade: the conversation's secret %r is withheld: %s", name, refusal)
        return False
    return trial.returncode == 0
