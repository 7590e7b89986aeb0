"""Reading text, and writing files and folders so that they appear whole or not at all."""

import contextlib
import errno
import gzip
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from fold_jax.errors import FoldJaxError

PathLike = str | os.PathLike[str]


def several(paths: PathLike | Iterable[PathLike] | None) -> list[PathLike]:
    """Lets a verb take one path or many."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or [])


def read_lines(path: PathLike, strip: str | None = None) -> Iterator[tuple[int, str]]:
    """The numbered lines of a UTF-8 file, a `.gz` file or `-` (standard input), but for those that `strip` empties."""
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    try:
        with opener(sys.stdin.fileno() if path == "-" else path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if text := line.strip(strip):
                    yield number, text
    except UnicodeDecodeError:
        raise FoldJaxError(f"{path}: not UTF-8 text (a gzip file needs a name that ends in .gz)") from None
    except (OSError, EOFError, zlib.error) as error:
        raise FoldJaxError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def is_stream(path: PathLike) -> bool:
    """Whether it is `-`, a pipe or a device such as /dev/null, which must be written to and not replaced."""
    return path == "-" or (Path(path).exists() and not Path(path).is_file())


def protect_inputs(outputs: Iterable[PathLike | None], inputs: Iterable[object]) -> None:
    """Refuses an output that would replace an input or another output. Inputs that are no paths are passed over."""
    taken = {Path(path).resolve(): "an input" for path in inputs if isinstance(path, str | os.PathLike)}
    for path in outputs:
        if path is not None and not is_stream(path):
            if (target := Path(path).resolve()) in taken:
                raise FoldJaxError(f"{path}: is {taken[target]} too; give the output another name")
            taken[target] = "another output"


def _partial_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:60]}.{secrets.token_hex(4)}.partial")


def require_writable(*paths: PathLike | None) -> None:
    """Refuses a place that cannot be written to, before the long work that would end there."""
    for path in filter(None, paths):
        if Path(path).is_dir():
            raise FoldJaxError(f"{path}: is a folder; give the name of a file")
        if not is_stream(path):
            try:
                (trial := _partial_name(Path(path).resolve())).touch()
                trial.unlink()
            except OSError as error:
                raise FoldJaxError(f"{path}: cannot be written: {error.strerror}") from None


@contextlib.contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Gives a name to write a file or a folder to, which takes the place of `path` on success."""
    require_writable(path)
    if path == "-":
        raise FoldJaxError("this output cannot go to standard output; give the name of a file")
    if is_stream(path):
        yield Path(path)
        return
    target = Path(path).resolve()
    partial = _partial_name(target)
    try:
        yield partial
        for file in partial.iterdir() if partial.is_dir() else [partial]:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise FoldJaxError(f"{path}: cannot be written: {os.strerror(error.errno)}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def text_output(path: PathLike) -> Iterator[TextIO]:
    """A text file that appears only on success, or standard output for `-`."""
    if path == "-":
        yield sys.stdout
        sys.stdout.flush()
    else:
        with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            yield file
