"""What the `_cpu` configs change in FoldHSphere's networks."""

from ml_collections import ConfigDict


def shrink(config: ConfigDict) -> ConfigDict:
    """ESM-2 35M's tracks, a quarter of the filters, a sixteenth of the GRU, and a short schedule."""
    config.features.esm = "facebook/esm2_t12_35M_UR50D"
    config.encoder.update(filters=tuple(count // 4 for count in config.encoder.filters), units=64, dim=128)
    config.update(optimizer="adamw", weight_decay=0.05)  # under the paper's L2, so short a softmax run learns less
    config.sampling.length_noise = 0.1
    for stage in config.softmax, config.lmcl:
        stage.update(epochs=32, learning_rate=1e-2, schedule="cosine")
    config.lmcl.margin = 0.5
    return config
