"""The flags that several verbs share."""

import dataclasses
from typing import Any

from absl import flags

import fold_jax

PRECISIONS = ["auto", "float32", "bfloat16", "float16"]


@dataclasses.dataclass(frozen=True)
class Call:
    """A parsed command line."""

    flags: flags.FlagValues
    operands: list[str]
    overrides: dict[str, str]

    def model(self) -> "fold_jax.Model":
        """The model that `define_model`'s flags name."""
        return fold_jax.Model(
            self.flags.model, esm=self.flags.esm, inputs=self.flags.inputs, precision=self.flags.precision
        )

    def with_model(self) -> dict[str, Any]:
        """The flags as a verb's keyword arguments, with the model opened."""
        given = {name: self.flags[name].value for name in self.flags if name not in ("esm", "inputs", "precision")}
        return given | {"model": self.model()}

    def config_overrides(self) -> dict[str, str]:
        """The overrides that `define_config`'s flags give."""
        return self.overrides | ({"features.esm": self.flags.esm} if self.flags.esm else {})


def _define_esm(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "esm",
        None,
        "a folder with ESM-2's config.json and model.safetensors, instead of the download",
        values,
    )


def define_precision(values: flags.FlagValues) -> None:
    """`--precision`."""
    flags.DEFINE_enum("precision", "auto", PRECISIONS, "of matrix products; auto is the device's fastest", values)


def define_model(values: flags.FlagValues, default: str | None = "base") -> None:
    """`--model`, `--esm`, `--inputs` and `--precision`."""
    flags.DEFINE_string("model", default, "base, fast, or a folder that `train` left", values)
    _define_esm(values)
    flags.DEFINE_string("inputs", None, "the folder of feature files or the BLAST database, if trained on such", values)
    define_precision(values)


def define_config(values: flags.FlagValues, default: str | None) -> None:
    """`--config`, `--esm` and `--store`."""
    text = "a shipped config's name, or a Python file with get_config(); --config.x=y overrides its field x"
    flags.DEFINE_string("config", default, text, values, required=default is None)
    _define_esm(values)
    define_store(values)


def define_store(values: flags.FlagValues) -> None:
    """`--store`."""
    flags.DEFINE_string("store", None, "the feature store's folder (default: in the user's cache)", values)


def define_labels(values: flags.FlagValues) -> None:
    """`--labels` and `--fold_depth`, for a set with labels of any kind."""
    flags.DEFINE_string("labels", None, "a TSV or CSV table of id and label, instead of the headers' labels", values)
    text = "how many dotted levels of a label name its fold; 0 is all (default: 2 for SCOP, 3 for CATH, else 0)"
    flags.DEFINE_integer("fold_depth", None, text, 0, flag_values=values)


def define_out(values: flags.FlagValues) -> None:
    """`--out` for a verb that prints."""
    flags.DEFINE_string("out", "-", "the file to write; - is standard output", values)


def define_shard(values: flags.FlagValues) -> None:
    """`--shard`."""
    flags.DEFINE_string("shard", "1/1", "i/n does the i-th of n parts of the input, counted from 1", values)


def define_names(values: flags.FlagValues) -> None:
    """`--names`."""
    flags.DEFINE_string("names", None, "SCOPe's dir.des file, or a table of codes and names", values)
