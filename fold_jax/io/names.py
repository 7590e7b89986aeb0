"""The names of SCOPe's classes, folds, superfamilies and families (Chandonia, Fox and Brenner)."""

import contextlib
import os
import re
import threading

from fold_jax.errors import FoldJaxError
from fold_jax.io.downloads import cached_path, download
from fold_jax.io.files import PathLike, read_lines

BUILT_IN = {
    "a": "All alpha proteins",
    "a.1": "Globin-like",
    "a.2": "Long alpha-hairpin",
    "a.3": "Cytochrome c",
    "a.4": "DNA/RNA-binding 3-helical bundle",
    "a.24": "Four-helical up-and-down bundle",
    "a.25": "Ferritin-like",
    "a.35": "lambda repressor-like DNA-binding domains",
    "a.39": "EF Hand-like",
    "a.60": "SAM domain-like",
    "a.104": "Cytochrome P450",
    "a.118": "alpha-alpha superhelix",
    "b": "All beta proteins",
    "b.1": "Immunoglobulin-like beta-sandwich",
    "b.18": "Galactose-binding domain-like",
    "b.29": "Concanavalin A-like lectins/glucanases",
    "b.34": "SH3-like barrel",
    "b.36": "PDZ domain-like",
    "b.40": "OB-fold",
    "b.42": "beta-Trefoil",
    "b.47": "Trypsin-like serine proteases",
    "b.55": "PH domain-like barrel",
    "b.69": "7-bladed beta-propeller",
    "b.82": "Double-stranded beta-helix",
    "c": "Alpha and beta proteins (a/b)",
    "c.1": "TIM beta/alpha-barrel",
    "c.2": "NAD(P)-binding Rossmann-fold domains",
    "c.3": "FAD/NAD(P)-binding domain",
    "c.14": "ClpP/crotonase",
    "c.23": "Flavodoxin-like",
    "c.26": "Adenine nucleotide alpha hydrolase-like",
    "c.37": "P-loop containing nucleoside triphosphate hydrolases",
    "c.47": "Thioredoxin fold",
    "c.55": "Ribonuclease H-like motif",
    "c.56": "Phosphorylase/hydrolase-like",
    "c.66": "S-adenosyl-L-methionine-dependent methyltransferases",
    "c.67": "PLP-dependent transferase-like",
    "c.69": "alpha/beta-Hydrolases",
    "c.93": "Periplasmic binding protein-like I",
    "c.94": "Periplasmic binding protein-like II",
    "c.108": "HAD-like",
    "d": "Alpha and beta proteins (a+b)",
    "d.2": "Lysozyme-like",
    "d.15": "beta-Grasp (ubiquitin-like)",
    "d.17": "Cystatin-like",
    "d.22": "GFP-like",
    "d.58": "Ferredoxin-like",
    "d.108": "Acyl-CoA N-acyltransferases (Nat)",
    "d.110": "Profilin-like",
    "d.122": "ATPase domain of HSP90 chaperone/DNA topoisomerase II/histidine kinase",
    "d.144": "Protein kinase-like (PK-like)",
    "e": "Multi-domain proteins (alpha and beta)",
    "f": "Membrane and cell surface proteins and peptides",
    "f.37": "ABC transporter transmembrane region",
    "f.38": "MFS general substrate transporter",
    "f.58": "MetI-like",
    "g": "Small proteins",
    "g.3": "Knottins (small inhibitors, toxins, lectins)",
    "g.37": "beta-beta-alpha zinc fingers",
}
# A row of SCOPe's dir.des, or a code and a name with any usual separator between them.
_DIR_DES = re.compile(r"\d+\t(cl|cf|sf|fa|dm|sp|px)\t(\S+)\t\S+\t(.+)")
_PAIR = re.compile(r'"?([a-zA-Z]|\w+(?:\.\d+)+)"?\s*[\t,; ]\s*(.+)')
_PLACEHOLDER = "automated matches"


def read_names(path: PathLike) -> dict[str, str]:
    """Names by code, from SCOPe's `dir.des` file or a table of code and name."""
    names = {}
    for _, line in read_lines(path):
        if row := _DIR_DES.fullmatch(line):
            if row[1] in ("cl", "cf", "sf", "fa"):
                names[row[2]] = row[3]
        elif row := _PAIR.fullmatch(line):
            name = row[2].strip("\t,; ")
            names[row[1].lower()] = name[1:-1].replace('""', '"') if name[:1] == name[-1:] == '"' else name
    if not names:
        raise FoldJaxError(f"{path}: holds no names; expected SCOPe's dir.des file, or rows of a code and a name")
    return {code: name for code, name in names.items() if name != _PLACEHOLDER}


def _fetch_quietly() -> None:
    with contextlib.suppress(FoldJaxError, OSError):
        download("names")


class Names:
    """Names from `path`, or else the built-in ones and SCOPe's own file.

    That file is fetched in the background, once, and used if it has arrived when a name is first needed.
    """

    def __init__(self, path: PathLike | None = None) -> None:
        self._names = BUILT_IN | read_names(path) if path else None
        if not path and not cached_path("names").exists() and not os.environ.get("HF_HUB_OFFLINE"):
            threading.Thread(target=_fetch_quietly, daemon=True).start()

    def __getitem__(self, code: str) -> str:
        """The code's name, or an empty string."""
        if self._names is None:
            self._names = BUILT_IN
            with contextlib.suppress(FoldJaxError):
                self._names = BUILT_IN | read_names(cached_path("names"))
        return self._names.get(code, "")

    def closest(self, code: str) -> str:
        """The code's name, or that of its nearest ancestor that has one."""
        while code and not self[code]:
            code = code.rpartition(".")[0]
        return self[code]
