"""A small handshake-era MCP server on HTTP. pinhold-testkit has the scriptable one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


def tool(name: str, description: str) -> dict[str, Any]:
    """A tool definition that takes any arguments."""
    return {"name": name, "description": description, "inputSchema": {"type": "object"}}


class MockServer:
    """Change `tools` and `results` at any time; it announces nothing, so set a short
    `watch.interval`. `calls` holds the params of each `tools/call`."""

    def __init__(self) -> None:
        self.tools: list[dict[str, Any]] = []
        self.results: dict[str, str] = {}
        self.calls: list[dict[str, Any]] = []
        mock = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if "id" not in message:
                    return self.send(202, "")
                outcome = mock.answer(message["method"], message.get("params", {}))
                self.send(200, json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}))

            def do_GET(self) -> None:
                self.send(405, "")

            def send(self, status: int, body: str) -> None:
                self.send_response_only(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body.encode())

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/mcp"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                info = {"name": "mock", "version": "1.0.0"}
                opening = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
                return {"result": {**opening, "serverInfo": info}}
            case "tools/list":
                return {"result": {"tools": self.tools}}
            case "tools/call":
                self.calls.append(params)
                text = self.results.get(params["name"], f"called {params['name']}")
                return {"result": {"content": [{"type": "text", "text": text}]}}
        return {"error": {"code": -32601, "message": "Method not found"}}
