"""fold-jax evaluate --labels L.fa (--model M | --embeddings A.h5[,B.h5] | --scores S) [flags]

Ranks every domain of a labelled set against the rest, and prints accuracy in percent at each level.
With --fusion or --forest, several of --model, --models, --embeddings and --scores can be given.
"""

import json

from absl import flags

import fold_jax
from fold_jax.cli import options, pairs
from fold_jax.io.files import protect_inputs, text_output

OPERANDS = 0
_COLUMNS = ("queries", "top1", "top1_error", "top5", "top5_error")


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("labels", None, "a FASTA file with headers like `>id a.1.1.2`", values, required=True)
    pairs.define_features(values, "their cosines are averaged, unless they are fused")
    flags.DEFINE_string(
        "scores", None, "rows of `query template score`, higher being closer; many for a forest", values
    )
    flags.DEFINE_list("halves", None, "two files of ids, each to be searched against the other", values)
    text = "forest: FoldHSpherePro, fitted on the set's own pairs; svm: DeepSVM-fold, fitted on each of --halves"
    flags.DEFINE_enum("fusion", None, ["forest", "svm"], text, values)
    flags.DEFINE_string("forest", None, "a file that `fold-jax forest` wrote, to score the pairs with", values)
    flags.DEFINE_bool("json", False, "print JSON instead of a table", values)
    options.define_out(values)


def _table(results: dict) -> str:
    rows = {level: results[level] for level in ("family", "superfamily", "fold") if level in results}
    if halves := results.get("two_fold"):
        rows["two_fold"] = {
            "queries": halves["queries"],
            "top1": halves["accuracy"],
            "top1_error": halves["error"],
        }
    lines: list[tuple[str, ...]] = [("level", *_COLUMNS)]
    for level, figures in rows.items():
        lines.append((level, *("" if (x := figures.get(column)) is None else str(round(x, 1)) for column in _COLUMNS)))
    return "\n".join(map("\t".join, lines))


def run(call: options.Call) -> None:
    given = call.flags
    inputs = given.labels, given.scores, given.forest
    protect_inputs([given.out], [*inputs, *(given.embeddings or []), *(given.halves or [])])
    with text_output(given.out) as out:
        results = fold_jax.evaluate(**pairs.keywords(call, but=("json", "out")))
        print(json.dumps(results, indent=2) if given.json else _table(results), file=out)
