"""Requests, in the form that each kind of client sends them."""

from dataclasses import dataclass, field
from typing import Any

from .samples import compact, prose, text

HANDSHAKE, MODERN = "2025-06-18", "2026-07-28"
ARGUMENTS = {"record": 4711, "title": "Renew the support contract", "status": "waiting"}
CLIENT = {"name": "bench", "version": "1.0.0"}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": CLIENT,
}


@dataclass(frozen=True)
class Dialect:
    """How a client speaks: its era, and what stands before a tool's name."""

    modern: bool = False
    prefix: str = ""


@dataclass(frozen=True)
class Work:
    """A request, with the result that the server is to give."""

    method: str
    params: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] | None = None

    def name(self, dialect: Dialect) -> str:
        return f"{dialect.prefix}{self.params['name']}" if "name" in self.params else ""

    def after_id(self, dialect: Dialect) -> str:
        params = dict(self.params)
        if name := self.name(dialect):
            params["name"] = name
        if dialect.modern:
            params["_meta"] = MODERN_META
        return f',"method":"{self.method}","params":{compact(params)}}}'


def call(tool: str, result: dict[str, Any] | None = None, **more: Any) -> Work:
    return Work("tools/call", {"name": tool, "arguments": ARGUMENTS | more}, result)


SMALL = call("update_small", text(prose(40)))
COUNT = call("get_count")
LIST = Work("tools/list")
OPEN = Work("initialize", {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": CLIENT})
OPENED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
