"""`predict`: the fold of each sequence."""

import dataclasses

from fold_jax.io.fasta import Sequences, as_records
from fold_jax.io.files import PathLike
from fold_jax.io.labels import ancestor, group_numbers
from fold_jax.io.names import Names
from fold_jax.retrieval.calibration import CONFIDENT, call_folds
from fold_jax.retrieval.search import Points
from fold_jax.retrieval.sketch import sketch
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
    score: float | None = None  # the cosine to the nearest reference domain, plus a bonus if its sequence is alike
    status: str  # `confident`, `uncertain` or `skipped: REASON`


def predict(
    sequences: Sequences,
    *,
    model: Model | PathLike = "base",
    whole_chain: bool = False,
    names: PathLike | None = None,
) -> list[Prediction]:
    """A row for each record, in order, with the fold and superfamily of its nearest reference domain.

    Chains are not split into domains. `whole_chain` asks for that in every release.
    """
    records = as_records(sequences)
    model, named = as_model(model), Names(names)
    labels = model.reference.column("label")
    usable = [record.sequence for record in records if not record.problem]
    calls = call_folds(
        Points(model.embed(usable), sketch(usable)), model.reference.points, group_numbers(labels, "fold")
    )
    calibration = model.card.calibration
    probabilities = calibration.probability(calls).tolist() if calibration else [None] * len(usable)
    results = zip(calls.template.tolist(), calls.score.tolist(), probabilities, strict=True)

    rows = []
    for record in records:
        if problem := record.problem:
            rows.append(Prediction(query=record.id, status=f"skipped: {problem}"))
            continue
        template, score, probability = next(results)
        fold, superfamily = (ancestor(labels[template], level) for level in ("fold", "superfamily"))
        rows.append(
            Prediction(
                query=record.id,
                start=1,
                end=len(record.sequence),
                fold=fold,
                fold_name=named[fold] or (f"{named.closest(fold)}, fold {fold}" if named.closest(fold) else ""),
                probability=probability,
                superfamily=superfamily,
                superfamily_name=named[superfamily],
                score=score,
                status="confident" if (probability or 0) >= CONFIDENT else "uncertain",
            )
        )
    return rows
