"""For `verify`: the real Claude Code's tools, called by a mock of the model."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultAllow

from .._verify import Routes, Scene, finished
from .mock import MockModel, ToolCall


@contextlib.contextmanager
def routes(scene: Scene) -> Iterator[Routes]:
    out = f'"${{TMPDIR:-/tmp}}/{scene.mark}"'
    in_background = f"{scene.command} >{out}.part; mv {out}.part {out}"
    collect = f"for _ in $(seq 100); do test -e {out} || sleep 0.1; done; cat {out}; rm {out}"
    calls: dict[str, list[ToolCall]] = {
        "Bash": [("Bash", {"command": scene.command})],
        "background": [
            ("Bash", {"command": in_background, "run_in_background": True}),
            ("Bash", {"command": collect}),
        ],
        "Read": [("Read", {"file_path": str(path)}) for path in scene.files_to_read],
        "Write": [
            ("Write", {"file_path": str(path), "content": "written"})
            for path in scene.files_to_write
        ],
    }
    with MockModel() as model:
        yield {
            name: functools.partial(converse, model, own, scene.workspace)
            for name, own in calls.items()
        }


def converse(model: MockModel, calls: list[ToolCall], cwd: Path, **options: Any) -> str:
    """The results of `calls`, each of which is approved."""

    async def approve(*_: object) -> Any:
        return PermissionResultAllow()

    async def talk() -> None:
        own = ClaudeAgentOptions(
            cwd=cwd,
            env={**model.variables, **options.pop("env", {})},
            can_use_tool=approve,
            permission_mode="default",
            setting_sources=[],
            strict_mcp_config=True,
            **options,
        )
        async with ClaudeSDKClient(own) as client:
            await client.query("Go on.")
            async for _ in client.receive_response():
                pass

    model.calls, model.results = calls, []
    finished(talk())
    return "\n".join(model.results) or "Claude Code did not reach the mock of the model on loopback"
