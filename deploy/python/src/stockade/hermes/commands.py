"""Each way in which Hermes starts a command for the model."""

from __future__ import annotations

import importlib.util
import os
import select
import shlex
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

from tools import code_execution_tool, terminal_tool
from tools.environments import base, local

from .._adapter import git, spawning
from .._adapter.hooks import Hooks
from . import Hermes, refuse_other_backend

# Which of Hermes' functions this thread is in, for the hooks that those call.
_within = threading.local()


def add_to(hooks: Hooks, adapter: Hermes) -> None:
    _confine_terminal(hooks, adapter)
    _confine_background(hooks, adapter)
    _confine_scripts(hooks, adapter)

    hooks.find("agent.skill_preprocessing:run_inline_shell", uses=["subprocess"])
    hooks.replace(
        "agent.skill_preprocessing:subprocess", spawning.confined_subprocess(adapter.sandbox_for)
    )
    for function in (
        "agent.coding_context:_git",
        "agent.context_references:_expand_git_reference",
        "tui_gateway.git_probe:run_git",
    ):
        git.confine_in(hooks, function)
    # Its git needs the workspace and the snapshots of every other project at once.
    hooks.replace(
        "tools.checkpoint_manager:subprocess", spawning.refusing_subprocess("a checkpoint")
    )
    # These hand the whole turn to another agent, which has tools of its own.
    for module in ("agent.transports.codex_app_server", "agent.copilot_acp_client"):
        hooks.replace(f"{module}:subprocess", spawning.refusing_subprocess(module))


class Terminal(base.BaseEnvironment):
    """Its name must not hold `local`, or Hermes would start language servers outside."""

    cwd: str
    _snapshot_ready: bool

    def __init__(self, adapter: Hermes, cwd: str, timeout: int) -> None:
        self._adapter = adapter
        self._sandbox = adapter.sandbox_for(cwd)
        super().__init__(cwd=cwd, timeout=timeout)

    def get_temp_dir(self) -> str:
        return self._sandbox.temporary_folder

    def execute(self, command: str, cwd: str = "", **options: Any) -> Any:
        if self._sandbox.has_ended:
            self._sandbox = self._adapter.sandbox_for(self._sandbox.workspace)
        result = super().execute(command, cwd, **options)
        # Hermes exits so when it cannot enter the folder. The next command must not be stuck too.
        if result["returncode"] == 126 and self._sandbox.run(["test", "-d", self.cwd]).returncode:
            self.cwd = str(self._sandbox.workspace)
        return result

    def cleanup(self) -> None:
        """The sandbox lasts, as a user's /tmp and daemons outlast a turn."""
        if self._snapshot_ready and not self._sandbox.has_ended:
            self._snapshot_ready = False
            self._run_bash(f"rm -f {shlex.quote(self._snapshot_path)}").communicate()

    def _prepare_command(self, command: str) -> tuple[str, None]:
        """Hermes would send SUDO_PASSWORD to whatever the model calls `sudo`."""
        return command, None

    def _run_bash(self, cmd_string: str, *, stdin_data: str | None = None, **_: Any) -> Any:
        # Never a login shell: the home is private, and /etc/profile would only reset PATH.
        process = spawning.spawn(
            self._sandbox,
            ["bash", "-c", cmd_string],
            env=_without_forced(local._make_run_env(self.env)),
            start=_PromptlyNoticed,
            stdin=subprocess.DEVNULL if stdin_data is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        if stdin_data is not None:
            base._pipe_stdin(process, stdin_data)
        return process

    def _kill_process(self, process: Any) -> None:
        local.LocalEnvironment._kill_process(self, process)


class _PromptlyNoticed(subprocess.Popen[str]):
    """Hermes sleeps between polls, so a few more milliseconds could cost a whole further sleep."""

    _is_first_poll = True

    def poll(self) -> int | None:
        if self._is_first_poll and self.stdout and not self.stdout.closed:
            self._is_first_poll = False
            hang_up = select.poll()
            hang_up.register(self.stdout, 0)
            # The exit follows the end of the output at once, unless the command has closed it.
            for _ in range(100 if hang_up.poll(100) else 0):
                if super().poll() is None:
                    time.sleep(0.00005)
        return super().poll()


def _without_forced(env: dict[str, str]) -> dict[str, str]:
    """Hermes turns `_HERMES_FORCE_KEY` into `KEY`. Here only the policy delivers a secret."""
    return {name: value for name, value in env.items() if f"_HERMES_FORCE_{name}" not in os.environ}


def _confine_terminal(hooks: Hooks, adapter: Hermes) -> None:
    def create(_: object, *, env_type: str, cwd: str, timeout: int, **__: Any) -> Terminal:
        refuse_other_backend(env_type)
        terminal = Terminal(adapter, cwd, timeout)
        terminal.init_session()
        return terminal

    def config(original: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        own = original()
        own["cwd"] = adapter.within_workspace(own["cwd"])
        # For any other backend, a script reaches Hermes' tools through the terminal.
        if getattr(_within, "execute_code", False):
            own["env_type"] = "stockade"
        return own

    environments = "tools.environments"
    hooks.find(
        f"{environments}.base:BaseEnvironment.execute",
        takes=["command", "cwd"],
        uses=["_run_bash", "_prepare_command"],
    )
    for name in ("base:_pipe_stdin", "local:_make_run_env", "local:LocalEnvironment._kill_process"):
        hooks.find(f"{environments}.{name}")
    hooks.find(
        "tools.terminal_tool:terminal_tool", uses=["_create_environment", "execute", "spawn_local"]
    )
    hooks.wrap(
        "tools.terminal_tool:_create_environment", create, takes=["env_type", "cwd", "timeout"]
    )
    hooks.wrap("tools.terminal_tool:_get_env_config", config)


def _confine_background(hooks: Hooks, adapter: Hermes) -> None:
    def popen(argv: list[str], *, cwd: str, env: dict[str, str], **options: Any) -> Any:
        shell, _login_and_interactive, command = argv
        return spawning.spawn(
            adapter.sandbox_for(cwd), [shell, "-c", command], cwd=cwd, env=env, **options
        )

    def spawn_on_pty(original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Hermes' dashboard uses ptyprocess too, for the user's own terminal."""
        if not getattr(_within, "spawn_local", False):
            return original(*arguments, **options)

        def start(argv: list[str], *, pass_fds: list[int], **rest: Any) -> Any:
            def keep_fds() -> None:
                for fd in pass_fds:
                    os.set_inheritable(fd, True)

            return original(argv, pass_fds=pass_fds, preexec_fn=keep_fds, **rest)

        return popen(*arguments, start=start, **options)

    registry = "tools.process_registry"
    spawn_local = f"{registry}:ProcessRegistry.spawn_local"
    hooks.find(
        spawn_local, uses=["subprocess", "Popen", "PtyProcess", "spawn", "_resolve_safe_cwd"]
    )
    hooks.wrap(spawn_local, _marking("spawn_local"))
    hooks.replace(f"{registry}:subprocess", spawning.refusing_subprocess(registry, Popen=popen))
    # It would look for the sandbox's folders outside.
    hooks.replace(f"{registry}:_resolve_safe_cwd", lambda cwd: cwd)
    if importlib.util.find_spec("ptyprocess"):
        hooks.wrap("ptyprocess:PtyProcess.spawn", spawn_on_pty, takes=["pass_fds", "preexec_fn"])


class _ScriptRunner(Terminal):
    """A terminal for one `execute_code`, in which `python3` does what it does for a local one."""

    def __init__(self, adapter: Hermes, task: str) -> None:
        cwd = terminal_tool.get_session_cwd(task) or adapter.start
        super().__init__(adapter, cwd, timeout=60)
        mode = code_execution_tool._get_execution_mode()
        python = shlex.quote(code_execution_tool._resolve_child_python(mode))
        enter = f"cd {shlex.quote(cwd)} 2>/dev/null;" if mode == "project" else ""
        self._python3 = (
            f"python3() {{ local here=$PWD; {enter} "
            f'PYTHONPATH=$here${{PYTHONPATH:+:$PYTHONPATH}} command {python} "$here/$1"; }}\n'
        )

    def _run_bash(self, cmd_string: str, **_: Any) -> Any:
        # Hermes puts whole files in the command, and an argument holds 128 KiB at most.
        return super()._run_bash('eval "$(cat)"', stdin_data=self._python3 + cmd_string)


def _confine_scripts(hooks: Hooks, adapter: Hermes) -> None:
    tool = "tools.code_execution_tool"
    hooks.find(f"{tool}:execute_code", uses=["_get_env_config", "_execute_remote"])
    hooks.find(f"{tool}:_execute_remote", uses=["_get_or_create_env"])
    for name in (
        f"{tool}:_get_execution_mode",
        f"{tool}:_resolve_child_python",
        "tools.terminal_tool:get_session_cwd",
    ):
        hooks.find(name)
    hooks.wrap(f"{tool}:execute_code", _marking("execute_code"))
    hooks.replace(
        f"{tool}:_get_or_create_env", lambda task: (_ScriptRunner(adapter, task), "stockade")
    )
    hooks.replace(f"{tool}:subprocess", spawning.confined_subprocess(adapter.sandbox_for))


def _marking(function: str) -> Callable[..., Any]:
    def call(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        setattr(_within, function, True)
        try:
            return original(*arguments, **keywords)
        finally:
            setattr(_within, function, False)

    return call
