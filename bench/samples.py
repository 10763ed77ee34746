"""What the server lists and returns. All of it is seeded, or comes with Python."""

import base64
import itertools
import json
import random
import sysconfig
from collections.abc import Callable, Iterable
from pathlib import Path
from pydoc_data import topics
from typing import Any

# Everyday words, some of which a scanner has to look at twice.
WORDS = """the of and to in is that for it with as was on be by at this from or have not are which
one you all their there when an report system user file request value change previous before after
order customer invoice release build key note team review important account number message service
update window result should would because between without"""


def compact(value: Any) -> str:
    """JSON as Python servers write it, with an escape for each character beyond ASCII."""
    return json.dumps(value, separators=(",", ":"))


def tool(name: str, days: str = "ninety") -> dict[str, Any]:
    """A definition of about 1 kB."""

    def field(kind: str, description: str, **more: Any) -> dict[str, Any]:
        return {"type": kind, **more, "description": description}

    states = ["open", "waiting", "closed"]
    properties = {
        "record": field("integer", "The number of the record, as shown in its heading.", minimum=1),
        "title": field("string", "A new title, on one line.", maxLength=200),
        "status": field("string", "The state that the record moves to.", enum=states),
        "labels": field("array", "Labels that replace the present ones.", items={"type": "string"}),
        "note": field("string", "Text for the history, saying why it changed."),
    }
    return {
        "name": name,
        "description": f"Update the fields of one record in the {name} table and return the record "
        "as it then stands. Fields that are left out keep their values. The change is visible to "
        "other members of the workspace at once, and earlier versions stay in the history of the "
        f"record for {days} days. Fails if the record is archived or does not exist.",
        "inputSchema": {
            "type": "object",
            "properties": properties,
            "required": ["record"],
            "additionalProperties": False,
        },
    }


def fill(size: int, pieces: Iterable[str]) -> str:
    parts = []
    length = 0
    for piece in itertools.cycle(pieces):
        parts.append(piece)
        if (length := length + len(piece)) >= size:
            break
    return "".join(parts)[:size]


def prose(size: int) -> str:
    """Lines of 90 bytes, each with a quoted word."""
    pick, words = random.Random(1).choices, WORDS.split()

    def line(number: int) -> str:
        quoted, *rest = pick(words, k=30)
        return f'Line {number}: "{quoted}" {" ".join(rest)}'[:89] + "\n"

    return fill(size, map(line, itertools.count()))


def source_code(size: int) -> str:
    """Modules of Python's standard library, in a seeded order."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    random.Random(1).shuffle(files)
    return fill(size, (file.read_text() for file in files))


def documentation(size: int) -> str:
    return fill(size, topics.topics.values())


def cyrillic(size: int) -> str:
    """Text that takes `size` bytes once its letters are escaped."""
    letters = {ord("a") + index: 0x430 + index for index in range(26)}
    return prose(size * 10 // 46).translate(letters)


def binary(size: int) -> str:
    return base64.b64encode(random.Random(1).randbytes(size * 3 // 4)).decode()


def records(size: int) -> list[dict[str, Any]]:
    """A listing as web APIs return it."""
    seeded, words = random.Random(1), WORDS.split()
    return [
        {
            "id": number,
            "key": f"OPS-{number}",
            "url": f"https://api.example.com/issues/{number}",
            "title": " ".join(seeded.choices(words, k=8)),
            "author": {"login": seeded.choice(words), "id": seeded.randrange(10**6)},
            "commit": seeded.randbytes(20).hex(),
            "labels": seeded.choices(words, k=2),
            "locked": False,
        }
        for number in range(size // 250)
    ]


def text(content: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": content}]}


Maker = Callable[[int], dict[str, Any]]
RESULTS: dict[str, Maker] = {
    "prose": lambda size: text(prose(size)),
    "source code": lambda size: text(source_code(size)),
    "documentation": lambda size: text(documentation(size)),
    "`\\u` escapes": lambda size: text(cyrillic(size)),
    "JSON inside text": lambda size: text(compact(records(size * 6 // 7))),
    "structured content": lambda size: text("") | {"structuredContent": {"items": records(size)}},
    "an image": lambda size: {
        "content": [{"type": "image", "mimeType": "image/png", "data": binary(size)}]
    },
}
