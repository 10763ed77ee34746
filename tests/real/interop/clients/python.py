"""Runs a job (see ../sdks.py) with whichever Python SDK this interpreter has."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

import anyio

# Untyped, since the two versions differ and only one of them is installed beside mypy.
mcp: Any = import_module("mcp")
types: Any = import_module("mcp.types")
JOB = json.load(sys.stdin)


def answer(method: str, model: Any) -> Any:
    async def callback(*_: Any, **__: Any) -> Any:
        return model.model_validate(JOB["answers"][method])

    return callback


@contextlib.asynccontextmanager
async def connect() -> AsyncIterator[tuple[Any, str, str | None]]:
    """The client, the protocol version and the instructions."""
    callbacks = {
        "elicitation_callback": answer("elicitation/create", types.ElicitResult),
        "list_roots_callback": answer("roots/list", types.ListRootsResult),
        "sampling_callback": answer("sampling/createMessage", types.CreateMessageResult),
    }
    if not (server := JOB.get("url")):
        command, *args = JOB["command"]
        server = mcp.StdioServerParameters(command=command, args=args, env=dict(os.environ))
    if hasattr(mcp, "Client"):
        mode = "auto" if JOB["modern"] else "legacy"
        async with mcp.Client(server, mode=mode, **callbacks) as client:
            yield client, client.protocol_version, client.instructions
        return
    http = import_module("mcp.client.streamable_http").streamable_http_client
    async with (
        (http if "url" in JOB else mcp.stdio_client)(server) as streams,
        mcp.ClientSession(*streams[:2], **callbacks) as session,
    ):
        opening = await session.initialize()
        yield session, opening.protocolVersion, opening.instructions


async def step(client: Any, method: str, params: dict[str, Any]) -> dict[str, Any]:
    progress = []

    async def on_progress(value: float, *_: Any) -> None:
        progress.append(value)

    name, arguments = params.get("name"), params.get("arguments")
    methods = {
        "tools/list": client.list_tools,
        "tools/call": lambda: client.call_tool(name, arguments, progress_callback=on_progress),
        "prompts/list": client.list_prompts,
        "prompts/get": lambda: client.get_prompt(name, arguments),
        "resources/list": client.list_resources,
        "resources/templates/list": client.list_resource_templates,
        "resources/read": lambda: client.read_resource(params["uri"]),
        "completion/complete": lambda: client.complete(
            types.PromptReference(**params["ref"]), params["argument"]
        ),
    }
    try:
        result = await methods[method]()
    except getattr(mcp, "MCPError", None) or mcp.McpError as failure:  # noqa: B030
        return {"error": {"code": failure.error.code, "message": failure.error.message}}
    dumped = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return {"result": dumped, "progress": progress}


async def main() -> None:
    outcomes = None
    try:
        async with connect() as (client, version, instructions):
            outcomes = [await step(client, method, params) for method, params in JOB["steps"]]
    # Version 1 raises this if a server's notification arrives while it closes.
    except* anyio.BrokenResourceError:
        if outcomes is None:
            raise
    modern = version == "2026-07-28"
    print(json.dumps({"modern": modern, "instructions": instructions, "outcomes": outcomes}))


asyncio.run(main())
