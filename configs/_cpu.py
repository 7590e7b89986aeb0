"""What the `_cpu` configs change in FoldHSphere's networks."""

from ml_collections import ConfigDict


def shrink(config: ConfigDict) -> ConfigDict:
    """ESM-2 35M's tracks, a quarter of the filters, a sixteenth of the GRU, and a short schedule."""
    config.features.esm = "facebook/esm2_t12_35M_UR50D"
    config.encoder.update(filters=tuple(count // 4 for count in config.encoder.filters), units=64, dim=128)
    config.sampling.length_noise = 0.1
    for stage in config.softmax, config.lmcl:
        stage.update(epochs=36, learning_rate=5e-3, schedule="cosine")
    config.lmcl.margin = 0.25
    return config
