"""Finds ESM-2's published weights, on Hugging Face or in a folder, and reads what is needed of them."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from safetensors import SafetensorError, safe_open

from fold_jax.errors import FoldJaxError

REVISIONS = {
    "facebook/esm2_t6_8M_UR50D": "c731040fcd8d73dceaa04b0a8e6329b345b0f5df",
    "facebook/esm2_t12_35M_UR50D": "6fbf070e65b0b7291e7bbcd451118c216cff79d8",
    "facebook/esm2_t30_150M_UR50D": "a695f6045e2e32885fa60af20c13cb35398ce30c",
    "facebook/esm2_t33_650M_UR50D": "08e4846e537177426273712802403f7ba8261b6c",
}
_LINEARS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "expand": "intermediate.dense",
    "contract": "output.dense",
}
_NORMS = {"attention_norm": "attention.LayerNorm", "feed_forward_norm": "LayerNorm"}


def _locate(source: str, filename: str) -> Path:
    if source not in REVISIONS:
        if not Path(source).is_dir():
            raise FoldJaxError(f"{source}: neither a folder of ESM-2 weights nor one of {', '.join(REVISIONS)}")
        return Path(source, filename)

    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(source, filename, revision=REVISIONS[source]), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(source, filename, revision=REVISIONS[source]))
    except Exception as error:  # the hub client lets its HTTP library's own errors through
        raise FoldJaxError(
            f"{source}: cannot download {filename} from Hugging Face ({type(error).__name__}); "
            "check the connection, or name a folder that holds the model with --esm"
        ) from error


class EsmWeights:
    """An open ESM-2 checkpoint in the layout that its publisher uses on Hugging Face."""

    def __init__(self, source: str) -> None:
        self._source = source
        try:
            config = json.loads(_locate(source, "config.json").read_text(encoding="utf-8"))
            if config["position_embedding_type"] != "rotary" or not config["token_dropout"]:
                raise ValueError("its config.json describes another architecture")
            self.depth: int = config["num_hidden_layers"]
            self.heads: int = config["num_attention_heads"]
            self.width: int = config["hidden_size"]
            self._file = safe_open(_locate(source, "model.safetensors"), "numpy")
            self._prefix = "esm." if "esm.embeddings.word_embeddings.weight" in self._file.keys() else ""  # noqa: SIM118
            self.fingerprint = self._fingerprint()
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise FoldJaxError(f"{source}: not a readable ESM-2 model: {error}") from error

    def _fingerprint(self) -> str:
        """Tells checkpoints apart by a row of every kernel; hashing them whole would take seconds."""
        digest = hashlib.sha256()
        for layer in range(self.depth):
            for name in _LINEARS.values():
                kernel = self._file.get_slice(f"{self._prefix}encoder.layer.{layer}.{name}.weight")
                digest.update(kernel[:1].astype("<f4").tobytes())
        return digest.hexdigest()[:16]

    def _tensor(self, name: str, dtype: str = "float32") -> jax.Array:
        """Straight to the device, so that the host's copies take turns in the same memory."""
        try:
            array = self._file.get_tensor(name if name.startswith("lm_head") else self._prefix + name)
        except SafetensorError as error:
            raise FoldJaxError(f"{self._source}: not a whole ESM-2 model: {error}") from error
        return jax.device_put(array.astype(jnp.dtype(dtype), copy=False)).block_until_ready()

    def _layer(self, name: str, weight: str, dtype: str = "float32") -> dict[str, jax.Array]:
        return {weight: self._tensor(f"{name}.weight", dtype), "bias": self._tensor(f"{name}.bias")}

    def _block(self, prefix: str, dtype: str) -> dict[str, Any]:
        linears = {ours: self._layer(f"{prefix}.{theirs}", "kernel", dtype) for ours, theirs in _LINEARS.items()}
        return linears | {ours: self._layer(f"{prefix}.{theirs}", "scale") for ours, theirs in _NORMS.items()}

    def language_head(self) -> dict[str, Any]:
        """What lies between the last block and the token table."""
        return {
            "final_norm": self._layer("encoder.emb_layer_norm_after", "scale"),
            "dense": self._layer("lm_head.dense", "kernel"),
            "norm": self._layer("lm_head.layer_norm", "scale"),
            "bias": self._tensor("lm_head.bias"),
        }

    def contact_head(self) -> tuple[jax.Array, jax.Array]:
        """The regression's [layer, head] weights, and its bias."""
        head = self._layer("contact_head.regression", "kernel")
        return head["kernel"].reshape(self.depth, self.heads), head["bias"]

    def load(self, depth: int, dtype: str) -> dict[str, Any]:
        """The token table and the first `depth` blocks, with their kernels in `dtype`."""
        with ThreadPoolExecutor(2) as pool:  # one reads while the other's tensor is copied to the device
            blocks = list(pool.map(lambda layer: self._block(f"encoder.layer.{layer}", dtype), range(depth)))
        return {"tokens": self._tensor("embeddings.word_embeddings.weight"), "blocks": blocks}
