"""The sandbox that an adapter keeps for a workspace."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from .. import _policy
from .._events import Refused
from .._policy import StrPath
from .._sandbox import Sandbox


class AdapterSandbox(Sandbox):
    """A sandbox in which this Python can run, and whose notices stay away from the model."""

    def __init__(
        self, policy: dict[str, Any], wanted: list[Path], needed: list[Path], path: str | None
    ) -> None:
        """`wanted` and `needed` are folders to read, which a locked profile may refuse to add."""
        self._variables_at_start = dict(os.environ)
        self._path = path or os.pathsep.join(os.get_exec_path())
        # stockade shows the installation of every program on PATH, under a locked profile too.
        folders = dict.fromkeys([*self._path.split(os.pathsep), os.path.dirname(sys.executable)])
        has_python = os.path.dirname(sys.executable) in self._path.split(os.pathsep)
        self._variables_at_start["PATH"] = self._path if has_python else os.pathsep.join(folders)
        try:
            self._start(_policy.adding(policy, read=wanted + needed), self._variables_at_start)
        except Refused as refusal:
            if refusal.kind != "locked" or not wanted + needed:
                raise
            self._start(dict(policy), self._variables_at_start)
            for folder in needed:
                if self.run(["test", "-d", folder]).returncode != 0:
                    problem = (
                        f"cannot run the tools without {folder}; add it to the profile's `read`"
                    )
                    raise Refused("locked", problem) from None

    @functools.cached_property
    def temporary_folder(self) -> str:
        """Not `/tmp` on a kernel that allows no mount namespace."""
        argv = ["/bin/sh", "-c", 'printf %s "${TMPDIR:-/tmp}"']
        return os.fsdecode(self.run(argv, stdin=subprocess.DEVNULL, capture_output=True).stdout)

    def copy_out(self, path: StrPath, target: IO[bytes]) -> bool:
        """Whether commands can read a regular file at `path`. It is written to `target`."""
        argv = ["/bin/sh", "-c", 'test -f "$1" && exec cat <"$1"', "sh", path]
        nowhere = subprocess.DEVNULL
        return self.run(argv, stdin=nowhere, stdout=target, stderr=nowhere).returncode == 0

    def news_in(self, env: Mapping[str, str] | None) -> dict[str, str]:
        """Of a whole environment, what the profile has not yet judged. The home stays private."""
        judged = self._variables_at_start
        return {
            name: value
            for name, value in {"PATH": self._path, **(env or {})}.items()
            if judged.get(name) != value and name != "HOME"
        }
