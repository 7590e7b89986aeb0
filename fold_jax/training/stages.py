"""FoldHSphere's three stages (its Figure 1): softmax, prototypes from its weights, LMCL on those prototypes."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np

from fold_jax import hardware
from fold_jax.training.classifier import Classifier
from fold_jax.training.config import Config
from fold_jax.training.loop import Validate, encoder_variables, run_stage, unvalidated
from fold_jax.training.parallel import State, initial_state
from fold_jax.training.prototypes import random_start, thomson_prototypes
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


def softmax_config(config: Config) -> Config:
    """The softmax run that `config`'s prototypes start from."""
    activation = "sigmoid" if config.prototypes.initial == "sigmoid_softmax" else config.encoder.activation
    encoder = dataclasses.replace(config.encoder, activation=activation)
    return dataclasses.replace(config, loss="softmax", encoder=encoder)


def needs_softmax(config: Config) -> bool:
    """Whether a softmax stage is among those that `config` runs."""
    for_prototypes = config.loss == "thomson_lmcl" and config.prototypes.initial != "random"
    return config.loss == "softmax" or config.lmcl.warm_start or for_prototypes


def class_weights(state: State) -> np.ndarray:
    """The [fold, dim] matrix W of a classifier's state, under any of the three losses."""
    if "prototypes" in state["statistics"]:
        return state["statistics"]["prototypes"]
    return (state["params"]["head"]["kernel"] if "head" in state["params"] else state["params"]["prototypes"]).T


def fit_classifier(
    config: Config, examples: Examples, workdir: Path, validate: Validate, shared: Path | None = None
) -> tuple[Classifier, State]:
    """Runs the stages that `config.loss` needs. An earlier softmax stage is kept in `shared`, if that is given."""
    statistics = _input_statistics(examples)
    dtype = hardware.choose_precision(config.precision, training=True)
    folds = int(examples.folds.max()) + 1
    classifier = Classifier(config.encoder, folds, config.loss, dtype, renormalize=config.sampling.narrow)
    state = initial_state(classifier, len(statistics["input_center"]), config.seed)
    state["statistics"]["encoder"].update(statistics)
    if config.loss != "softmax" and needs_softmax(config):
        earlier = softmax_config(config)
        # `validate` runs `config.encoder`, and would misjudge an encoder with another activation.
        judge = validate if earlier.encoder == config.encoder else unvalidated
        _, first = fit_classifier(earlier, examples, shared or workdir, judge)
        if config.lmcl.warm_start:
            for collection, values in encoder_variables(first).items():
                state[collection]["encoder"] = values
    if config.loss == "thomson_lmcl":
        random = config.prototypes.initial == "random"
        start = random_start(classifier.folds, config.encoder.dim, config.seed) if random else class_weights(first)
        state["statistics"]["prototypes"], _ = thomson_prototypes(start, config.prototypes, config.seed)
    return classifier, run_stage(classifier, state, examples, config, workdir, validate)


def fit(config: Config, examples: Examples, workdir: Path, validate: Validate) -> dict[str, Any]:
    """Runs the stages that `config.loss` needs, and gives the last encoder's variables."""
    variables = encoder_variables(fit_classifier(config, examples, workdir, validate)[1])
    if config.shortcut.dim and jax.process_index() == 0:  # the host that writes the model
        variables["shortcut"] = fit_shortcut(examples, config.shortcut)
    return variables
