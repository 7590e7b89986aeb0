"""`predict`'s report: one HTML page that needs no other file. Users' text enters it only as JSON."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fold_jax.io.files import PathLike, text_output

_PAGE = Path(__file__).with_name("report.html")


def _inert_json(value: Any) -> str:
    """Only a `<` can end a script element or open a comment in it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")


@contextlib.contextmanager
def report_writer(path: PathLike, about: dict[str, Any]) -> Iterator[Callable[[int, list[list]], None]]:
    """Gives a function that adds a chain, from its length and its rows of the table."""
    before, after = _PAGE.read_text(encoding="utf-8").split("RESULTS")
    with text_output(path) as out:
        out.write(f"{before}[{_inert_json(about)}")
        yield lambda length, rows: print(",", _inert_json([length, rows]), sep="", file=out)
        out.write(f"]{after}")
