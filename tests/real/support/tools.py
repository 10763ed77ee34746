"""Where the binary and the programs from scripts/install-tools are."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Tools:
    pinhold: Path
    folder: Path
    repository: Path = Path(__file__).parents[3]

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls(Path(os.environ["PINHOLD_BIN"]), Path(os.environ["PINHOLD_TEST_TOOLS"]))
        except KeyError as missing:
            raise RuntimeError(f"{missing} is not set; run `scripts/test real`") from None

    def program(self, name: str) -> str:
        """The full path of an installed program, such as `opa`, `node` or `mcp-server-git`."""
        if found := shutil.which(name):
            return found
        raise RuntimeError(f"{name} is missing; add it to scripts/install-tools")

    @property
    def node_modules(self) -> Path:
        return self.folder / "node/node_modules"

    @property
    def python_with_mcp1(self) -> str:
        """An interpreter with the 1.x SDK; the one that runs the tests has 2.x."""
        return str(self.folder / "python-mcp1/bin/python")
