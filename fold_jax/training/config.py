"""The settings of a training run. A ConfigDict at the edge is checked once and becomes these dataclasses."""

import ast
import contextlib
import dataclasses
import importlib.resources
import re
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict

from fold_jax.errors import FoldJaxError
from fold_jax.features.tracks import FeatureConfig
from fold_jax.io.files import PathLike
from fold_jax.models.encoder import EncoderConfig
from fold_jax.training.prototypes import PrototypeConfig


@dataclasses.dataclass(frozen=True)
class StageConfig:
    """One run of the training loop. The defaults are the paper's."""

    epochs: int = 80
    learning_rate: float = 1e-3
    schedule: Literal["step", "cosine"] = "step"  # a tenth for the second half, or warm-up and cosine decay

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.learning_rate <= 0:
            raise ValueError("epochs and learning_rate must be positive")


@dataclasses.dataclass(frozen=True)
class LmclConfig(StageConfig):
    """The LMCL stage. A margin of 0 is the normalised softmax loss."""

    scale: float = 30.0
    margin: float = 0.6
    warm_start: bool = False  # go on from the softmax stage's encoder; the paper starts anew


@dataclasses.dataclass(frozen=True)
class SamplingConfig:
    """How an epoch becomes batches."""

    batch_size: int = 64  # over all devices together
    length_noise: float = 0.1  # spread of log-length within a batch; 100 gives the paper's random batches
    crop: float = 0.0  # at most this share of a sequence is cut from its ends, anew in each epoch
    balance: float = 0.0  # domains are drawn by their superfamily's size to the power -balance

    def __post_init__(self) -> None:
        if self.batch_size < 1 or self.length_noise < 0 or not 0 <= self.crop < 1:
            raise ValueError("needs batch_size >= 1, length_noise >= 0 and 0 <= crop < 1")

    @property
    def narrow(self) -> bool:
        """Whether the lengths in a batch are so alike that plain batch norm costs accuracy."""
        return self.length_noise < 0.2


@dataclasses.dataclass(frozen=True)
class ShortcutConfig:
    """A linear map of the pooled features, beside the encoder's embedding. It is not in the paper."""

    dim: int = 0  # 0 leaves it out
    ridge: float = 0.05
    weight: float = 1.5  # its length, where the encoder's embedding has length 1
    order: float = 0.0  # the variance of the waves along a sequence, where its mean has 1; 0 leaves them out

    def __post_init__(self) -> None:
        if min(self.dim, self.order) < 0 or self.ridge <= 0:
            raise ValueError("needs dim >= 0, order >= 0 and ridge > 0")


@dataclasses.dataclass(frozen=True)
class SplitterConfig:
    """What splits chains into domains for `predict`. It is not in the paper."""

    steps: int = 0  # 0 leaves it out, and every record is one domain
    bonus: float = 1.5  # added to each domain's score: more splits more chains, and more single domains too

    def __post_init__(self) -> None:
        if self.steps < 0:
            raise ValueError("steps must not be negative")


@dataclasses.dataclass(frozen=True)
class Config:
    """Everything that decides the model that `train` leaves."""

    data: str = "data"  # a folder that `fold-jax data` wrote, or one labelled FASTA file
    seed: int = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    loss: Literal["thomson_lmcl", "lmcl", "softmax"] = "thomson_lmcl"
    weight_decay: float = 5e-4
    optimizer: Literal["adam", "adamw"] = "adam"  # `adam` adds the decay to the gradient, as the paper does
    checkpoint_every: int = 500  # steps
    validate_every: int = 5  # epochs
    features: FeatureConfig = dataclasses.field(default_factory=FeatureConfig)
    encoder: EncoderConfig = dataclasses.field(default_factory=EncoderConfig)
    sampling: SamplingConfig = dataclasses.field(default_factory=SamplingConfig)
    softmax: StageConfig = dataclasses.field(default_factory=StageConfig)
    prototypes: PrototypeConfig = dataclasses.field(default_factory=PrototypeConfig)
    lmcl: LmclConfig = dataclasses.field(default_factory=LmclConfig)
    shortcut: ShortcutConfig = dataclasses.field(default_factory=ShortcutConfig)
    splitter: SplitterConfig = dataclasses.field(default_factory=SplitterConfig)

    def __post_init__(self) -> None:
        if self.splitter.steps and not (self.shortcut.dim and self.features.stride == 8):
            raise ValueError("the splitter needs a shortcut and features.stride = 8; splitter.steps = 0 leaves it out")
        if self.encoder.takes_images and (self.features.tracks != ("contacts",) or self.sampling.crop):
            raise ValueError(f"{self.encoder.network} takes the contacts track alone, and no sampling.crop")
        if "contacts" in self.features.tracks and not self.encoder.takes_images:
            raise ValueError("the contacts track is an image, for encoder.network = dcnn or dcnn_blstm")
        if min(self.checkpoint_every, self.validate_every) < 1 or min(self.seed, self.weight_decay) < 0:
            raise ValueError("checkpoint_every and validate_every must be positive; seed and weight_decay not negative")


def default_config() -> ConfigDict:
    """The paper's settings on ESM-2 features, for a config file to change. A misspelt field is refused."""
    return ConfigDict(dataclasses.asdict(Config()), type_safe=False).lock()


def _read(source: PathLike) -> ConfigDict:
    folder = Path(str(importlib.resources.files("fold_jax.configs")))
    named = {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}
    path = named.get(str(source), Path(source))
    if not path.is_file():
        raise FoldJaxError(f"config {source}: neither a file nor one of: {', '.join(named)}")
    try:
        return ConfigDict(runpy.run_path(str(path))["get_config"]())
    except Exception as error:  # it is the user's program, and may raise anything
        raise FoldJaxError(f"config {source}: get_config() failed: {error!r}") from error


def _parse(value: Any, default: Any) -> Any:
    """Reads a value that may be as it was typed on a command line."""
    if isinstance(default, str):
        return str(value)
    if isinstance(value, str):
        if isinstance(default, tuple) and isinstance(default[0], str):
            return re.findall(r"\w+", value)
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value.capitalize())
    return (value,) if isinstance(default, tuple) and isinstance(value, int) else value


def checked[Checked](fields: Mapping[str, Any], kind: type[Checked]) -> Checked:
    """Nested fields as a config's dataclass."""
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise FoldJaxError(f"config: {error}".replace("`$.", "`")) from None


def load_config(source: PathLike | ConfigDict, overrides: Mapping[str, Any] | None = None) -> Config:
    """Checks a config, given by name, as a file or as a ConfigDict, after overrides like `lmcl.margin`."""
    given = source if isinstance(source, ConfigDict) else _read(source)
    defaults = flatten_dict(dataclasses.asdict(Config()), sep=".")
    fields = flatten_dict(given.to_dict(), sep=".") | dict(overrides or {})
    if unknown := [field for field in fields if field not in defaults]:
        raise FoldJaxError(f"config: no field {unknown[0]!r}; docs/training.md lists them")
    parsed = {field: _parse(value, defaults[field]) for field, value in fields.items()}
    return checked(unflatten_dict(parsed, sep="."), Config)
