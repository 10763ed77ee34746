"""A client of either era. Every request has the id 1, so only the gateway keeps replies apart."""

import http.client
import json
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from support import DEADLINE

MODERN = "2026-07-28"
STYLES = ["modern", "session", "bare"]


@dataclass
class Response:
    """The status is 0 if none came."""

    status: int = 0
    session: str = ""
    body: dict[str, Any] = field(default_factory=dict)

    @property
    def ran(self) -> bool:
        return "result" in self.body and not self.body["result"].get("isError")

    @property
    def content(self) -> dict[str, Any]:
        return json.loads(self.body["result"]["content"][0]["text"])

    @property
    def reason(self) -> str:
        if self.ran:
            return "ran"
        told = self.body.get("result", {}).get("_meta", {}).get("pinhold/reason")
        refused = self.body.get("error", {}).get("data", {}).get("reason")
        return told or refused or f"http_{self.status}"


def send(url: str, body: Any = None, headers: dict[str, str] | None = None) -> Response:
    """POSTs JSON, or without a body GETs it."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=DEADLINE)
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
    target = f"{parts.path}?{parts.query}".rstrip("?")
    try:
        connection.request(method, target, data, usual | (headers or {}))
        response = connection.getresponse()
        text, kind = response.read().decode(), response.headers.get_content_type()
    except (OSError, http.client.HTTPException):
        return Response()
    finally:
        connection.close()
    if kind == "text/event-stream":
        text = ["{}", *re.findall(r"^data: ?(.+)$", text, re.MULTILINE)][-1]
    parsed = json.loads(text) if text.startswith("{") else {}
    return Response(response.status, response.headers.get("Mcp-Session-Id", ""), parsed)


class Client:
    def __init__(self, url: str, style: str = "modern") -> None:
        self.url = url
        self.style = style
        self.sessions: dict[str, str] = {}
        self.handshakes = 0

    def call(self, server: str, tool: str, **arguments: Any) -> Response:
        params: dict[str, Any] = {"name": tool, "arguments": arguments}
        headers = {}
        if self.style == "modern":
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
            headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": tool}
        elif self.style == "session":
            if server not in self.sessions:
                hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
                greeted = self.request(server, "initialize", hello, {})
                if not greeted.session:
                    return Response(greeted.status)
                self.sessions[server] = greeted.session
                self.handshakes += 1
            headers = {"Mcp-Session-Id": self.sessions[server]}
        response = self.request(server, "tools/call", params, headers)
        if response.status == 404:
            self.sessions.pop(server, None)
        return response

    def request(self, server: str, method: str, params: Any, headers: dict[str, str]) -> Response:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return send(f"{self.url}/mcp/{server}", message, headers)
