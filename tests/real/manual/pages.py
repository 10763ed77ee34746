"""The manual's Markdown, as the tests read it."""

import re
from dataclasses import dataclass

from support import Tools

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Page:
    """`name` is its path in the repository."""

    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def text(self) -> str:
        return (Tools.repository / self.name).read_text()

    @property
    def prose(self) -> str:
        return FENCE.sub("", self.text)

    @property
    def spans(self) -> list[str]:
        """The code within its prose."""
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    def blocks(self, *languages: str) -> list[str]:
        return [code for language, code in FENCE.findall(self.text) if language in languages]

    def block(self, language: str, holding: str) -> str:
        """The one block in that language that holds this text."""
        (code,) = (code for code in self.blocks(language) if holding in code)
        return code


PAGES = [
    Page(str(path.relative_to(Tools.repository)))
    for pattern in ("*.md", "docs/*.md", "fuzz/*.md")
    for path in sorted(Tools.repository.glob(pattern))
]


def lines(script: str) -> list[str]:
    """A shell block's commands, one to a line."""
    return script.replace("\\\n", " ").splitlines()
