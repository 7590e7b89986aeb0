"""Where a script finds its data and its features."""

from collections.abc import Callable

from absl import flags

DATA = flags.DEFINE_string("data", "data", "a folder that `fold-jax data` wrote")
STORE = flags.DEFINE_string("store", None, "the feature store's folder")


def define_overrides() -> Callable[[], dict[str, str]]:
    """Adds `--set`, and gives the function that reads it, with `--data`, as a config's overrides."""
    given = flags.DEFINE_multi_string("set", [], "a field of every config, as in --set features.source=files")
    return lambda: dict(setting.split("=", 1) for setting in given.value) | {"data": DATA.value}
