"""The sizes of an encoder."""

import dataclasses
from typing import Literal


@dataclasses.dataclass(frozen=True)
class EncoderConfig:
    """The defaults are FoldHSphere's ResCNN-BGRU."""

    residual: bool = True  # a width-1 layer and `blocks` residual blocks, or `filters` as plain layers
    blocks: int = 2
    filters: tuple[int, ...] = (64, 256)
    width: int = 5
    units: int = 1024
    bidirectional: bool = True
    dim: int = 512
    activation: Literal["tanh", "sigmoid"] = "tanh"
    dropout: float = 0.2
    # These two are not in FoldHSphere.
    input_dropout: float = 0.0
    summary: Literal["last", "mean", "flat"] = "last"  # the last recurrent state, their mean, or all side by side
    # FoldHSphere's network; DeepSVM-fold's for profiles and for contact maps; DeepFR's, which has no BLSTM.
    network: Literal["cnn_gru", "cnn_blstm", "dcnn_blstm", "dcnn"] = "cnn_gru"
    # The rest is for the last three, which have no use for `residual`, `blocks` and `width`.
    length: int = 400  # what a profile is cut or padded to, or the side of a contact image's crop
    widths: tuple[int, ...] = (5, 5)  # of each layer of `filters`
    strides: tuple[int, ...] = (1, 1)  # of each layer, in an image
    pools: tuple[int, ...] = (2, 2)  # the stride of the max-pool after each layer, or 1 for none
    position_dense: int = 0  # a dense layer at each position; 0 leaves it out
    dense: int = 1024  # the layer before the fold-specific one

    def __post_init__(self) -> None:
        sizes = self.units, self.dim, self.width, self.length, self.dense, *self.widths, *self.strides, *self.pools
        if min(*sizes, *self.filters or (0,)) < 1 or min(self.blocks, self.position_dense) < 0:
            raise ValueError("sizes must be positive")
        if any(width % 2 == 0 for width in (self.width, *self.widths)):
            raise ValueError("width must be odd")
        if not (0 <= self.dropout < 1 and 0 <= self.input_dropout < 1):
            raise ValueError("a dropout rate must be at least 0 and under 1")
        if self.summary == ("flat" if self.network == "cnn_gru" else "last"):
            raise ValueError(f"{self.network} has no summary {self.summary!r}")
        lists = () if self.network == "cnn_gru" else ("widths", "pools", *["strides"] * self.takes_images)
        if wrong := [name for name in lists if len(getattr(self, name)) != len(self.filters)]:
            raise ValueError(f"{self.network} needs one of {wrong[0]} for each of filters")

    @property
    def fixed_length(self) -> int | None:
        """What the network cuts or pads every sequence to, if it does."""
        return self.length if self.network == "cnn_blstm" else None

    @property
    def takes_images(self) -> bool:
        """Whether its input is the `contacts` track."""
        return self.network in ("dcnn_blstm", "dcnn")
