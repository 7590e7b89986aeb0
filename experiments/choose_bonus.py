"""How readily should the splitter split? Fits it on two thirds of its lessons, and scores the rest at each bonus.

python experiments/choose_bonus.py --data data
"""

import numpy as np
import script
from inputs import DATA, STORE

import fold_jax
from fold_jax.evaluation.chains import OVERLAP, overlaps
from fold_jax.features.store import FeatureStore
from fold_jax.retrieval.splitter import Splitter
from fold_jax.retrieval.splitter_fit import fit_splitter
from fold_jax.training.config import load_config
from fold_jax.workflows.dataset import read_dataset
from fold_jax.workflows.export import known_chains, splitter_lessons


def main(_: list[str]) -> None:
    model, dataset, config = fold_jax.Model(), read_dataset(DATA.value), load_config("base")
    lessons = splitter_lessons(dataset, config.seed)
    known = known_chains(lessons, dataset, FeatureStore(model.source, STORE.value))
    shortcut, templates = model.variables["shortcut"], model.templates
    weights = fit_splitter(known[1::3] + known[2::3], shortcut, templates, config.splitter, config.seed)
    for bonus in 0, 1, 2, 3:
        split = Splitter(weights | {"bonus": bonus}, shortcut, templates)
        hits: dict[str, list] = {"placed_in_chains": [], "singles_in_one_row": [], "placed_between_flanks": []}
        for lesson, chain in zip(lessons[::3], known[::3], strict=True):
            spans = split(chain.features, chain.length, chain.hidden)
            placed = overlaps(chain.spans, spans).max(1) >= OVERLAP
            if len(placed) > 1 or lesson.before or lesson.after:
                hits["placed_in_chains" if len(placed) > 1 else "placed_between_flanks"].extend(placed)
            else:
                hits["singles_in_one_row"].append(len(spans) == 1)
        script.update_results("bonus", {str(bonus): {name: 100 * np.mean(found) for name, found in hits.items()}})


if __name__ == "__main__":
    script.run(main)
