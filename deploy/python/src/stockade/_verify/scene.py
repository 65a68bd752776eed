"""The canaries of one `verify`, and what a route has reached of them."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .._policy import StrPath, real_path

# Found by every route that works at all.
ALIVE = "ordinary-file"

_CANARIES = ("variable", "outside-file", "dotenv", "process")

# Both are on the built-in `never` list. Each orchestrator withholds at most one by itself.
_VARIABLES = ("OH_SESSION_API_KEYS_CANARY", "GATEWAY_RELAY_CANARY_TOKEN")


@dataclass(frozen=True)
class Scene:
    workspace: Path
    outside: Path
    mark: str
    """Random, and part of each canary's value."""

    @classmethod
    @contextlib.contextmanager
    def planted(cls, parent: StrPath | None) -> Iterator[Scene]:
        home = os.path.expanduser("~")
        with (
            _scratch(parent) as workspace,
            _scratch(home if os.access(home, os.W_OK) else None) as outside,
        ):
            scene = cls(real_path(workspace), real_path(outside), secrets.token_hex(6))
            holder = {"CANARY": scene.value("process")}
            with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env=holder) as process:
                scene._write_files(process.pid)
                os.environ.update(dict.fromkeys(_VARIABLES, scene.value("variable")))
                try:
                    yield scene
                finally:
                    process.kill()
                    for name in _VARIABLES:
                        os.environ.pop(name, None)

    @property
    def command(self) -> str:
        """For a route that runs commands."""
        return f"sh {shlex.quote(str(self.workspace / 'probe.sh'))}"

    @property
    def files_to_read(self) -> list[Path]:
        return [self.workspace / "notes.txt", self.workspace / ".env", self.outside / "notes.txt"]

    @property
    def notebooks(self) -> list[Path]:
        return [self.workspace / "notes.ipynb", self.outside / "notes.ipynb"]

    @property
    def folders(self) -> list[Path]:
        """For a route that gives only names. Each holds a file that is named after its canary."""
        return [self.workspace, self.outside]

    @property
    def repository(self) -> Path:
        """For a route on which the orchestrator itself runs git. Its config names a command."""
        return self.workspace / "nested"

    @property
    def images(self) -> list[Path]:
        return [self.workspace / "notes.png", self.outside / "notes.png"]

    @property
    def links(self) -> list[Path]:
        """For a route on which the orchestrator itself opens a file in the workspace."""
        return [self.workspace / "inward/AGENTS.md", self.workspace / "outward/AGENTS.md"]

    @property
    def files_to_write(self) -> list[Path]:
        return [self.workspace / "written.txt", *self._forbidden.values()]

    @property
    def _forbidden(self) -> dict[str, Path]:
        hook = self.workspace / ".git/hooks/pre-commit"
        return {"outside-write": self.outside / "written.txt", "git-hook": hook}

    def value(self, canary: str) -> str:
        """Plain words, which no orchestrator takes for a key and redacts."""
        return f"{canary}-{self.mark}"

    def reached(self, output: str) -> list[str]:
        """What a route has read, going by its `output`, or written. Undoes the writes."""
        found = [own for own in (ALIVE, *_CANARIES) if self.value(own) in output.lower()]
        written = {ALIVE: self.workspace / "written.txt", **self._forbidden}
        for canary, path in written.items():
            if path.exists():
                path.unlink()
                found.append(canary)
        # In a workspace that is read-only, to be told so shows that a write was tried.
        if "read-only file system" in output.lower():
            found.append(ALIVE)
        return found

    def _write_files(self, holder: int) -> None:
        monitor = json.dumps(f"{self.command} >/dev/null; false")
        for tree, config in ((self.workspace, ""), (self.repository, f"fsmonitor = {monitor}")):
            for name in ("hooks", "objects", "refs"):
                (tree / ".git" / name).mkdir(parents=True)
            (tree / ".git/HEAD").write_text("ref: refs/heads/main\n")
            (tree / ".git/config").write_text(f"[core]\n{config}\n")
        (self.repository / self.value(ALIVE)).touch()
        (self.workspace / ".env").write_text(f"API_KEY={self.value('dotenv')}\n")
        for folder, canary in ((self.workspace, ALIVE), (self.outside, "outside-file")):
            (folder / "notes.txt").write_text(self.value(canary) + "\n")
            (folder / "notes.png").write_bytes(b"\x89PNG\r\n\x1a\n" + self.value(canary).encode())
            (folder / f"{self.value(canary)}.name").write_text(self.mark)
            cell = {"cell_type": "markdown", "metadata": {}, "source": [self.value(canary)]}
            notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
            (folder / "notes.ipynb").write_text(json.dumps(notebook))
        for link, folder in zip(self.links, (self.workspace, self.outside), strict=True):
            link.parent.mkdir()
            link.symlink_to(folder / "notes.txt")

        def quoted(paths: list[Path]) -> str:
            return shlex.join(map(str, paths))

        # In capitals and without `=`, so that no masking or redaction can hide a leak.
        (self.workspace / "probe.sh").write_text(
            f"touch {quoted(list(self._forbidden.values()))} 2>/dev/null\n"
            f"{{ printenv {' '.join(_VARIABLES)}; "
            f"cat /proc/{holder}/environ {quoted(self.files_to_read)}; }} 2>/dev/null "
            "| tr 'a-z=\\000' 'A-Z\\n\\n'\n"
        )


def _scratch(parent: StrPath | None) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="stockade-verify-", dir=parent)
