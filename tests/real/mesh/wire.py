"""Requests with credentials, to a gateway that may speak TLS."""

import http.client
import json
import ssl
from typing import Any

from support import DEADLINE, Project


def serve(project: Project) -> int:
    """Starts `pinhold serve`, and gives its port."""
    listen = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
    line = project.start(project.tools.pinhold, "serve", *listen).wait_for_line("listening on")
    return int(line.removesuffix("/mcp").rsplit(":", 1)[1])


def call(
    port: int, params: dict[str, Any], token: str = "", tls: ssl.SSLContext | None = None
) -> tuple[int, str]:
    """Calls a tool of the server `notes`, and gives the status and the body."""
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE)
    if tls:
        link.connect()
        link.sock = tls.wrap_socket(link.sock, server_hostname="localhost")
    headers = {"Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    link.request("POST", "/mcp/notes", json.dumps(body), headers)
    response = link.getresponse()
    outcome = response.status, response.read().decode()
    link.close()
    return outcome
