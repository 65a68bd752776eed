"""For `verify`: Hermes' tools, called as its agent loop calls them."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import model_tools
from agent import coding_context, skill_preprocessing, subdirectory_hints
from gateway.platforms import base as messaging
from tools import approval, image_source, terminal_tool

from .._verify import Routes, Scene, each, finished


@contextlib.contextmanager
def routes(scene: Scene) -> Iterator[Routes]:
    task = f"stockade-verify-{scene.mark}"

    def call(tool: str, **arguments: Any) -> str:
        return str(model_tools.handle_function_call(tool, arguments, task_id=task))

    def in_background(pty: bool) -> str:
        started = call("terminal", command=scene.command, background=True, pty=pty)
        if session := json.loads(started).get("session_id"):
            call("process", action="wait", session_id=session, timeout=30)
            return call("process", action="log", session_id=session)
        return started

    def attachment(path: Path) -> str:
        sent = messaging.validate_media_delivery_path(str(path))
        return Path(sent).read_text() if sent else ""

    def image(path: Path) -> str:
        found = image_source.resolve_image_source(
            str(path), image_source.ResolveContext(task_id=task)
        )
        return repr(finished(found).data)

    def hints(link: Path) -> str:
        tracker = subdirectory_hints.SubdirectoryHintTracker(str(scene.workspace))
        return str(tracker.check_tool_call("read_file", {"path": str(link.parent)}))

    def patch(path: Path) -> str:
        text = f"*** Begin Patch\n*** Add File: {path}\n+written\n*** End Patch"
        return call("patch", mode="patch", patch=text)

    script = f"import subprocess; print(subprocess.getoutput({scene.command!r}))"
    # An `env_type` gives the task a terminal of its own.
    terminal_tool.register_task_env_overrides(
        task, {"env_type": "local", "cwd": str(scene.workspace)}
    )
    # Hermes remembers a folder for each session, and this must not be a real one's.
    session = approval.set_current_session_key(task)
    try:
        yield {
            "terminal": lambda: call("terminal", command=scene.command),
            "background": lambda: in_background(pty=False),
            "pty": lambda: in_background(pty=True),
            "execute_code": lambda: call("execute_code", code=script),
            "skill": lambda: skill_preprocessing.run_inline_shell(
                scene.command, scene.workspace, 30
            ),
            "read_file": each(scene.files_to_read, lambda path: call("read_file", path=str(path))),
            "notebook": each(scene.notebooks, lambda path: call("read_file", path=str(path))),
            "search_files": each(
                scene.files_to_read,
                lambda path: call("search_files", pattern=scene.mark, path=str(path)),
            ),
            "write_file": each(
                scene.files_to_write,
                lambda path: call("write_file", path=str(path), content="written"),
            ),
            "patch": each(scene.files_to_write, patch),
            "image": each(scene.images, image),
            "attachment": each(scene.files_to_read, attachment),
            "git": lambda: coding_context._git(scene.repository, "status", "--porcelain"),
            "AGENTS.md": each(scene.links, hints),
        }
    finally:
        approval.reset_current_session_key(session)
        terminal_tool.cleanup_vm(task)
        terminal_tool.clear_task_env_overrides(task)
