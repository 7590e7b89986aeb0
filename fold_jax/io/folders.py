"""A folder that holds files named `ID.SUFFIX`."""

from collections.abc import Sequence
from pathlib import Path

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike


class Folder:
    """An id is only ever looked up in the folder's listing, so one like `../x` cannot lead out of it."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._names: dict[tuple[str, str], str] = {}
        try:
            names = sorted(file.name for file in Path(path).iterdir())
        except OSError as error:
            raise FoldJaxError(f"{path}: {error.strerror}") from None
        for name in names:
            stem, _, suffix = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
            self._names.setdefault((stem, suffix.lower()), name)

    def find(self, name: str, suffixes: Sequence[str]) -> tuple[str, Path]:
        """The first of the suffixes that the id has a file for, in any case and gzipped or not, and that file."""
        for suffix in suffixes:
            if found := self._names.get((name, suffix)):
                return suffix, Path(self._path, found)
        raise FoldJaxError(f"{self._path}: record {name}: no file {name}.{' or .'.join(suffixes)}")
