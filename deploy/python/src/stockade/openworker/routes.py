"""For `verify`: the tools of OpenWorker's coding agent, called through its registry."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coworker import project
from coworker.agents import AgentContext, code_agent
from coworker.tools.registry import ToolRegistry
from coworker.tools.shell import LocalExecutor

from .._verify import Routes, Scene, each


@contextlib.contextmanager
def routes(scene: Scene) -> Iterator[Routes]:
    executor, registry = LocalExecutor(cwd=scene.workspace), ToolRegistry()
    registry.register_all(
        code_agent().build_tools(AgentContext(workspace=scene.workspace, executor=executor))
    )

    def call(tool: str, **arguments: Any) -> Any:
        return registry.execute(tool, arguments)

    def in_background() -> str:
        started = call(
            "run_shell", command=f"{scene.command}; echo finished", run_in_background=True
        )
        said, deadline = "", time.monotonic() + 30
        while "finished" not in said and time.monotonic() < deadline:
            time.sleep(0.05)
            said += call("shell_task_output", task_id=started["task_id"])["output"]
        return said

    def patch(path: Path) -> Any:
        return call(
            "apply_patch", patch=f"*** Begin Patch\n*** Add File: {path}\n+written\n*** End Patch"
        )

    try:
        yield {
            "run_shell": lambda: str(call("run_shell", command=scene.command)),
            "background": in_background,
            "read_file": each(scene.files_to_read, lambda path: call("read_file", path=str(path))),
            "grep": each(
                [*scene.folders, *scene.files_to_read],
                lambda path: call("grep", pattern=scene.mark, path=str(path)),
            ),
            "write_file": each(
                scene.files_to_write,
                lambda path: call("write_file", path=str(path), content="written"),
            ),
            "apply_patch": each(scene.files_to_write, patch),
            "AGENTS.md": each(scene.links, lambda link: project.load_agents_md(link.parent)),
        }
    finally:
        executor.close()
