"""Where downloads, compiled programs and features are kept between runs."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`$FOLD_JAX_CACHE`, or else the platform's cache folder for this user."""
    return Path(os.environ.get("FOLD_JAX_CACHE") or platformdirs.user_cache_dir("fold_jax"))
