"""Finds an orchestrator's hooks, and replaces all of them or none."""

from __future__ import annotations

import functools
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

from .._events import Refused

_installed: set[str] = set()


class StandIn:
    """A module as one of its importers sees it, with some names replaced."""

    def __init__(self, module: object, **replaced: object) -> None:
        vars(self).update(replaced, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class Hooks:
    """A target is written `package.module:Class.name`."""

    def __init__(self, program: str, tested_version: str) -> None:
        self._program = program
        self._tested_version = tested_version
        self._changes: list[tuple[object, str, object]] = []

    def refuse_second_install(self) -> None:
        if self._program in _installed:
            raise Refused("usage", f"{self._program} is confined already; call install() once")

    def find(self, target: str, *, takes: Iterable[str] = (), uses: Iterable[str] = ()) -> Any:
        """The target, which must have the parameters `takes` and refer to the names `uses`."""
        try:
            found = pkgutil.resolve_name(target)
            parameters = inspect.signature(found).parameters if takes else {}
            names = _names_in(inspect.unwrap(found).__code__) if uses else set()
        except (ImportError, AttributeError, TypeError) as error:
            raise self.refusal(f"{target} cannot be found ({error})") from error
        if missing := [name for name in takes if name not in parameters]:
            raise self.refusal(f"{target} no longer takes `{missing[0]}`")
        if missing := [name for name in uses if name not in names]:
            raise self.refusal(f"{target} no longer uses `{missing[0]}`")
        return found

    def replace(self, target: str, replacement: object) -> None:
        self.find(target)
        module, _, path = target.partition(":")
        owner, _, name = path.rpartition(".")
        self._changes.append((self.find(f"{module}:{owner}"), name, replacement))

    def wrap(self, target: str, wrapper: Callable[..., Any], *, takes: Iterable[str] = ()) -> None:
        """Calls to the target go to `wrapper`, with the original as their first argument."""
        original = self.find(target, takes=takes)

        @functools.wraps(original)
        def wrapped(*arguments: Any, **keywords: Any) -> Any:
            return wrapper(original, *arguments, **keywords)

        self.replace(target, wrapped)

    def apply(self) -> None:
        for owner, name, replacement in self._changes:
            setattr(owner, name, replacement)
        _installed.add(self._program)

    def refusal(self, problem: str) -> Refused:
        return Refused(
            "unsupported",
            f"cannot confine {self._program}: {problem}; install {self._program} "
            f"{self._tested_version}, or a stockade that knows your version",
        )


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(own) for own in code.co_consts if isinstance(own, CodeType))
    return set(code.co_names).union(*inner)
