"""Where a script finds its data and its features."""

from collections.abc import Callable

from absl import flags

from fold_jax import Model
from fold_jax.features.store import FeatureStore
from fold_jax.io.files import PathLike, atomic
from fold_jax.io.hdf5 import write_embeddings
from fold_jax.io.labels import Domain

DATA = flags.DEFINE_string("data", "data", "a folder that `fold-jax data` wrote")
STORE = flags.DEFINE_string("store", None, "the feature store's folder")


def define_overrides() -> Callable[[], dict[str, str]]:
    """Adds `--set`, and gives the function that reads it, with `--data`, as a config's overrides."""
    given = flags.DEFINE_multi_string("set", [], "a field of every config, as in --set features.source=files")
    return lambda: dict(setting.split("=", 1) for setting in given.value) | {"data": DATA.value}


def embed_from_store(model: Model, domains: list[Domain], out: PathLike) -> None:
    """As `fold-jax embed`, but the features are kept for the next model."""
    records = list(model.register(domain.record for domain in domains))
    vectors = model.embedder(FeatureStore(model.source, STORE.value).read([record.sequence for record in records]))
    with atomic(out) as partial:
        write_embeddings(partial, [record.id for record in records], vectors, model.made_by)
