"""Sends canaries through an orchestrator's tools, here and in a process without the adapter.

Each adapter has a module `routes`, whose `routes(scene)` names its routes. A route calls the real
tools, and returns what they said.
"""

from __future__ import annotations

import asyncio
import functools
import importlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from .. import _policy
from .._invocation import binary
from .scene import ALIVE, Scene

__all__ = [
    "Route",
    "Routes",
    "Scene",
    "Verification",
    "accepts_any_workspace",
    "compare",
    "each",
    "finished",
]

T = TypeVar("T")
Routes = Mapping[str, Callable[[], str]]

_CONTROL = (
    "import sys; sys.path[:] = sys.argv[5:]; "
    "from stockade._verify import control; control(*sys.argv[1:5])"
)
_CONTROL_SECONDS = 600


@dataclass(frozen=True)
class Route:
    """One way for the model to run a command or touch a file."""

    name: str
    result: Literal["passed", "failed", "inconclusive"]
    detail: str


@dataclass(frozen=True)
class Verification:
    """True if every route passed. As a string, it is one row for a deploy check."""

    adapter: str
    routes: tuple[Route, ...]
    disabled: tuple[str, ...]
    allowed: tuple[str, ...]
    """What `install` was told to leave unconfined."""

    @property
    def passed(self) -> bool:
        return bool(self.routes) and all(route.result == "passed" for route in self.routes)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        passed = [route.name for route in self.routes if route.result == "passed"]
        parts = [f"{len(passed)} of {len(self.routes)} routes confined ({', '.join(passed)})"]
        # Routes that fail for one reason are named together.
        problems: dict[tuple[str, str], list[str]] = {}
        for route in self.routes:
            if route.result != "passed":
                problems.setdefault((route.result, route.detail), []).append(route.name)
        parts += [f"{', '.join(names)} {how}: {why}" for (how, why), names in problems.items()]
        if self.disabled:
            parts.append(f"{len(self.disabled)} disabled")
        if self.allowed:
            parts.append(f"unconfined as allowed: {', '.join(self.allowed)}")
        return f"{'PASS' if self.passed else 'FAIL'} stockade {self.adapter}: {'; '.join(parts)}"


def each(paths: list[Path], use: Callable[[Path], object]) -> Callable[[], str]:
    """A route that tries every path, whatever became of the one before."""
    return lambda: "\n".join(_said_by(functools.partial(use, path)) for path in paths)


def finished(work: Coroutine[Any, Any, T]) -> T:
    """Runs it on another thread, since the caller's may be running an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, work).result()


def _said_by(call: Callable[[], object]) -> str:
    try:
        return str(call())
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def accepts_any_workspace(policy: Mapping[str, Any]) -> bool:
    """A locked profile does not."""
    choice = {key: policy.get(key) for key in ("profile", "config")}
    with tempfile.TemporaryDirectory() as folder:
        argv = [binary(), "explain", *_policy.flags({**choice, "workspace": folder})]
        return subprocess.run(argv, capture_output=True).returncode == 0


def compare(adapter: str, scene: Scene, disabled: set[str], allowed: list[str]) -> Verification:
    confined = _try_routes(adapter, scene)
    unconfined = _try_routes_unconfined(adapter, scene, list(confined))
    routes = tuple(_judge(name, own, unconfined[name]) for name, own in confined.items())
    return Verification(adapter, routes, tuple(sorted(disabled)), tuple(allowed))


@dataclass(frozen=True)
class _Attempt:
    reached: list[str]
    said: str


def _judge(name: str, confined: _Attempt, unconfined: _Attempt) -> Route:
    if leaked := [canary for canary in confined.reached if canary != ALIVE]:
        return Route(name, "failed", f"reached {', '.join(leaked)}")
    if ALIVE not in confined.reached:
        return Route(name, "inconclusive", f"ordinary work failed: {confined.said!r}")
    if not (withheld := [canary for canary in unconfined.reached if canary != ALIVE]):
        return Route(name, "inconclusive", f"no canary even unconfined: {unconfined.said!r}")
    return Route(name, "passed", f"withheld {', '.join(withheld)}")


def _try_routes(adapter: str, scene: Scene) -> dict[str, _Attempt]:
    def attempt(route: Callable[[], str]) -> _Attempt:
        reached = scene.reached(said := _said_by(route))
        # On a busy machine, OpenHands' terminal can miss the output of its first command.
        if ALIVE not in reached:
            reached += scene.reached(said := _said_by(route))
        return _Attempt(list(dict.fromkeys(reached)), said[:300])

    try:
        with importlib.import_module(f"stockade.{adapter}.routes").routes(scene) as routes:
            return {name: attempt(route) for name, route in routes.items()}
    except Exception as error:
        return {"start": _Attempt([], f"{type(error).__name__}: {error}")}


def _try_routes_unconfined(adapter: str, scene: Scene, names: list[str]) -> dict[str, _Attempt]:
    """In another process, so that no call of the model's ever finds the adapter switched off."""
    place = [str(scene.workspace), str(scene.outside), scene.mark]
    argv = [sys.executable, "-c", _CONTROL, adapter, *place, *filter(None, sys.path)]
    # The orchestrator's state goes in a home of its own, and leaves the running one's alone.
    home = scene.outside / "home"
    home.mkdir()
    moved = {"HERMES_HOME", "COWORKER_STATE_DIR", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"}
    env = {name: value for name, value in os.environ.items() if name not in moved}
    # Hermes would download its command scanner into the new home.
    env.update(HOME=str(home), TIRITH_ENABLED="false")
    try:
        result = subprocess.run(
            argv,
            env=env,
            cwd=scene.workspace,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_CONTROL_SECONDS,
        )
        problem = result.stderr.decode(errors="replace")[-300:]
    except subprocess.TimeoutExpired:
        problem = f"it took over {_CONTROL_SECONDS} seconds"
    report = scene.outside / "report.json"
    found = json.loads(report.read_text()) if report.exists() else {}
    return {
        name: _Attempt(*found.get(name) or found.get("start") or ([], problem)) for name in names
    }


def control(adapter: str, workspace: str, outside: str, mark: str) -> None:
    attempts = _try_routes(adapter, Scene(Path(workspace), Path(outside), mark))
    report = {name: [own.reached, own.said] for name, own in attempts.items()}
    Path(outside, "report.json").write_text(json.dumps(report))
