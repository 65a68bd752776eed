"""Runs OpenHands' own executors. This module is imported in the sandbox, by the worker."""

from __future__ import annotations

import os
import pkgutil
import tempfile
import threading
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

# Without these, importing OpenHands prints a banner and downloads a list of prices.
with patch.dict(os.environ, OPENHANDS_SUPPRESS_BANNER="1", LITELLM_LOCAL_MODEL_COST_MAP="True"):
    from openhands.sdk.tool import Action

# On a kernel with no mount namespace, /tmp may hold the socket of a tmux that runs outside.
os.environ["TMUX_TMPDIR"] = tempfile.gettempdir()

_executors: dict[str, Any] = {}
_making = threading.Lock()


def call(
    key: str,
    name: str,
    arguments: dict[str, Any],
    action: dict[str, Any],
    variables: dict[str, str],
) -> Any:
    """`variables` are the conversation's secrets that this command names."""
    with _making:
        if key not in _executors:
            _executors[key] = pkgutil.resolve_name(f"openhands.tools.{name}")(**arguments)
    registry = SimpleNamespace(
        get_secrets_as_env_vars=lambda _: variables, mask_secrets_in_output=str
    )
    conversation = SimpleNamespace(state=SimpleNamespace(secret_registry=registry))
    return _executors[key](Action.model_validate(action), conversation).model_dump(mode="json")


def tell(key: str, method: str) -> None:
    """Calls `interrupt` or `close`."""
    if executor := _executors.get(key):
        getattr(executor, method)()
    if method == "close":
        _executors.pop(key, None)
