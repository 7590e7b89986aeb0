"""Finds the verb, parses its flags, and turns a user's mistake into one line."""

import importlib
import logging
import os
import signal
import sys
import textwrap
from collections.abc import Sequence
from types import ModuleType

from absl import flags

from fold_jax.cli.options import Call
from fold_jax.cli.process import tune_process
from fold_jax.errors import FoldJaxError

VERBS = {
    "predict": "the domains of each sequence in a FASTA file, and their SCOPe folds",
    "search": "each sequence's best templates in a library",
    "embed": "one vector for each sequence, as HDF5",
    "index": "a template library from labelled sequences",
    "data": "download, filter and split a training set",
    "features": "fill the feature store ahead of training",
    "train": "train a model through all its stages",
    "prototypes": "Thomson prototypes alone",
    "evaluate": "accuracy by LINDAHL's protocols",
    "sweep": "cross-validation by family, over LMCL's scale and margin",
    "pairs": "FoldHSpherePro's features for every pair of a set",
    "forest": "fit FoldHSpherePro's forest, which can re-rank `search`",
    "svm": "fit DeepSVM-fold to labelled sequences",
    "classify": "each sequence's fold by a fitted DeepSVM-fold",
    "plot": "the papers' figures",
    "benchmark": "throughput on this machine's devices",
}
_HELP = {"--help", "-h", "-help", "--helpfull"}


def _overview() -> str:
    verbs = "".join(f"  {verb:<11} {summary}\n" for verb, summary in VERBS.items())
    title = "usage: fold-jax VERB [flags]\n\nProtein fold recognition from sequence."
    return f"{title}\n\n{verbs}\n`fold-jax VERB --help` lists a verb's flags."


def _help(verb: ModuleType, values: flags.FlagValues) -> str:
    lines = [f"usage: {verb.__doc__}".rstrip(), ""]
    for flag in (values[name] for name in values):
        default = f" (default: {flag.default})" if flag.default not in (None, False) else ""
        lines.append(
            textwrap.fill(
                f"{flag.help}{default}",
                100,
                initial_indent=f"  --{flag.name:<15} ",
                subsequent_indent=" " * 20,
            )
        )
    return "\n".join(lines)


def _take_overrides(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Sets `--config.x=y` aside: which fields exist is known only once the config has been read."""
    rest, overrides = [], {}
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith("--config."):
            field, equals, value = argument.removeprefix("--config.").partition("=")
            overrides[field] = value if equals else next(remaining, "")
        else:
            rest.append(argument)
    return rest, overrides


def run(arguments: Sequence[str]) -> None:
    """Runs a command line, given without the program's name."""
    if not arguments or arguments[0] in {*_HELP, "help"}:
        return print(_overview())
    if arguments[0] == "--version":
        return print(importlib.import_module("importlib.metadata").version("fold_jax"))
    name, *arguments = arguments
    if name not in VERBS:
        raise FoldJaxError(f"no verb {name!r}; the verbs are: {', '.join(VERBS)}")
    verb, values = importlib.import_module(f"fold_jax.cli.{name}"), flags.FlagValues()
    verb.define(values)
    if _HELP.intersection(arguments):
        return print(_help(verb, values))
    arguments, overrides = _take_overrides(arguments) if "config" in values else (arguments, {})
    try:
        _, *operands = values([name, *arguments])
    except flags.Error as error:
        raise FoldJaxError(f"{error} (see `fold-jax {name} --help`)") from None
    if len(operands) != verb.OPERANDS:
        raise FoldJaxError(f"usage: {str(verb.__doc__).splitlines()[0]}")
    return verb.run(Call(values, operands, overrides))


def main(arguments: Sequence[str] | None = None) -> None:
    """The `fold-jax` program."""
    if arguments is None:  # and not a call from another program
        tune_process()
    for library in "huggingface_hub", "absl":  # their retries and notes would bury our one line
        logging.getLogger(library).setLevel(logging.ERROR)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # A cluster ends a job with SIGTERM; as an exit, it lets partial files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `fold-jax predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (FoldJaxError, OSError) as error:
        print("fold-jax:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
