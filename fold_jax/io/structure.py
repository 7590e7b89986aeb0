"""Predicted secondary structure and exposure, as SCRATCH and PSIPRED write them."""

import re
from collections.abc import Mapping, Sequence

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, read_lines

STRUCTURES, EXPOSURES = "HEC", "be"  # helix, strand, coil; buried, exposed
_STRUCTURE = dict(zip("HGIEBCST", "HHHEECCC", strict=True))  # DSSP's eight states
# ACCpro draws its line at 25%, and ACCpro20 writes the lower edge of a class that is 5% wide.
_EXPOSURE = {"-": "b", "B": "b", "E": "e"} | {str(edge): "be"[edge >= 25] for edge in range(-5, 100, 5)}
_PSIPRED_ROW = re.compile(r"\d+\s+([A-Za-z])\s+(\S)(\s+[\d.]+){3}")


def _states(path: PathLike, words: Sequence[str], meanings: Mapping[str, str], kind: str) -> str:
    if not words:
        raise FoldJaxError(f"{path}: holds no {kind}")
    try:
        return "".join(meanings[word.upper()] for word in words)
    except KeyError as error:
        raise FoldJaxError(f"{path}: {error} is not a state of {kind}") from None


def _scratch(path: PathLike, lines: list[tuple[int, str]]) -> Sequence[str]:
    """The letters or the numbers of its one record."""
    if later := [number for number, line in lines[1:] if line.startswith(">")]:
        raise FoldJaxError(f"{path}: line {later[0]}: a second record; give each sequence a file of its own")
    words = [word for _, line in lines if not line.startswith(">") for word in line.split()]
    return words if words and words[0][-1].isdigit() else "".join(words)


def read_structure(path: PathLike) -> tuple[str | None, str]:
    """The sequence, if the format has it, and a letter of `STRUCTURES` for each residue.

    Both programs write a `.ss`, so the content tells SCRATCH from PSIPRED's vertical and horizontal formats.
    """
    lines = [(number, line) for number, line in read_lines(path) if not line.startswith("#")]
    sequence: str | None
    states: Sequence[str]
    if any(line.startswith("Pred:") for _, line in lines):
        sequence, states = (
            "".join(line.removeprefix(label).strip() for _, line in lines if line.startswith(label))
            for label in ("AA:", "Pred:")
        )
        if len(sequence) != len(states):
            raise FoldJaxError(f"{path}: has {len(states)} states for {len(sequence)} residues")
    elif lines and lines[0][1][0].isdigit():
        sequence, states = "", ""
        for number, line in lines[lines[0][1].endswith("beta") :]:  # some pipelines write `L coil helix beta` first
            if not (row := _PSIPRED_ROW.fullmatch(line)):
                raise FoldJaxError(f"{path}: line {number}: expected a position, a residue, a state and 3 numbers")
            sequence, states = sequence + row[1], f"{states}{row[2]}"
    else:
        sequence, states = None, _scratch(path, lines)
    return sequence, _states(path, states, _STRUCTURE, "secondary structure")


def read_exposure(path: PathLike) -> str:
    """A letter of `EXPOSURES` for each residue, from SCRATCH's `.acc` or `.acc20`."""
    return _states(path, _scratch(path, list(read_lines(path))), _EXPOSURE, "exposure")
