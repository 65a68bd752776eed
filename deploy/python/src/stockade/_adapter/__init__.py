"""What the adapters share.

__init__.py    an installed adapter: its policy, and a sandbox for each workspace
sandbox.py     such a sandbox
hooks.py       finds an orchestrator's hooks, and replaces all of them or none
spawning.py    stand-ins for `subprocess` and `anyio` that start commands in a sandbox
worker.py      runs an orchestrator's own tool code in a sandbox; `serve.py` is its far end
links.py       keeps this process from following a link that a sandbox has planted
git.py         confines the git that an orchestrator itself runs in a workspace
"""

from __future__ import annotations

import fnmatch
import importlib.util
import os
import sys
import threading
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .. import _policy, _verify
from .._events import Refused, log
from .._policy import Names, StrPath, real_path
from .._verify import Verification
from . import links
from .sandbox import AdapterSandbox

__all__ = ["Adapter", "AdapterSandbox", "folders_of"]


class Adapter:
    """An orchestrator's tools, confined. `install` returns one."""

    name: str
    disabled: set[str]
    """The tools that have been turned off so far, because they cannot be confined."""
    _path: str | None = None
    """The PATH that the orchestrator gives its commands, if that is not its own."""

    def __init__(self, name: str, policy: Mapping[str, Any], allow: Names = ()) -> None:
        _policy.flags(policy)
        self.name = name
        self.disabled = set()
        self._policy = {"quiet": True, **_policy.with_absolute_paths(policy)}
        self._allowed = _policy.as_list(allow)
        self._trials: set[Path] = set()
        self._lock = threading.RLock()
        self._sandboxes: weakref.WeakValueDictionary[tuple[object, ...], AdapterSandbox] = (
            weakref.WeakValueDictionary()
        )

    def verify(self, folder: StrPath | None = None) -> Verification:
        """Sends canaries through each of the orchestrator's real tools, here and unconfined.

        It works in a scratch workspace. Under a locked profile, that goes in `folder`, which the
        profile must accept as a workspace.
        """
        with _verify.Scene.planted(folder or self._folder_for_trials()) as scene:
            self._trials.add(scene.workspace)
            try:
                return _verify.compare(self.name, scene, self.disabled, self._allowed)
            finally:
                self._trials.remove(scene.workspace)
                with self._lock:
                    sandboxes = list(self._sandboxes.values())
                for sandbox in sandboxes:
                    if sandbox.workspace == scene.workspace:
                        sandbox.close()

    def _watch_pinned_workspace(self) -> None:
        if self._policy.get("workspace") is not None:
            self._policy_for(self._policy["workspace"])

    def _folder_for_trials(self) -> StrPath | None:
        """The temporary folder, unless the profile refuses workspaces there."""
        if _verify.accepts_any_workspace(self._policy):
            return None
        return _policy.writable_folders(self._policy)[0]

    def _allows(self, tool: str) -> bool:
        return any(fnmatch.fnmatchcase(tool, pattern) for pattern in self._allowed)

    def _disable(self, tool: str) -> str:
        """Notes that `tool` is off, and returns what to tell the model if it calls it anyway."""
        if tool not in self.disabled:
            self.disabled.add(tool)
            log.warning(
                "stockade: the tool %r is off, since it would run outside the sandbox; "
                "install(allow=[%r]) accepts that",
                tool,
                tool,
            )
        return f"{tool} is disabled: it would run outside the sandbox"

    def _trial_around(self, path: StrPath | None) -> Path | None:
        trials = list(self._trials) if path else []
        return next((own for own in trials if Path(path or "").is_relative_to(own)), None)

    def _policy_for(self, folder: StrPath | None) -> dict[str, Any]:
        """The policy for a conversation that the orchestrator's caller has put in `folder`."""
        policy = dict(self._policy)
        if trial := self._trial_around(folder):
            policy.update(workspace=trial, home="temporary")
        elif folder is not None and policy.get("workspace") is None:
            if real_path("~").is_relative_to(real_path(folder)):
                raise Refused(
                    "path",
                    f"cannot use {folder} as a workspace: it holds your home; "
                    "give the conversation a project folder",
                )
            # By the name that the model is told, so that a link on the way works inside too.
            policy["workspace"] = Path(os.path.abspath(os.path.expanduser(folder)))
        # This process imports code as it goes, and that code runs unconfined.
        policy = _policy.keeping_read_only(policy, _python_installation())
        _stop_importing_from(_policy.writable_folders(policy))
        links.watch(policy, folder)
        return policy

    def _sandbox(
        self,
        folder: StrPath | None,
        *,
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        wanted: Iterable[Path] = (),
        needed: Iterable[Path] = (),
    ) -> AdapterSandbox:
        """The sandbox with these grants. It lasts for as long as something refers to it."""
        read, write = tuple(read), tuple(write)
        with self._lock:
            policy = _policy.adding(self._policy_for(folder), read=read, write=write)
            key = (policy.get("workspace"), read, write)
            sandbox = self._sandboxes.get(key)
            if sandbox is None or sandbox.has_ended:
                # Again, for the folders of `write`.
                policy = _policy.keeping_read_only(policy, _python_installation())
                existing = [path for path in wanted if path.exists()]
                sandbox = self._sandboxes[key] = AdapterSandbox(
                    policy, existing, list(needed), self._path
                )
            return sandbox


def folders_of(*packages: str) -> list[Path]:
    """Where those of `packages` are that do not come with this Python's own installation."""
    folders = []
    for spec in filter(None, map(importlib.util.find_spec, packages)):
        for folder in map(real_path, spec.submodule_search_locations or []):
            if not any(map(folder.is_relative_to, _python_installation())):
                is_among_others = folder.parent.name.endswith("-packages")
                folders.append(folder.parent if is_among_others else folder)
    return folders


def _python_installation() -> list[Path]:
    return [real_path(sys.prefix), real_path(sys.base_prefix)]


def _stop_importing_from(writable: list[Path]) -> None:
    """`python main.py` in a project would import whatever module the model writes there."""
    for entry in list(sys.path):
        folder = real_path(entry)
        is_kept_read_only = any(map(folder.is_relative_to, _python_installation()))
        if any(map(folder.is_relative_to, writable)) and not is_kept_read_only:
            sys.path.remove(entry)
            log.warning(
                "stockade: Python no longer imports from %r, since the sandbox can write there; "
                "import your own modules first",
                str(folder),
            )
