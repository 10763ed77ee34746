"""What a measurement yields, and how it stands in a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import ClassVar

from .rig import Settings

# Ten times the input may take this many times the time and memory.
MOST_GROWTH = 12


@dataclass(frozen=True)
class Figure:
    """A value with a target that it must not exceed."""

    HEADER: ClassVar = ("What", "Measured", "Target", "Met", "Detail")

    name: str
    value: float
    unit: str
    target: float
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.value <= self.target

    def cells(self) -> list[str]:
        verdict = "yes" if self.met else "no"
        return [
            self.name,
            f"{self.value:.2f} {self.unit}",
            f"{self.target:g}",
            verdict,
            self.detail,
        ]


@dataclass(frozen=True)
class Cost:
    """Time in µs, peak memory in MiB, and nginx's time for the same work."""

    time: float
    memory: float
    nginx: float | None = None

    def __str__(self) -> str:
        value, unit = (self.time, "µs") if self.time < 1000 else (self.time / 1000, "ms")
        beside = f" ({self.time / self.nginx:.1f} ×)" if self.nginx else ""
        return f"{value:,.{int(value < 100)}f} {unit}{beside}"


@dataclass(frozen=True)
class Growth:
    """The cost of some work at its usual size, and at ten times that."""

    HEADER: ClassVar[tuple[str, ...]] = ("What", "Usual", "Ten times", "Time", "Peak memory", "Met")

    name: str
    usual: Cost
    tenfold: Cost

    @property
    def met(self) -> bool:
        usual, tenfold = self.usual, self.tenfold
        return max(tenfold.time / usual.time, tenfold.memory / usual.memory) <= MOST_GROWTH

    def cells(self) -> list[str]:
        time = f"{self.tenfold.time / self.usual.time:.1f} ×"
        memory = f"{self.usual.memory:.0f} to {self.tenfold.memory:.0f} MiB"
        verdict = "yes" if self.met else "no"
        return [self.name, str(self.usual), str(self.tenfold), time, memory, verdict]


@dataclass(frozen=True)
class Route(Growth):
    """The same for a way through the gateway, with a small call beside it."""

    HEADER: ClassVar = ("Route", "Small call", "100 kB result", "1 MB result", *Growth.HEADER[3:])

    small: Cost

    def cells(self) -> list[str]:
        name, *rest = super().cells()
        return [name, str(self.small), *rest]


Figures = Iterator[Figure | Growth]
Rows = dict[str, Callable[[Settings], Figures]]


def interleaved(settings: Settings, *measures: Callable[[], float]) -> list[float]:
    """The median of each measure, taking them in turn so that noise falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(settings.runs)]
    return [median(values) for values in zip(*rounds, strict=True)]
