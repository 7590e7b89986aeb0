"""The paper's best network, loss and schedule, on ESM-2 features. It wants an accelerator.

fold-jax train --config foldhsphere --workdir runs/foldhsphere
"""

from ml_collections import ConfigDict

from fold_jax.training.config import default_config


def get_config() -> ConfigDict:
    return default_config()
