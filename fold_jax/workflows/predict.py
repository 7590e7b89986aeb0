"""`predict`: the domains of each sequence, and their folds."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import msgspec

from fold_jax.io.fasta import Sequences, records_of
from fold_jax.io.files import PathLike, protect_inputs, require_writable
from fold_jax.io.labels import fold_and_superfamily
from fold_jax.io.names import Names
from fold_jax.io.report import report_writer
from fold_jax.io.tables import rows_to
from fold_jax.progress import say
from fold_jax.retrieval.calibration import CONFIDENT
from fold_jax.workflows.annotate import Annotation, Annotator
from fold_jax.workflows.jobs import Done, Job
from fold_jax.workflows.model import Model, as_model


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prediction:
    """A row of `predict`'s table. A skipped record has only `query` and `status`."""

    query: str
    start: int | None = None  # from 1
    end: int | None = None  # inclusive
    fold: str = ""
    fold_name: str = ""
    probability: float | None = None  # that the fold is right; None if the model has no calibration
    superfamily: str = ""
    superfamily_name: str = ""
    score: float | None = None  # the cosine to the fold's nearest template, plus a bonus if its sequence is alike
    status: str  # `confident`, `uncertain` or `skipped: REASON`


def _rows(done: Done, fold_depth: int, named: Names) -> Iterator[Prediction]:
    if done.problem:
        yield Prediction(query=done.id, status=f"skipped: {done.problem}")
        return
    for domain in msgspec.json.decode(done.result, type=list[Annotation]):
        fold, superfamily = fold_and_superfamily(domain.label, fold_depth)
        yield Prediction(
            query=done.id,
            start=domain.start + 1,
            end=domain.stop,
            fold=fold,
            fold_name=named[fold] or (f"{named.closest(fold)}, fold {fold}" if named.closest(fold) else ""),
            probability=domain.probability,
            superfamily=superfamily,
            superfamily_name=named[superfamily],
            score=domain.score,
            status="confident" if (domain.probability or 0) >= CONFIDENT else "uncertain",
        )


def _about(sequences: Sequences, model: Model, library: PathLike | None, named: Names) -> dict[str, Any]:
    """The head of the report. It is made to be passed on, so it names files without their folders."""
    from_file = isinstance(sequences, str | os.PathLike) and sequences != "-"
    labels = f", with labels from {Path(library).name}" if library else ""
    return {
        "input": Path(str(sequences)).name if from_file else "the given sequences",
        "made_by": f"model {Path(model.name).name} on {Path(model.card.features.origin).name}{labels}",
        "columns": [field.name for field in dataclasses.fields(Prediction)],
        "classes": {code: named[code] for code in "abcdefghijkl123456" if named[code]},
    }


class _Options(TypedDict, total=False):
    model: Model | PathLike
    whole_chain: bool
    report: PathLike | None
    library: PathLike | None
    names: PathLike | None
    shard: str


@overload
def predict(sequences: Sequences, out: None = None, **options: Unpack[_Options]) -> list[Prediction]: ...
@overload
def predict(sequences: Sequences, out: PathLike, **options: Unpack[_Options]) -> None: ...
def predict(
    sequences: Sequences,
    out: PathLike | None = None,
    *,
    model: Model | PathLike = "base",
    whole_chain: bool = False,
    report: PathLike | None = None,
    library: PathLike | None = None,
    names: PathLike | None = None,
    shard: str = "1/1",
) -> list[Prediction] | None:
    """Gives a row for each domain, in the input's order, or streams the rows to the table `out` (`-` prints it).

    `report` is an HTML page to write too. `library` supplies the labels instead of the model's reference.
    `shard="2/8"` does the second eighth of the input. An interrupted call goes on where it stopped.
    """
    protect_inputs([out, report], [sequences, library, names])
    require_writable(out, report)
    model, named = as_model(model), Names(names)
    annotate = Annotator(model, model.open_library(library) if library else None, whole_chain)
    if not (whole_chain or model.card.splitter):
        say(f"Model {model.name} was trained without a splitter: each record is taken as one domain")

    def work(chunk: list[str]) -> Iterator[bytes]:
        return map(msgspec.json.encode, annotate(chunk, model.source(chunk)))

    with Job(out, shard) as job:
        records = model.register(records_of(sequences))
        job.run(records, work, f"predict {model.settings} {whole_chain} {annotate.library.identity}")
        page = report_writer(report, _about(sequences, model, library, named)) if report else contextlib.nullcontext()
        with rows_to(out, Prediction) as (add, collected), page as draw:
            for done in job:
                add(rows := list(_rows(done, annotate.library.fold_depth, named)))
                if draw:
                    draw(done.length, [list(vars(row).values()) for row in rows])
    return collected
