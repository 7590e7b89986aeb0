"""Reading text, and writing files and folders so that they appear whole or not at all."""

import contextlib
import gzip
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from fold_jax.errors import FoldJaxError

PathLike = str | os.PathLike[str]


def read_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """The numbered, stripped, non-blank lines of a UTF-8 file, a `.gz` file or `-` (standard input)."""
    opener = gzip.open if str(path).lower().endswith(".gz") else open
    try:
        with opener(sys.stdin.fileno() if path == "-" else path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if text := line.strip():
                    yield number, text
    except UnicodeDecodeError:
        raise FoldJaxError(f"{path}: not UTF-8 text (a gzip file needs a name that ends in .gz)") from None
    except (OSError, EOFError, zlib.error) as error:
        raise FoldJaxError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@contextlib.contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Gives a name to write a file or a folder to, which takes the place of `path` on success.

    Enter it before the long work: a place that cannot be written to is then refused at once.
    """
    target = Path(path).resolve()
    if target.is_dir():
        raise FoldJaxError(f"{path}: is a folder; give the name of a file")
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # a pipe or a device such as /dev/null, which must not be replaced
        return
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        partial.touch()
        partial.unlink()
    except OSError as error:
        raise FoldJaxError(f"{path}: cannot be written: {error.strerror}") from None
    try:
        yield partial
        for file in partial.iterdir() if partial.is_dir() else [partial]:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)
