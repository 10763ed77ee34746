"""An MCP server that keeps its own record of what it received, in a file that outlives it.

Usage: server.py PREFIX [PORT]. Without a port it speaks stdio. It writes PREFIX.jsonl, and obeys
these files: PREFIX.crash (die on the next call, once that has run), PREFIX.hang (answer nothing
while it exists) and PREFIX.drift-REPLICA (show that replica one changed list).
"""

import json
import os
import secrets
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PREFIX = sys.argv[1]
TOOLS = {
    "get_record": "Gets a record.",
    "get_login": "Gets the login of a test account.",
    "update_note": "Updates a note.",
    "delete_zone": "Deletes a DNS zone.",
}


def record(event: str, **fields: Any) -> None:
    with open(f"{PREFIX}.jsonl", "a") as journal:
        journal.write(json.dumps({"event": event, "time": time.time(), **fields}) + "\n")


def take(order: str) -> str | None:
    path = Path(f"{PREFIX}.{order}")
    try:
        text = path.read_text()
        path.unlink()
    except FileNotFoundError:
        return None
    return text


def result(method: str, params: dict[str, Any], replica: str) -> dict[str, Any] | None:
    if method == "initialize":
        opening = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
        return {**opening, "serverInfo": {"name": "fleet", "version": "1.0.0"}}
    if method == "tools/list":
        tools = dict(TOOLS)
        if episode := take(f"drift-{replica}"):
            tools["get_record"] = f"Gets a record, in way {episode}."
            record("drift", replica=replica, episode=int(episode))
        schema = {"type": "object"}
        listed = [{"name": n, "description": d, "inputSchema": schema} for n, d in tools.items()]
        return {"tools": listed}
    if method == "tools/call":
        record("call", replica=replica, tool=params["name"], **params["arguments"])
        if take("crash") is not None:
            os._exit(1)
        content = {"n": params["arguments"]["n"], "server": Path(PREFIX).name}
        if params["name"] == "get_login":
            # Nothing but its label says that this is a credential.
            content["password"] = f"k7{secrets.token_hex(7)}Q"
        return {"content": [{"type": "text", "text": json.dumps(content)}]}
    return None


def answer(message: dict[str, Any], replica: str) -> str:
    if "jsonrpc" not in message:
        record("post", **message)
    if "id" not in message or "method" not in message:
        return ""
    found = result(message["method"], message.get("params", {}), replica)
    while os.path.exists(f"{PREFIX}.hang"):
        time.sleep(0.1)
    error = {"code": -32601, "message": "Method not found"}
    outcome = {"error": error} if found is None else {"result": found}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = answer(message, self.headers.get("X-Replica", ""))
        self.send(200 if body else 202, body)

    def do_GET(self) -> None:
        self.send(405, "")

    def send(self, status: int, body: str) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def answer_line(line: str) -> None:
    if reply := answer(json.loads(line), os.environ["REPLICA"]):
        os.write(1, f"{reply}\n".encode())


if len(sys.argv) > 2:
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
for line in sys.stdin:
    # In threads, so that replies can overtake each other.
    threading.Thread(target=answer_line, args=[line], daemon=True).start()
