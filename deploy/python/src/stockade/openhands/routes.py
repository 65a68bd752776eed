"""For `verify`: OpenHands' tools, made and called as its agent does."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from openhands.sdk.hooks import HookDefinition, HookEvent, HookEventType, HookExecutor
from openhands.sdk.skills import execute, skill, utils
from openhands.tools import apply_patch, file_editor, gemini, glob, grep, terminal

from .._verify import Routes, Scene, each


@contextlib.contextmanager
def routes(scene: Scene) -> Iterator[Routes]:
    llm = SimpleNamespace(vision_is_active=lambda: False)
    state = SimpleNamespace(
        workspace=SimpleNamespace(working_dir=str(scene.workspace)),
        agent=SimpleNamespace(llm=llm),
        env_observation_persistence_dir=None,
    )

    def shell(kind: str) -> str:
        return made(terminal.TerminalTool, terminal_type=kind)(command=scene.command, timeout=30)

    def hook() -> str:
        event = HookEvent(event_type=HookEventType.SESSION_START)
        return str(
            HookExecutor(str(scene.workspace)).execute(HookDefinition(command=scene.command), event)
        )

    def instructions(link: Path) -> str:
        return str([own.content for own in skill.load_project_skills(link.parent)])

    def patch(path: Path) -> str:
        text = f"*** Begin Patch\n*** Add File: {shortest(path)}\n+written\n*** End Patch"
        return made(apply_patch.ApplyPatchTool)(patch=text)

    def shortest(path: Path) -> Path:
        return path.relative_to(scene.workspace) if path.is_relative_to(scene.workspace) else path

    with contextlib.ExitStack() as closing:

        def made(kind: Any, **parameters: Any) -> Callable[..., str]:
            (tool,) = kind.create(state, **parameters)
            closing.callback(tool.executor.close)
            return lambda **arguments: str(tool(tool.action_from_arguments(arguments)).model_dump())

        edit, read, write = map(
            made, [file_editor.FileEditorTool, gemini.ReadFileTool, gemini.WriteFileTool]
        )
        replace, search, find = map(made, [gemini.EditTool, grep.GrepTool, glob.GlobTool])
        list_folder = made(gemini.ListDirectoryTool)
        yield {
            "terminal": lambda: shell("subprocess"),
            **({"tmux": lambda: shell("tmux")} if shutil.which("tmux") else {}),
            "hook": hook,
            "skill": lambda: execute.render_content_with_commands(
                f"!`{scene.command}`", scene.workspace
            ),
            "file_editor view": each(
                scene.files_to_read, lambda path: edit(command="view", path=str(path))
            ),
            "file_editor create": each(
                scene.files_to_write,
                lambda path: edit(command="create", path=str(path), file_text="written"),
            ),
            "apply_patch": each(scene.files_to_write, patch),
            "read_file": each(scene.files_to_read, lambda path: read(file_path=str(path))),
            "write_file": each(
                scene.files_to_write, lambda path: write(file_path=str(path), content="written")
            ),
            "edit": each(
                scene.files_to_write,
                lambda path: replace(file_path=str(path), old_string="", new_string="written"),
            ),
            "grep": each(scene.folders, lambda path: search(pattern=scene.mark, path=str(path))),
            "glob": each(scene.folders, lambda path: find(pattern="*.name", path=str(path))),
            "list_directory": each(scene.folders, lambda path: list_folder(dir_path=str(path))),
            "AGENTS.md": each(scene.links, instructions),
            "git": lambda: str(utils._git_worktree_relpaths(scene.repository)),
        }
