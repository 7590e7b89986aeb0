"""fold-jax svm LABELLED.fa --out F [flags]

Fits DeepSVM-fold's SVM to sequences with headers like `>id label`, for `classify`. Each model is one view.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options
from fold_jax.errors import FoldJaxError

OPERANDS = 1


def define_views(values: flags.FlagValues, default: str | None, text: str) -> None:
    """`--models`, and for them `--esm`, `--inputs` and `--precision`."""
    each = "; one for all models, or one for each with commas between, empty where a model needs none"
    flags.DEFINE_list("models", default, text, values)
    flags.DEFINE_list("esm", None, f"a folder with ESM-2's files, instead of the download{each}", values)
    flags.DEFINE_list("inputs", None, f"the folder of feature files or the BLAST database{each}", values)
    options.define_precision(values)


def open_views(values: flags.FlagValues, names: list[str]) -> list["fold_jax.Model"]:
    """The models `names`, as `define_views`'s flags ask."""

    def each(flag: str) -> list[str]:
        given = values[flag].value or [""]
        if len(given) not in (1, len(names)):
            raise FoldJaxError(f"--{flag} names {len(given)} places for {len(names)} model(s)")
        return given * (len(names) // len(given))

    places = zip(names, each("esm"), each("inputs"), strict=True)
    return [fold_jax.Model(name, esm=esm, inputs=inputs, precision=values.precision) for name, esm, inputs in places]


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the file to write", values, required=True)
    define_views(values, "base", "shipped models' names, or folders that `train` left, with commas between")
    options.define_labels(values)


def run(call: options.Call) -> None:
    from fold_jax.progress import say

    given = call.flags
    models = open_views(given, given.models)
    count = fold_jax.svm(call.operands[0], given.out, models=models, labels=given.labels, fold_depth=given.fold_depth)
    say(f"{given.out}: {count:,} folds, {len(models)} view(s)")
