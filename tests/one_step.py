"""Takes one training step on the devices that this process has, and saves the result."""

import sys

import jax
import numpy as np
from flax import traverse_util

from fold_jax.models.encoder import EncoderConfig
from fold_jax.training.classifier import Classifier
from fold_jax.training.parallel import Rates, initial_state, train_step
from fold_jax.training.sampling import TrainingBatch

classifier = Classifier(EncoderConfig(filters=(4, 6), blocks=1, units=5, dim=7), 3, "lmcl", renormalize=True)
random = np.random.default_rng(0)
lengths = np.array([24, 17, 3, 1, 9, 0, 0, 0], np.int32)  # the last of four devices holds only padding
features = random.normal(size=(8, 24, 3)).astype(np.float32)
batch = TrainingBatch(features, lengths, random.integers(3, size=8), np.arange(8, dtype=np.uint32))
state, metrics = train_step(classifier, initial_state(classifier, 3, 0), batch, Rates(1e-3, 5e-4, 0, 30, 0.6))
flat = traverse_util.flatten_dict(jax.device_get({"state": state, "metrics": metrics}), sep="/")
np.savez(sys.argv[1], devices=jax.device_count(), **flat)
