"""Fits the shipped probes of secondary structure and exposure, and scores them on chains that they have not seen.

python experiments/fit_probes.py --flip flip_ss3.zip --cb513 cb513.tsv.gz --esm facebook/esm2_t12_35M_UR50D

Structure is learnt from FLIP's training chains and scored on CB513. Only CB513 has exposure, so two thirds of
its chains teach that, and every third chain scores both.
"""

import io
import zipfile
from pathlib import Path

import numpy as np
import script
from absl import flags
from Bio.SeqIO.FastaIO import SimpleFastaParser
from safetensors.numpy import save
from sklearn.linear_model import LogisticRegression

from fold_jax import hardware
from fold_jax.features.esm_heads import PROBES, probe_layers
from fold_jax.features.esm_weights import EsmWeights
from fold_jax.features.extractor import Extractor
from fold_jax.features.tracks import FeatureConfig
from fold_jax.io.files import atomic, read_lines

FLIP = flags.DEFINE_string("flip", None, "FLIP's secondary-structure archive", required=True)
CB513 = flags.DEFINE_string("cb513", None, "a table of id, sequence, dssp and exposure", required=True)
ESM = flags.DEFINE_string("esm", FeatureConfig.esm, "a name on Hugging Face, or a folder")
CHAINS = flags.DEFINE_integer("chains", 250, "how many of FLIP's training chains to learn from")
THREE_STATES = str.maketrans("HGIEBTS_?", "HHHEECCC?")


def flip_chains() -> list[tuple[str, str]]:
    """Sequences and their states, with `?` where the structure is not resolved."""
    with zipfile.ZipFile(FLIP.value) as archive:
        sequences, masks, states = (
            list(SimpleFastaParser(io.StringIO(archive.read(f"splits/{name}.fasta").decode())))
            for name in ("sequences", "mask", "sampled")
        )
    sequence_of, mask_of = dict(sequences), dict(masks)
    chains = []
    for header, text in states:
        name = header.split()[0]
        if "SET=train" in header and len(text) <= 300:
            known = "".join(state if seen == "1" else "?" for state, seen in zip(text, mask_of[name], strict=True))
            chains.append((sequence_of[name], known))
    return chains[:: len(chains) // CHAINS.value][: CHAINS.value]


def residues(extractor: Extractor, chains: list[tuple[str, ...]], *alphabets: str) -> list[tuple]:
    """For each kind of state, the vectors and state numbers of the residues that have one."""
    vectors = np.vstack([np.hstack(parts) for parts in extractor([chain[0] for chain in chains])]).astype(np.float32)
    kinds = []
    for column, alphabet in enumerate(alphabets, 1):
        states = np.array([alphabet.find(state) for chain in chains for state in chain[column]])
        kinds.append((vectors[states >= 0], states[states >= 0]))
    return kinds


def fit(vectors: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A kernel and a bias with a column for each state."""
    center, spread = vectors.mean(0), vectors.std(0)
    fitted = LogisticRegression(C=0.002, max_iter=200).fit((vectors - center) / spread, states)
    padding = states.max() + 1 - len(fitted.coef_), 0  # two states get one column, for the second
    kernel = np.pad(fitted.coef_ / spread, (padding, (0, 0))).T
    return kernel, np.pad(fitted.intercept_, padding) - center @ kernel


def main(_: list[str]) -> None:
    hardware.use_compilation_cache()
    weights = EsmWeights(ESM.value)
    extractor = Extractor(FeatureConfig(ESM.value, probe_layers(weights.depth)), weights=weights)
    rows = [line.split("\t") for _, line in read_lines(CB513.value)][1:]
    cb513 = [(row[1], row[2].translate(THREE_STATES), row[3]) for row in rows if len(set(map(len, row[1:]))) == 1]
    taught = [chain for number, chain in enumerate(cb513) if number % 3]
    probes = [fit(*residues(extractor, flip_chains(), "HEC")[0]), fit(*residues(extractor, taught, "HEC", "be")[1])]
    figures = {"chains": {"flip": CHAINS.value, "cb513": len(rows), "usable": len(cb513), "scored": len(cb513[::3])}}
    tests = residues(extractor, cb513[::3], "HEC", "be")
    for name, (kernel, bias), (vectors, states) in zip(("structure", "exposure"), probes, tests, strict=True):
        figures[name] = 100 * ((vectors @ kernel + bias).argmax(1) == states).mean()
    kernel, bias = (np.ascontiguousarray(np.hstack(parts), np.float32) for parts in zip(*probes, strict=True))
    PROBES.mkdir(exist_ok=True)
    with atomic(PROBES / f"{weights.fingerprint}.safetensors") as partial:
        partial.write_bytes(save({"kernel": kernel, "bias": bias}, {"esm": Path(ESM.value).name}))
    script.update_results("probes", {Path(ESM.value).name: figures})


if __name__ == "__main__":
    script.run(main)
