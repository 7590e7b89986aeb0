"""Runs the outside programs that BUILD.md lists."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike

CORES = os.cpu_count() or 1
_PACKAGES = {"mmseqs": "mmseqs2", "cd-hit-2d": "cd-hit"} | dict.fromkeys(
    ["makeblastdb", "blastdbcmd", "blastp", "psiblast"], "ncbi-blast+"
)


def require_installed(*programs: str) -> None:
    """Refuses at once if one is missing."""
    if missing := [program for program in programs if not shutil.which(program)]:
        packages = " ".join(dict.fromkeys(_PACKAGES[program] for program in missing))
        raise FoldJaxError(f"not installed: {', '.join(missing)}; on Debian: apt-get install {packages}")


def run_program(command: Sequence[str], folder: PathLike | None = None) -> str:
    """Gives its standard output. A failure is one line, with the last thing that the program said."""
    environment = {"BLAST_USAGE_REPORT": "false", **os.environ}  # or NCBI's builds report each run over the network
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        last = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        raise FoldJaxError(f"{command[0]} failed with status {done.returncode}: {last}")
    return done.stdout
