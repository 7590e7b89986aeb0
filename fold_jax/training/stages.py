"""FoldHSphere's three stages (its Figure 1): softmax, prototypes from its weights, LMCL on those prototypes."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from fold_jax import hardware
from fold_jax.training.classifier import Classifier, Loss
from fold_jax.training.config import Config
from fold_jax.training.loop import Validate, encoder_variables, run_stage
from fold_jax.training.parallel import State, initial_state
from fold_jax.training.prototypes import thomson_prototypes
from fold_jax.training.sampling import Examples
from fold_jax.training.shortcut import fit_shortcut

_SAMPLE = 256  # domains that the input's mean and spread are taken from


def _input_statistics(examples: Examples) -> dict[str, np.ndarray]:
    """Brings channels to one scale: a few of ESM-2's are forty times the size of the rest."""
    sample = examples.features[:: max(1, len(examples.features) // _SAMPLE)]
    columns = [np.concatenate(column) for column in zip(*sample, strict=True)]
    center = np.concatenate([column.mean(0, dtype=np.float32) for column in columns])
    spread = np.concatenate([column.std(0, dtype=np.float32) for column in columns])
    return {"input_center": center, "input_scale": 1 / np.maximum(spread, 0.01)}


def fit(config: Config, examples: Examples, workdir: Path, validate: Validate) -> dict[str, Any]:
    """Runs the stages that `config.loss` needs, and gives the last encoder's variables."""
    dtype = hardware.choose_precision(config.precision, training=True)
    statistics = _input_statistics(examples)

    def fresh(loss: Loss) -> tuple[Classifier, State]:
        classifier = Classifier(config.encoder, int(examples.folds.max()) + 1, loss, dtype)
        state = initial_state(classifier, len(statistics["input_center"]), config.seed)
        state["statistics"]["encoder"].update(statistics)
        return classifier, state

    classifier, state = fresh(config.loss)
    if config.loss == "thomson_lmcl" or (config.loss == "lmcl" and config.lmcl.warm_start):
        first = run_stage(*fresh("softmax"), examples, config, workdir, validate)
        if config.loss == "thomson_lmcl":
            weights = first["params"]["head"]["kernel"].T
            state["statistics"]["prototypes"], _ = thomson_prototypes(weights, config.prototypes, config.seed)
        if config.lmcl.warm_start:
            for collection, values in encoder_variables(first).items():
                state[collection]["encoder"] = values
    variables = encoder_variables(run_stage(classifier, state, examples, config, workdir, validate))
    if config.shortcut.dim and jax.process_index() == 0:  # the host that writes the model
        variables["shortcut"] = fit_shortcut(examples, config.shortcut)
    return variables
