"""Hermes' file tools work through the terminal, but for the reads that are redirected here."""

from __future__ import annotations

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from gateway.platforms import base as messaging
from tools import read_extract, terminal_tool

from .._adapter.hooks import Hooks, StandIn
from .._policy import StrPath
from . import Hermes
from .commands import Terminal


def add_to(hooks: Hooks, adapter: Hermes) -> None:
    hooks.find("tools.file_tools:_get_file_ops", uses=["_create_environment"])
    # Links are then resolved inside.
    hooks.replace("tools.file_tools:_uses_container_paths", lambda task_id=None: True)
    _confine_documents(hooks, adapter)
    _confine_images(hooks, adapter)
    _confine_attachments(hooks, adapter)


def _confine_documents(hooks: Hooks, adapter: Hermes) -> None:
    """Notebooks, Word and Excel files."""

    def extract(original: Callable[[str], str], path: str) -> str:
        with tempfile.NamedTemporaryFile(suffix=Path(path).suffix) as copy:
            if not adapter.sandbox_for(path).copy_out(path, copy.file):
                raise read_extract.ExtractionError(f"cannot read {path}")
            return original(copy.name)

    def size(path: StrPath) -> int:
        stat = ["stat", "--dereference", "--format=%s", "--", path]
        return int(adapter.sandbox_for(path).run(stat, capture_output=True, check=True).stdout)

    hooks.find("tools.file_tools:read_file_tool", uses=["extract_document_text", "ExtractionError"])
    hooks.wrap("tools.read_extract:extract_document_text", extract)
    hooks.replace("tools.file_tools:os", StandIn(os, path=StandIn(os.path, getsize=size)))


def _confine_images(hooks: Hooks, adapter: Hermes) -> None:
    def terminal(task: str | None) -> Terminal:
        return Terminal(adapter, terminal_tool.get_session_cwd(task) or adapter.start, timeout=60)

    source = "tools.image_source"
    hooks.find(f"{source}:_permitted_host_read_target", uses=["_is_local_terminal_backend"])
    hooks.replace(f"{source}:_is_local_terminal_backend", lambda: False)
    hooks.replace(f"{source}:_get_active_env", terminal)
    # An SVG can name other files, which a converter would draw.
    hooks.replace("tools.vision_tools:_rasterize_svg_to_png", lambda *_: False)


def _confine_attachments(hooks: Hooks, adapter: Hermes) -> None:
    """`MEDIA:/path` in a reply sends that file to the chat. It gets the sandbox's file instead."""

    def validate(original: Callable[[str], str | None], path: str) -> str | None:
        accepted = original(path)
        caches = (own.resolve() for own in messaging._media_delivery_allowed_roots())
        if accepted and any(map(Path(accepted).is_relative_to, caches)):
            return accepted
        wanted = os.path.expanduser(str(path).strip("`\"' \t\n").rstrip(",.;:)}]"))
        is_refused_by_hermes = accepted is None and os.path.exists(wanted)
        if is_refused_by_hermes or not os.path.isabs(wanted) or "\0" in wanted:
            return None
        return _cached_copy(adapter, wanted)

    name = "validate_media_delivery_path"
    for needed in ("_media_delivery_allowed_roots", "get_document_cache_dir"):
        hooks.find(f"gateway.platforms.base:{needed}")
    hooks.wrap(f"gateway.platforms.base:{name}", validate)
    # It takes the function by name, when it is imported.
    if "gateway.platforms.api_server" in sys.modules:
        hooks.wrap(f"gateway.platforms.api_server:{name}", validate)


def _cached_copy(adapter: Hermes, path: str) -> str | None:
    """In the cache that Hermes empties. It validates a path many times, so there is one name."""
    cache: Path = messaging.get_document_cache_dir()
    target = cache / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}_{Path(path).name}"
    with tempfile.TemporaryDirectory(dir=cache) as folder, Path(folder, "copy").open("wb") as copy:
        if not adapter.sandbox_for(path).copy_out(path, copy):
            return None
        os.replace(copy.name, target)
    return str(target)
