"""Text in the formats of PSI-BLAST, HH-suite, PSIPRED and CCMpred."""

import math

from fold_jax.features.tracks import AMINO_ACIDS


def pssm_text(sequence, scores, percentages, width=3):
    def cells(values, width):
        return "".join(f"{value:>{width}}" for value in values)

    head = f"\nLast position-specific scoring matrix computed\n{'':9}{cells(AMINO_ACIDS, width)}{cells(AMINO_ACIDS, 4)}"
    rows = (
        f"{i + 1:5} {letter}  {cells(scores[i], width)} {cells(percentages[i], 4)}  0.50 inf\n"
        for i, letter in enumerate(sequence)
    )
    return f"{head}\n{''.join(rows)}\n                      K         Lambda\nStandard Ungapped    0.1337     0.3120\n"


def hhm_text(sequence, frequencies, depth=1):
    order = sorted(AMINO_ACIDS)
    text = f"HHsearch 1.5\nSEQ\n>x\n{sequence}\n#\nHMM    " + "\t".join(order) + "\n  M->M\tM->I\n  0\t*\n"
    for i, letter in enumerate(sequence):
        shares = (float(frequencies[i, AMINO_ACIDS.index(column)]) for column in order)
        costs = "\t".join(str(round(-1000 * math.log2(share))) if share else "*" for share in shares)
        text += f"{letter} {i + 1}  {costs}\t{i + 1}\n  0\t*\t*\t*\t*\t*\t*\t{1000 * depth}\t0\t0\n\n"
    return text + "//\n"


def a3m_text(rows):
    return "".join(f">s{number}\n{row}\n" for number, row in enumerate(rows))


def ss2_text(sequence, states):
    rows = (f"{i + 1:4} {letter} {states[i]}   0.333  0.333  0.333\n" for i, letter in enumerate(sequence))
    return "# PSIPRED VFORMAT (PSIPRED V4.0)\n\n" + "".join(rows)


def horiz_text(sequence, states):
    blocks = (
        f"\nConf: {'9' * len(states[i : i + 60])}\nPred: {states[i : i + 60]}\n  AA: {sequence[i : i + 60]}\n    10\n"
        for i in range(0, len(sequence), 60)
    )
    return "# PSIPRED HFORMAT (PSIPRED V4.0)\n" + "".join(blocks)


def matrix_text(matrix):
    return "".join("\t".join(map(str, row)) + "\n" for row in matrix.tolist())
