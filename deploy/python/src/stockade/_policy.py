"""A policy as keyword arguments, and the flags that it stands for."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Names = str | Sequence[str]
Secrets = Names | Mapping[str, str]


class Policy(TypedDict, total=False):
    """Each key but the last three is the flag of that name. A list repeats the flag."""

    profile: str | None
    config: Paths | None
    workspace: StrPath | None
    read: Paths
    write: Paths
    hide: Paths
    socket: Paths
    reveal: Names
    share: Names
    ssh_agent: bool
    sign: bool
    gpu: bool
    caches: bool
    history: bool
    clipboard: bool
    checkpoint: bool
    no_checkpoint: bool
    home: StrPath | None
    user: int | str | None
    inherit: Literal["none", "known", "all"] | None
    unset: Names
    mask: bool
    net: Literal["host", "none", "allow"] | None
    allow_host: Names
    deny_host: Names
    host_port: int | Sequence[int]
    publish: int | Sequence[int]
    require: Names
    waive: Names
    without: Names
    memory: int | str | None
    processes: int | None
    cpus: int | None
    tmp_size: int | str | None
    log: StrPath | None
    quiet: bool

    pass_env: Names
    """Variables of your own to pass, by name or glob."""
    env: Mapping[str, str] | None
    """Variables to set. One that only repeats a secret of your own does not deliver it."""
    secrets: Secrets | None
    """Secrets to deliver: their names, or a mapping of names to values."""


_PATH_KEYS = {"config", "workspace", "read", "write", "hide", "socket", "home", "log"}
_KINDS_OF_HOME = {"workspace", "profile", "temporary"}
_BY_DESCRIPTOR = {"env", "secrets"}
_SWITCHES = {
    "ssh_agent",
    "sign",
    "gpu",
    "caches",
    "history",
    "clipboard",
    "checkpoint",
    "no_checkpoint",
    "mask",
    "quiet",
}


def as_list(value: Any) -> list[Any]:
    """A key's values, whether it was given none, one or many."""
    if value is None or value is False:
        return []
    is_one = isinstance(value, str | bytes) or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


def flags(policy: Mapping[str, Any]) -> list[str]:
    """The flags for all of `policy` that may stand in a command line."""
    words = []
    for key, values in policy.items():
        if key not in Policy.__annotations__:
            raise TypeError(f"stockade takes no {key!r}; see help(stockade.Policy)")
        if key in _BY_DESCRIPTOR:
            continue
        if isinstance(values, bool) and key not in _SWITCHES:
            raise TypeError(f"{key} does not take {values}; see help(stockade.Policy)")
        flag = "--env" if key == "pass_env" else "--" + key.replace("_", "-")
        for value in as_list(values):
            if value is True:
                words.append(flag)
            elif key in _PATH_KEYS:
                words.append(f"{flag}={os.path.expanduser(os.fsdecode(value))}")
            elif key == "pass_env" and "=" in value:
                raise ValueError("pass_env takes names; give values in env={NAME: VALUE}")
            else:
                words.append(f"{flag}={value}")
    # An empty list of hosts allows none, and not all.
    if policy.get("allow_host") is not None and policy.get("net") is None:
        words.append("--net=allow")
    return words


def duration(seconds: float | None, flag: str) -> list[str]:
    if seconds is None or seconds == math.inf:
        return []
    return [f"{flag}={max(1, round(seconds * 1000))}ms"]


def real_path(path: StrPath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def with_absolute_paths(policy: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that means the same after a change of directory."""
    pinned = dict(policy)
    for key in _PATH_KEYS & policy.keys():
        if key == "home" and policy[key] in _KINDS_OF_HOME:
            continue
        paths = [Path(path).expanduser().absolute() for path in as_list(policy[key])]
        pinned[key] = paths[0] if len(paths) == 1 else paths or None
    return pinned


def adding(policy: Mapping[str, Any], **lists: Iterable[Any]) -> dict[str, Any]:
    """A copy with more values in some of its lists."""
    return {**policy, **{key: [*as_list(policy.get(key)), *own] for key, own in lists.items()}}


def writable_folders(policy: Mapping[str, Any]) -> list[Path]:
    """The workspace and the `write` grants. It does not know those that a profile adds."""
    workspace = policy.get("workspace")
    if workspace is None:
        cwd, home = Path.cwd(), real_path("~")
        inside_home = (folder for folder in [cwd, *cwd.parents] if not home.is_relative_to(folder))
        workspace = next((top for top in inside_home if (top / ".git").exists()), cwd)
    return [real_path(path) for path in [workspace, *as_list(policy.get("write"))]]


def keeping_read_only(policy: Mapping[str, Any], paths: Iterable[StrPath]) -> dict[str, Any]:
    """`policy`, with a `read` grant for each of `paths` that it would let the command change."""
    folders = writable_folders(policy)
    exposed = [own for own in map(real_path, paths) if any(map(own.is_relative_to, folders))]
    return adding(policy, read=exposed)
