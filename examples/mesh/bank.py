"""The tool server. It knows nothing of pinhold, and writes each call that it gets to a file."""

import json
import sys
from pathlib import Path
from typing import Any

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}
TOOLS = {
    "get_balance": "Get the account's balance.",
    "update_limit": "Update the account's daily limit.",
    "transfer_funds": "Transfer money out of the account.",
}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    match method:
        case "initialize":
            opening = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
            return {"result": {**opening, "serverInfo": {"name": "bank", "version": "1"}}}
        case "tools/list":
            tools = [{"name": n, "description": d, "inputSchema": SCHEMA} for n, d in TOOLS.items()]
            return {"result": {"tools": tools}}
        case "tools/call":
            with Path(sys.argv[1]).open("a") as ledger:
                print(json.dumps(params), file=ledger)
            return {"result": {"content": [{"type": "text", "text": "done"}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        outcome = answer(message["method"], message.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
