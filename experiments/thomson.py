"""FoldHSphere's supplement S2: the three Thomson losses, from softmax weights and from random vectors.

python experiments/thomson.py --data data --workdir runs/table2
python experiments/thomson.py --data data --workdir runs/table2_cpu --cpu

It takes the flags of table2.py, and trains that table's softmax row if the workdir lacks it. Each matrix is left in
WORKDIR/NETWORK/START-LOSS.npy, for `fold-jax plot prototypes`.
"""

import dataclasses
from pathlib import Path

import numpy as np
import script
import table2
from absl import flags

from fold_jax import hardware
from fold_jax.evaluation.separation import separation, structural_classes
from fold_jax.io.labels import ancestor, read_domains
from fold_jax.training.prototypes import LOSSES, random_start, thomson_prototypes
from fold_jax.workflows.prototypes import stage_weights

flags.set_default(table2.NETWORKS, ["rescnn_bgru"])


def main(_: list[str]) -> None:
    hardware.use_compilation_cache()
    train, test = (read_domains(Path(table2.DATA.value, name)) for name in ("train.fa", "test.fa"))
    classes = structural_classes(sorted({ancestor(domain.label, "fold") for domain in train}))
    for network in table2.NETWORKS.value:
        table2.train_row(network, "softmax", test)
        config, folder = table2.network_config(network), Path(table2.WORKDIR.value, network)
        weights, results = stage_weights(folder)["softmax"], {}
        for name, start in {"softmax": weights, "random": random_start(*weights.shape, config.seed)}.items():
            results[f"{network} {name} start"] = separation(start, classes)
            for loss in LOSSES:
                points, _ = thomson_prototypes(start, dataclasses.replace(config.prototypes, loss=loss), config.seed)
                np.save(folder / f"{name}-{loss}.npy", points)
                results[f"{network} {name} {loss}"] = separation(points, classes)
        script.update_results("thomson" + "_cpu" * table2.CPU.value, results)


if __name__ == "__main__":
    script.run(main)
