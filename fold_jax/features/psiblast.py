"""Runs PSI-BLAST against the user's database, with the settings of the DeepSVM-fold paper."""

import concurrent.futures
import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.features.profiles import blosum_profile, pssm_profile
from fold_jax.features.tracks import FeatureConfig, one_hot
from fold_jax.io.programs import CORES, require_installed, run_program

_SETTINGS = ("-num_iterations", "3", "-evalue", "0.001", "-inclusion_ethresh", "0.001")
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 18


def _identify(info: str) -> str:
    """A digest of a database's counts and of 16 MB spread over each volume's residues: all of a small one.

    Its title and date are left out, so that the same FASTA file gives the same key anywhere.
    """
    head, _, volumes = info.rpartition("Volumes:")
    digest = hashlib.sha256("".join(re.findall(r"\t\S+ sequences; \S+ total", head)).encode())
    for volume in volumes.strip().splitlines():
        path = Path(f"{volume.strip()}.psq")
        size = path.stat().st_size
        with path.open("rb") as residues:
            for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
                residues.seek(start)
                digest.update(residues.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


class PsiBlast:
    """A source of the tracks `residues`, `pssm` and `psfm`."""

    def __init__(self, config: FeatureConfig) -> None:
        require_installed("psiblast", "blastdbcmd")
        self._tracks, self.parts = config.tracks, config.parts()
        self._database = ("-db", f'"{config.path}"')  # BLAST+ splits a name that is not quoted at its spaces
        try:
            info = run_program(["blastdbcmd", *self._database, "-dbtype", "prot", "-info"])
        except FoldJaxError as error:
            remedy = "`makeblastdb -dbtype prot -in FASTA -out NAME` makes one"
            raise FoldJaxError(f"{config.path}: not a protein database of BLAST+; {remedy} ({error})") from None
        self.key = f"psiblast-v1-{_identify(info)}"

    def _search(self, sequence: str, threads: int) -> batching.Features:
        with tempfile.TemporaryDirectory() as folder:
            query, pssm = Path(folder, "query.fa"), Path(folder, "query.pssm")
            query.write_text(f">query\n{sequence}\n", encoding="utf-8")
            files = "-query", str(query), "-out_ascii_pssm", str(pssm), "-outfmt", "6"
            try:
                run_program(["psiblast", *self._database, *_SETTINGS, *files, "-num_threads", str(threads)])
            except FoldJaxError as error:
                if "Karlin-Altschul" not in str(error):  # which means that it can score nothing against this query
                    raise
            profile = pssm_profile(pssm) if pssm.exists() else blosum_profile(sequence)
        tracks = {"residues": one_hot(sequence), "pssm": profile.pssm, "psfm": profile.psfm}
        return tuple(tracks[track].astype(np.float16) for track in self._tracks)

    def __call__(self, sequences: Sequence[str]) -> list[batching.Features]:
        """One process a sequence, since PSI-BLAST keeps only the last query's matrix."""
        threads = max(1, CORES // max(1, len(sequences)))
        with concurrent.futures.ThreadPoolExecutor(CORES) as pool:
            return list(pool.map(lambda sequence: self._search(sequence, threads), sequences))
