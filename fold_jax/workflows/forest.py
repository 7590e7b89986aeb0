"""`forest`: fits FoldHSpherePro's forest on training domains alone, and keeps it for `search` and `evaluate`."""

from typing import Unpack

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.fusion.columns import joined
from fold_jax.fusion.forest import Card, write_forest
from fold_jax.fusion.sampling import sample_pairs
from fold_jax.fusion.trees import fit_trees
from fold_jax.io.files import PathLike, atomic, protect_inputs
from fold_jax.io.labels import group_numbers, read_domains
from fold_jax.io.tables import positions_of
from fold_jax.workflows.pairs import PairFeatures, PairOptions, input_files

MOST_QUERIES = 20_000


def forest(
    queries: PathLike, out: PathLike, *, templates: PathLike | None = None, **options: Unpack[PairOptions]
) -> int:
    """Fits on pairs of `queries` with each other and with any further `templates`, and says on how many.

    The models should not have been trained on `queries`: they are too sure of their own training domains.
    `PairOptions` lists the options.
    """
    if not any(map(options.get, ("model", "models", "embeddings", "scores"))):
        raise FoldJaxError("a forest needs at least one of model, models, embeddings and scores")
    protect_inputs([out], [queries, templates, *input_files(options)])
    with atomic(out) as partial:
        asking = read_domains(queries)
        if len(asking) > MOST_QUERIES:
            raise FoldJaxError(f"{queries}: over the limit of {MOST_QUERIES:,} queries; give the rest as templates")
        held = positions_of([domain.id for domain in asking], queries)
        further = read_domains(templates) if templates else []
        domains = asking + [domain for domain in further if domain.id not in held or domain != asking[held[domain.id]]]
        positions_of([domain.id for domain in domains], templates or queries)
        given, folds = PairFeatures(options), group_numbers([domain.label for domain in domains], "fold")
        columns = joined(parts := given.parts(domains))
        guides = columns if given.table else parts[1]  # our own measures cost too much to rank every pair by
        pairs = sample_pairs(guides.of, np.broadcast_to(True, (len(asking), len(domains))), folds)
        trees = fit_trees(columns.of, pairs, folds)
        origins = dict.fromkeys(parts[0].names, given.origin) | {
            name: view.origin for name, view in given.views.items()
        }
        write_forest(partial, Card(origins, given.config, given.key), trees)
    return len(pairs)
