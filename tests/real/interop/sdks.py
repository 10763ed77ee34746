"""The official clients, each behind a small program in clients/.

A program reads one job from stdin: `url` or `command`, `modern`, the `answers` to give to the
server's questions, and `steps` of method and params. It prints whether the connection was
`modern`, the server's `instructions`, and `outcomes`, each with a `result` or an `error`.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import Project

CLIENTS = Path(__file__).with_name("clients")

Step = tuple[str, dict[str, Any]]
Endpoint = str | Sequence[str | Path]


def call(tool: str, /, **arguments: Any) -> Step:
    return "tools/call", {"name": tool, "arguments": arguments}


def text_of(outcome: dict[str, Any]) -> str:
    assert "result" in outcome and not outcome["result"].get("isError"), outcome
    return "\n".join(item.get("text", "") for item in outcome["result"]["content"])


@dataclass(frozen=True)
class Sdk:
    name: str
    modern: bool

    def __str__(self) -> str:
        return f"{self.name}-{'modern' if self.modern else 'handshake'}"

    def run(self, project: Project, endpoint: Endpoint, steps: Sequence[Step]) -> dict[str, Any]:
        tools = project.tools
        programs: dict[str, list[str | Path]] = {
            "typescript1": ["node", CLIENTS / "typescript.mjs", "1"],
            "typescript2": ["node", CLIENTS / "typescript.mjs", "2"],
            "python1": [tools.python_with_mcp1, CLIENTS / "python.py"],
            "python2": ["python", CLIENTS / "python.py"],
            "rmcp": [tools.folder / "rmcp/debug/rmcp-client"],
        }
        sample = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Paris"}}
        answers = {
            "elicitation/create": {
                "action": "accept",
                "content": {"name": "Ann", "response": "Ann"},
            },
            "roots/list": {"roots": [{"uri": (project.root / "work").as_uri(), "name": "work"}]},
            "sampling/createMessage": sample,
        }
        where = {"url": endpoint} if isinstance(endpoint, str) else {"command": endpoint}
        job = {**where, "modern": self.modern, "answers": answers, "steps": steps}
        done = project.execute(*programs[self.name], stdin=json.dumps(job, default=str))
        return json.loads(done.stdout)


TYPESCRIPT_1 = Sdk("typescript1", modern=False)
TYPESCRIPT_2 = Sdk("typescript2", modern=True)
PYTHON_1 = Sdk("python1", modern=False)
PYTHON_2 = Sdk("python2", modern=True)
EVERY_SDK = [
    TYPESCRIPT_1,
    PYTHON_1,
    *(Sdk(name, modern) for name in ("typescript2", "python2", "rmcp") for modern in (False, True)),
]
