"""The peak memory of training the full-size DCNN-BLSTM from a store of 15,000 contact images of 256 x 256.

python experiments/stream_contacts.py [--steps 5]

The images are made up, and take 2 GB in a temporary folder. An epoch's batches are all put together, and the last
few are trained on, when the whole store is mapped. The peak counts its pages, which the system may drop at any time.
"""

import tempfile
from collections.abc import Sequence

import jax
import script
from absl import flags

from fold_jax import batching, hardware
from fold_jax.benchmarks import meters, workloads
from fold_jax.cli.process import tune_process
from fold_jax.features.store import FeatureStore
from fold_jax.training.classifier import Classifier
from fold_jax.training.config import load_config
from fold_jax.training.parallel import Rates, initial_state, train_step
from fold_jax.training.sampling import Examples, Sampler

STEPS = flags.DEFINE_integer("steps", 5, "batches to train on", 1)
DOMAINS, CONFIG = 15_000, load_config("deepsvm_contacts")


class RandomMaps:
    """A source of the `contacts` track."""

    key, parts = "random", CONFIG.features.parts()
    _maps = workloads.random_maps(64, CONFIG.features.image)

    def __call__(self, sequences: Sequence[str]) -> list[batching.Features]:
        return [(self._maps[number % 64],) for number in range(len(sequences))]


def main(_: list[str]) -> None:
    tune_process()  # as `fold-jax` does for itself
    classifier = Classifier(CONFIG.encoder, workloads.FOLDS, CONFIG.loss, hardware.choose_precision(training=True))
    state = initial_state(classifier, CONFIG.features.image, CONFIG.seed)
    rates, folds = Rates(1e-3, CONFIG.weight_decay, 0, 0, 0), workloads.random_examples(DOMAINS).folds
    with tempfile.TemporaryDirectory() as folder:
        features = FeatureStore(RandomMaps(), folder).read(workloads.random_sequences(DOMAINS))
        sampler = Sampler(Examples(features, folds, folds), CONFIG.sampling, [0], jax.local_device_count())
        for step, batch in enumerate(sampler.batches(0, sampler.steps_per_epoch)):
            if step >= sampler.steps_per_epoch - STEPS.value:
                state, _ = jax.block_until_ready(train_step(classifier, state, batch, rates))
        figures = {"domains": len(features), "store_gb": sum(image.nbytes for (image,) in features) / 1e9}
    figures |= {"batches": sampler.steps_per_epoch, "steps": STEPS.value, "peak_memory_gb": meters.peak_bytes() / 1e9}
    script.update_results("stream_contacts", figures)


if __name__ == "__main__":
    script.run(main)
