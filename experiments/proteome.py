"""Time and memory of `predict --report` on a proteome, and of it and `embed` on every tenth record.

python experiments/proteome.py --fasta PRJEB85.faa.gz --out runs/proteome
"""

import collections
import csv
import sys
from pathlib import Path

import script
from absl import flags

from fold_jax.io.fasta import read_fasta, write_fasta

FASTA = flags.DEFINE_string("fasta", None, "the proteome", required=True)
MODEL = flags.DEFINE_string("model", "base", "a shipped model")
WHOLE = flags.DEFINE_bool("whole", True, "whether to time the whole proteome too")
OUT = flags.DEFINE_string("out", "runs/proteome", "the folder for the tables and reports")


def main(_: list[str]) -> None:
    (out := Path(OUT.value)).mkdir(parents=True, exist_ok=True)
    records, tables, results = read_fasta(FASTA.value), {}, f"proteome_{MODEL.value}"

    def timed(*arguments: object) -> dict[str, float]:
        return script.measure(sys.executable, "-m", "fold_jax", *arguments, "--model", MODEL.value)

    write_fasta(out / "tenth.fa", records[::10])
    inputs = {"tenth": (out / "tenth.fa", records[::10])} | ({"whole": (FASTA.value, records)} if WHOLE.value else {})
    for name, (fasta, some) in inputs.items():
        figures = timed("predict", fasta, "--out", out / f"{name}.tsv", "--report", out / f"{name}.html")
        with (out / f"{name}.tsv").open(encoding="utf-8") as file:
            rows = tables[name] = list(csv.DictReader(file, delimiter="\t"))
        figures |= {
            "records": len(some),
            "residues": sum(len(record.sequence) for record in some),
            "records_with_a_row": len({row["query"] for row in rows}),
            "rows": collections.Counter(row["status"] for row in rows),
        }
        script.update_results(results, {f"predict_{name}": figures})
    script.update_results(results, {"embed_tenth": timed("embed", out / "tenth.fa", "--out", out / "tenth.h5")})
    if WHOLE.value:
        differing = sum(row not in tables["whole"] for row in tables["tenth"])
        script.update_results(results, {"rows_of_the_tenth_that_differ_in_the_whole": differing})


if __name__ == "__main__":
    script.run(main)
