"""What a network can be fed with, and what a source of it has to do."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from fold_jax import batching
from fold_jax.io.fasta import Record

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"  # PSI-BLAST's order, which every 20-column track has
# Robinson and Robinson's frequencies, which PSI-BLAST's scores are odds against.
BACKGROUND = np.array([78, 51, 45, 54, 19, 43, 63, 74, 22, 51, 90, 57, 22, 39, 52, 71, 58, 13, 32, 64]) / 1000
Kind = Literal["layers", "residues", "pssm", "psfm", "structure", "exposure", "contacts"]
THE_45: tuple[Kind, ...] = ("residues", "pssm", "structure", "exposure")
PROFILES: tuple[Kind, ...] = ("residues", "pssm", "psfm")  # what a sequence search gives
_WIDTHS = {
    "residues": 20,  # one-hot
    "pssm": 20,  # log-odds in half bits
    "psfm": 20,  # frequencies from 0 to 1
    "structure": 3,  # helix, strand, coil
    "exposure": 2,  # buried, exposed
}
MAX_STRIDE = 256


class Track(NamedTuple):
    """One array of a sequence's features. Its name is its file's in a store."""

    name: str
    width: int


@dataclasses.dataclass(frozen=True)
class FeatureConfig:
    """The tracks that stand side by side in a network's input, and where they come from."""

    esm: str = "facebook/esm2_t30_150M_UR50D"  # a name on Hugging Face, or a folder
    layers: tuple[int, ...] = (17, 26)  # of ESM-2, counted from 1, for the `layers` track
    stride: int = 1  # residues that are averaged into one position of the `layers` track
    tracks: tuple[Kind, ...] = ("layers",)
    source: Literal["esm", "files", "arrays", "psiblast"] = "esm"
    path: str = ""  # the folder of `files` or `arrays`, or the database of `psiblast`
    image: int = 256  # pixels along each side of the `contacts` track
    pixel: int = 1  # residues in a pixel, in a domain that fits the image

    def __post_init__(self) -> None:
        if not 1 <= self.stride <= MAX_STRIDE or len(set(self.layers)) < len(self.layers):
            raise ValueError(f"needs a stride of 1 to {MAX_STRIDE}, and no layer twice")
        if not self.tracks or len(set(self.tracks)) < len(self.tracks) or min(self.image, self.pixel) < 1:
            raise ValueError("needs at least one track, none twice, and a positive image and pixel")
        if self.stride > 1 and self.tracks != ("layers",):
            raise ValueError("a stride is for the layers track alone")

    @property
    def origin(self) -> str:
        """The source, for people."""
        if self.source != "psiblast":
            return self.esm if self.source == "esm" else f"users' {self.source}"
        return f"PSI-BLAST against {Path(self.path).name}" + f" and {self.esm}" * bool({*self.tracks} - {*PROFILES})

    def parts_of(self, kind: Kind, esm_width: int = 0) -> list[Track]:
        """The arrays of one track: one for each layer, or else just one."""
        if kind == "layers":
            return [Track(f"layer{layer}-stride{self.stride}", esm_width) for layer in self.layers]
        if kind == "contacts":
            return [Track(f"contacts{self.image}-pixel{self.pixel}", self.image)]
        return [Track(kind, _WIDTHS[kind])]

    def parts(self, esm_width: int = 0) -> list[Track]:
        """The arrays of a sequence's features, in order."""
        return [part for kind in self.tracks for part in self.parts_of(kind, esm_width)]


class Source(Protocol):
    """Gives each sequence a float16 [position, width] array for each of `parts`."""

    @property
    def key(self) -> str:
        """Equal for two sources whose features mean the same. A model refuses a source with another key."""

    @property
    def parts(self) -> list[Track]: ...

    def __call__(self, sequences: Sequence[str]) -> list[batching.Features]: ...


@runtime_checkable
class NamedFiles(Protocol):
    """A source that finds a sequence's files by its record's id. It cannot serve a made-up sequence."""

    def register(self, records: Iterable[Record]) -> Iterator[Record]: ...


def one_hot(letters: str, alphabet: str = AMINO_ACIDS) -> np.ndarray:
    """[length, letter]. A letter outside the alphabet is a row of zeros."""
    codes, known = (np.frombuffer(text.encode(), np.uint8) for text in (letters, alphabet))
    return (codes[:, None] == known).astype(np.float16)


def contact_image(contacts: np.ndarray, image: int, pixel: int, start: int = 0, length: int = 0) -> np.ndarray:
    """An [image, image] picture of a contact map: padded if it fits, and otherwise shrunk to fit.

    A pixel takes the strongest of its contacts, where subsampling would lose most of them. The map may be of
    a window that begins at `start` in a sequence of `length`.
    """
    length = length or len(contacts)
    side = min(image, math.ceil(length / pixel))
    edges = np.arange(side) * max(length, side * pixel) // side
    pixels, firsts = np.unique(np.searchsorted(edges, start + np.arange(len(contacts)), "right") - 1, return_index=True)
    pooled = np.maximum.reduceat(np.maximum.reduceat(contacts, firsts, axis=0), firsts, axis=1)
    return np.pad(pooled.astype(np.float16), (pixels[0], image - 1 - pixels[-1]))
