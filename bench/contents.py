"""Each kind of result and of argument, at its usual size and at ten times that."""

from collections.abc import Callable
from functools import partial

from . import samples
from .clients import Session
from .figures import Figures, Growth, Rows
from .rig import Settings, rig
from .routes import Opener, beside_nginx, http, with_credential
from .work import SMALL, Work, call

USUAL = 100_000


def growth(
    name: str, make: Callable[[str, int], Work], opener: Opener, size: int, settings: Settings
) -> Figures:
    works = make("update_usual", size), make("update_tenfold", 10 * size)
    with rig(settings, *works) as bench:
        nginx = Session(bench, bench.nginx(mock := bench.mock()))
        with opener(bench, mock) as client:
            usual, tenfold = (beside_nginx(client, nginx, work) for work in works)
    yield Growth(f"{name}, {size // 1000:,} kB", usual, tenfold)


def result(kind: str, size: int = USUAL) -> Callable[[Settings], Figures]:
    def make(tool: str, size: int) -> Work:
        return call(tool, samples.RESULTS[kind](size))

    return partial(growth, f"Result: {kind}", make, http, size)


def argument(
    kind: str, content: Callable[[int], str], opener: Opener = with_credential
) -> Callable[[Settings], Figures]:
    def make(tool: str, size: int) -> Work:
        return call(tool, SMALL.result, note=content(size))

    return partial(growth, f"Argument: {kind}", make, opener, USUAL)


ROWS: Rows = {
    "10m": result("prose", 10 * USUAL),
    "code": result("source code"),
    "docs": result("documentation"),
    "escapes": result("`\\u` escapes"),
    "nested": result("JSON inside text"),
    "structured": result("structured content"),
    "image": result("an image"),
    "send-unmarked": argument("source code, with no credential marked", samples.source_code, http),
    "send-code": argument("source code", samples.source_code),
    "send-prose": argument("prose", samples.prose),
    "send-escapes": argument("`\\u` escapes", samples.cyrillic),
    "send-base64": argument("base64", samples.binary),
}
