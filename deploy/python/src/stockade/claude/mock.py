"""A stand-in for the model, on loopback: it asks for some tool calls, and keeps their results."""

from __future__ import annotations

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

ToolCall = tuple[str, dict[str, Any]]


class MockModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls: list[ToolCall] = []
        """Asked for one at a time, in each conversation."""
        self.results: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    @property
    def variables(self) -> dict[str, str]:
        """What sends Claude Code here, and nowhere else."""
        elsewhere = ("BEDROCK", "VERTEX", "FOUNDRY")
        return {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "ANTHROPIC_API_KEY": "made-up-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            **{f"CLAUDE_CODE_USE_{name}": "" for name in elsewhere},
        }

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def reply_to(self, request: dict[str, Any]) -> list[dict[str, Any]]:
        contents = (message["content"] for message in request["messages"])
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        results = [json.dumps(block) for block in blocks if block["type"] == "tool_result"]
        block: dict[str, Any] = {"type": "text", "text": ""}
        delta, reason = {"type": "text_delta", "text": "Done."}, "end_turn"
        if request.get("tools"):
            self.results = results
            if len(results) < len(self.calls):
                name, arguments = self.calls[len(results)]
                block = {
                    "type": "tool_use",
                    "id": f"toolu_{len(results)}",
                    "name": name,
                    "input": {},
                }
                delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
                reason = "tool_use"
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(results)}", "type": "message", "role": "assistant"}
        return [
            {
                "type": "message_start",
                "message": {**message, "model": request["model"], "content": [], "usage": usage},
            },
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class _Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.send_error(404)
        events = self.server.reply_to(json.loads(body))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: Any, **__: Any) -> None:
        pass
