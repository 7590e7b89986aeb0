"""FoldHSphere's best network on the 45 features, with the paper's sizes and schedule. It wants an accelerator.

fold-jax train --config rescnn_bgru --workdir runs/thomson
fold-jax train --config rescnn_bgru --workdir runs/lmcl --config.loss=lmcl
fold-jax train --config rescnn_bgru --workdir runs/softmax --config.loss=softmax --config.encoder.activation=sigmoid
"""

from ml_collections import ConfigDict

from fold_jax.features.tracks import THE_45
from fold_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.features.tracks = THE_45
    config.sampling.length_noise = 100.0  # batches drawn at random
    config.prototypes.initial = "sigmoid_softmax"
    return config
