"""A trained model as a folder: `model.json`, and its weights, reference and splitter as safetensors."""

import dataclasses
import functools
import hashlib
import json
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from flax import traverse_util

from fold_jax import hardware
from fold_jax.errors import FoldJaxError
from fold_jax.features.sources import genuine, last_change, open_source, registered
from fold_jax.features.tracks import FeatureConfig, Source
from fold_jax.io.fasta import Record
from fold_jax.io.files import PathLike
from fold_jax.io.versions import check_stamp, stamp
from fold_jax.models.embedder import Embedder
from fold_jax.models.encoder import EncoderConfig
from fold_jax.retrieval.calibration import Calibration
from fold_jax.retrieval.library import Library
from fold_jax.retrieval.segments import Templates, bin_templates
from fold_jax.retrieval.splitter import Splitter

SHIPPED = Path(__file__).parents[1] / "pretrained"
CARD, WEIGHTS, REFERENCE = "model.json", "weights.safetensors", "reference.safetensors"
SPLITTER = "splitter.safetensors"


@dataclasses.dataclass(frozen=True)
class Card:
    """What `model.json` holds."""

    fingerprint: str  # of the weights; a library is only searched by the model that has its fingerprint
    features: FeatureConfig
    extractor: str  # the key of the source that fed the model in training
    encoder: EncoderConfig
    calibration: Calibration | None  # of calls by the best template
    splitter: str | None  # the fingerprint of its weights, if the model splits chains
    provenance: dict[str, Any]  # for people: the config, the data's digests, validation figures
    voting: Calibration | None = None  # of calls by a vote in the reference; without it, none is held


def write_card(folder: Path, card: Card) -> None:
    """Writes `model.json`."""
    (folder / CARD).write_text(json.dumps(stamp("model") | dataclasses.asdict(card), indent=2) + "\n", encoding="utf-8")


def pack_weights(variables: dict[str, Any]) -> bytes:
    """Kernels are kept in float16, which halves the file and is finer than the fast path's bfloat16."""
    flat = traverse_util.flatten_dict(variables, sep="/")
    return safetensors.numpy.save(
        {
            name: np.ascontiguousarray(array, np.float16 if name.endswith("kernel") else np.float32)
            for name, array in flat.items()
        }
    )


def unpack_weights(packed: bytes) -> dict[str, Any]:
    """Nested variables, in float32."""
    flat = {name: array.astype(np.float32) for name, array in safetensors.numpy.load(packed).items()}
    return traverse_util.unflatten_dict(flat, sep="/")


def fingerprint(packed: bytes) -> str:
    """Names a set of weights."""
    return hashlib.sha256(packed).hexdigest()[:16]


def _find(name: PathLike) -> Path:
    shipped = {card.parent.name: card.parent for card in sorted(SHIPPED.glob(f"*/{CARD}"))}
    folder = shipped.get(name, Path(name)) if isinstance(name, str) else Path(name)
    for candidate in folder, folder / "model":
        if (candidate / CARD).is_file():
            return candidate
    raise FoldJaxError(f"model {name}: neither a folder with a finished model nor one of: {', '.join(shipped)}")


class Model:
    """A shipped model by name, or a folder that `train` left. Keep one to call the verbs many times.

    `esm` names a folder that holds the model's ESM-2, for machines that cannot reach Hugging Face.
    `inputs` is the folder of feature files, or the BLAST database, for a model that was trained on such.
    `precision` is that of matrix products: `auto` (the device's fastest), `float32`, `bfloat16` or `float16`.
    """

    def __init__(
        self,
        name: PathLike = "base",
        *,
        esm: PathLike | None = None,
        inputs: PathLike | None = None,
        precision: str = "auto",
    ) -> None:
        hardware.use_compilation_cache()
        self.name, self.folder = str(name), _find(name)
        self.precision = hardware.choose_precision(precision)
        try:
            fields = json.loads((self.folder / CARD).read_bytes())
            check_stamp(self.folder, "model", fields)
            self.card = msgspec.convert(fields, Card)
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise FoldJaxError(f"{self.folder}: the model is damaged: {error}") from error
        self.variables = self._read(WEIGHTS, self.card.fingerprint)
        self.embedder = Embedder(self.card.encoder, self.variables, precision)
        trained = self.card.features
        if inputs and trained.source == "esm":
            raise FoldJaxError(f"{inputs}: model {self.name} was trained on ESM-2 alone, and takes no other inputs")
        self.features = dataclasses.replace(trained, esm=str(esm or trained.esm), path=str(inputs or trained.path))

    @property
    def settings(self) -> str:
        """Names all that decides its results."""
        settings = self.card, self.precision, self.embedder.coarse, self.features.path, last_change(self.features)
        return fingerprint(repr(settings).encode())

    def _read(self, name: str, expected: str) -> dict[str, Any]:
        path = self.folder / name
        if not path.is_file() or fingerprint(packed := path.read_bytes()) != expected:
            raise FoldJaxError(f"{path}: damaged, or not the weights that {CARD} describes")
        return unpack_weights(packed)

    @functools.cached_property
    def source(self) -> Source:
        """What fed the model in training. ESM-2 is downloaded when it is first needed."""
        source = open_source(self.features, self.precision)
        if source.key != self.card.extractor:
            raise FoldJaxError(
                f"{self.features.origin}: not what model {self.name} was trained on, {self.card.features.origin}"
            )
        return source

    def register(self, records: Iterable[Record]) -> Iterable[Record]:
        """The records, which a model that is fed from files has to see before it embeds their sequences."""
        return map(genuine, records) if self.features.source == "esm" else registered(self.source, records)

    @functools.cached_property
    def reference(self) -> Library:
        """The labelled vectors that `predict` takes its folds from."""
        return self.open_library(self.folder / REFERENCE)

    @functools.cached_property
    def templates(self) -> Templates:
        """The reference as the splitter takes it."""
        vectors, lengths = self.reference.points.vectors[:], np.array(self.reference.column("length"), int)
        return bin_templates(vectors[:, self.card.encoder.dim :], lengths)

    @functools.cached_property
    def splitter(self) -> Splitter | None:
        """What finds the domains of a chain, if the model was trained with one."""
        if not self.card.splitter:
            return None
        return Splitter(self._read(SPLITTER, self.card.splitter), self.variables["shortcut"], self.templates)

    def open_library(self, path: PathLike) -> Library:
        """Opens a library if this model embedded it."""
        library = Library(path)
        if library.fingerprint != self.card.fingerprint:
            remedy = shlex.join(["fold-jax", "index", str(path), "--out", str(path), "--model", self.name])
            raise FoldJaxError(f"{path}: embedded by another model ({library.model}); embed it again with: {remedy}")
        return library

    def embed(self, sequences: Sequence[str]) -> np.ndarray:
        """Unit vectors, [sequence, dim], of as many clean sequences as fit in memory with their features."""
        return self.embedder(self.source(sequences))


def as_model(model: Model | PathLike) -> Model:
    """Lets the verbs take a name, a folder or an open model."""
    return model if isinstance(model, Model) else Model(model)
