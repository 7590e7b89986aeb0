"""The peer of `fold-jax embed`: FASTA to HDF5 by transformers' ESM-2, mean-pooled, with no network after it.

cd experiments && python -m peers.embed IN.fa OUT.h5 ESM LAYERS PRECISION TOKENS
"""

import sys
from typing import Any

import h5py
import numpy as np
import torch

from fold_jax.cli.process import tune_process
from fold_jax.io.fasta import read_fasta

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NUMBERS = {letter: number for number, letter in enumerate("LAGVSERTIDPKQNFYMHWCXBUZO", 4)}


def prepare(model: Any, precision: str) -> Any:
    return model.eval().to(DEVICE, getattr(torch, precision))


@torch.inference_mode()
def embed_sorted(model: Any, sequences: list[str], tokens: int) -> dict[int, np.ndarray]:
    """Length-sorted batches of about `tokens` tokens, each padded to its own longest."""
    order = sorted(range(len(sequences)), key=lambda i: -len(sequences[i]))
    vectors = {}
    while order:
        rows = max(1, tokens // (len(sequences[order[0]]) + 2))
        batch, order = order[:rows], order[rows:]
        encoded = [torch.tensor([0, *(NUMBERS.get(letter, 3) for letter in sequences[i]), 2]) for i in batch]
        ids = torch.nn.utils.rnn.pad_sequence(encoded, batch_first=True, padding_value=1).to(DEVICE)
        mask = ids != 1
        states = model(input_ids=ids, attention_mask=mask).last_hidden_state
        means = (states * mask[..., None]).sum(1).float() / mask.sum(1, keepdim=True)
        vectors |= dict(zip(batch, means.cpu().numpy(), strict=True))
    return vectors


def main(fasta: str, out: str, esm: str, layers: str, precision: str, tokens: str) -> None:
    tune_process()
    from transformers import EsmModel

    records = read_fasta(fasta)
    # The contact head, which is not run, has a weight for each of the layers that are left out.
    model = EsmModel.from_pretrained(
        esm, num_hidden_layers=int(layers), add_pooling_layer=False, ignore_mismatched_sizes=True
    )
    model = prepare(model, precision)
    vectors = embed_sorted(model, [record.sequence for record in records], int(tokens))
    with h5py.File(out, "w") as file:
        for number, record in enumerate(records):
            file[record.id] = vectors[number]


if __name__ == "__main__":
    main(*sys.argv[1:])
