"""The public files that the project uses, from their publishers."""

import http.client
import os
import urllib.request
from pathlib import Path

from fold_jax.errors import FoldJaxError
from fold_jax.io.cache import cache_folder
from fold_jax.io.files import atomic

_SCOPE = "https://scop.berkeley.edu/downloads"
_DEEPFR = "https://raw.githubusercontent.com/zhujianwei31415/DeepFR/232d117a56d8431c9311b50dc6084aadabc97c65"
_RESCNNT = (
    "https://raw.githubusercontent.com/Bioinformatics-Laboratory/ResCNNT-fold/cba30f349dae09c7ee25b5ec099d9b3c03cf68e2"
)
ADDRESSES = {
    "scope": f"{_SCOPE}/scopeseq-2.08/astral-scopedom-seqres-gd-sel-gs-bib-40-2.08.fa",
    "names": f"{_SCOPE}/parse/dir.des.scope.2.08-stable.txt",
    "lindahl": f"{_DEEPFR}/data/test.fasta",
    "half_a": f"{_RESCNNT}/data/LE/321a.txt",
    "half_b": f"{_RESCNNT}/data/LE/321b.txt",
}


def cached_path(name: str) -> Path:
    """Where the file is once it has been downloaded."""
    return cache_folder() / "downloads" / ADDRESSES[name].rpartition("/")[2]


def download(name: str) -> Path:
    """Fetches one of `ADDRESSES`, once. `$FOLD_JAX_MIRROR` names a server that has the files by their names."""
    path = cached_path(name)
    if not path.exists():
        mirror = os.environ.get("FOLD_JAX_MIRROR")
        address = f"{mirror.rstrip('/')}/{path.name}" if mirror else ADDRESSES[name]
        try:
            with urllib.request.urlopen(address, timeout=30) as response:
                content = response.read()  # whole, because only that notices a body that was cut short
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise FoldJaxError(f"{address}: cannot download: {error}; save it as {path} by other means") from error
        if content.lstrip().startswith(b"<"):
            raise FoldJaxError(f"{address}: the server sent a web page; save the file as {path} by other means")
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as partial:
            partial.write_bytes(content)
    return path
