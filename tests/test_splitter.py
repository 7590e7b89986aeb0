import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from support import AMINO_ACIDS, cosine, random_sequence

import fold_jax
from fold_jax.evaluation.chains import Chain, overlaps, rebuild_chains, twins_of
from fold_jax.io.fasta import Record
from fold_jax.io.labels import Domain
from fold_jax.retrieval.segments import LONGEST, bin_templates, describe
from fold_jax.retrieval.splitter import best_segments, cover
from fold_jax.retrieval.splitter_fit import log_partition


def placements(start, count, longest):
    """Every way to place segments from `start` on."""
    if start == count:
        yield []
        return
    yield from placements(start + 1, count, longest)
    for stop in range(start + 1, min(count, start + longest) + 1):
        yield from ([(start, stop), *rest] for rest in placements(stop, count, longest))


@settings(max_examples=15)
@given(st.sampled_from([(1, 1), (6, 3), (6, 6)]), st.integers(0, 999))
def test_dynamic_programming_equals_trying_everything(shape, seed):
    starts, sizes = np.indices(shape)
    scores = np.where(starts + sizes < shape[0], np.random.default_rng(seed).normal(size=shape), -1e9)
    ways = list(placements(0, *shape))
    totals = [sum(scores[start, stop - start - 1] for start, stop in way) for way in ways]
    assert best_segments(scores) == ways[np.argmax(totals)]
    assert log_partition(scores) == pytest.approx(logsumexp(totals), abs=1e-4)


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(3, 9)), max_size=4), st.integers(0, 14))
def test_rows_keep_every_domain_and_leave_only_middling_gaps(pieces, tail):
    edges = np.cumsum([0, *itertools.chain(*pieces), tail or not pieces]).tolist()
    segments = list(zip(edges[1:-1:2], edges[2::2], strict=True))
    rows = cover(segments, edges[-1])
    assert all(any(start <= first and last <= stop for start, stop in rows) for first, last in segments)
    gaps = np.diff([0, *itertools.chain(*rows), edges[-1]])[::2]
    assert rows and all(gap == 0 or 4 <= gap < 10 for gap in gaps)


@pytest.mark.parametrize("count", [1, 13, 2 * LONGEST + 5])
def test_running_sums_give_each_segments_own_cosine(count):
    random = np.random.default_rng(0)
    projected, vectors = random.normal(size=(count, 6)).astype(np.float32), random.integers(-99, 99, (70, 6), np.int8)
    templates = bin_templates(vectors, random.integers(30, 500, 70))
    descriptors, possible = describe(projected, np.zeros((count, 3)), templates, np.arange(20))
    for start, size in random.permutation(np.argwhere(possible))[:200]:
        mean = projected[start : start + size + 1].mean(0)
        expected = max(0, cosine(vectors[20:], mean).max()), np.linalg.norm(mean)
        np.testing.assert_allclose(descriptors[start, size, [6, 9]], expected, atol=1e-3)
    assert possible[0, min(count, LONGEST) - 1] and np.isfinite(descriptors).all()


def test_chains_are_rebuilt_from_neighbours_only():
    headers = {
        "d1abca2": "(A:101-180)",
        "d1abca1": "(A:-2-99B)",
        "d1abca3": "(A:300-350)",
        "d1abcb1": "(B:181-250)",
        "d1abca4": "(A:351-370,A:400-450)",
    }
    (chain,) = rebuild_chains(Record(name, name, f"a.1.1.1 {span} x") for name, span in headers.items())
    assert (chain.sequence, chain.spans.tolist()) == ("d1abca1d1abca2", [[0, 7], [7, 14]])
    np.testing.assert_allclose(overlaps(chain.spans, [(0, 10)]), [[0.7], [3 / 14]])


def test_a_trimmed_or_mutated_domain_is_a_twin_and_a_homologue_is_not():
    own = random_sequence(np.random.default_rng(0), 120)
    homologue = "".join("X" if i % 4 == 0 else letter for i, letter in enumerate(own))
    targets = [Domain("", text, "") for text in (homologue, own[9:], "GS" + own[:50] + "X" + own[51:])]
    assert twins_of([Chain((Domain("", own, ""),))], targets)[0].tolist() == [1, 2]


def test_train_leaves_a_model_that_splits_chains_of_any_length(overrides, tmp_path):
    random = np.random.default_rng(0)

    def domain(fold):
        return random_sequence(random, random.integers(60, 90), AMINO_ACIDS[5 * fold : 5 * fold + 5])

    labels = [(fold, f"a.{fold + 1}.{n % 2 + 1}.{n // 2 + 1}") for fold in range(4) for n in range(40)]
    (tmp_path / "set.fa").write_text("".join(f">{label} {label}\n{domain(fold)}\n" for fold, label in labels))
    settings = {"data": str(tmp_path / "set.fa"), "features.stride": 8, "splitter.steps": 150, "loss": "softmax"}
    model = fold_jax.Model(fold_jax.train("tiny", tmp_path / "run", overrides=overrides | settings))
    folds = [0, 2, 1, 3] * 10  # several of ESM-2's windows, and of the splitter's tiles
    parts = list(map(domain, folds))
    rows = fold_jax.predict(["".join(parts)], model=model)
    assert [row.fold for row in rows] == [f"a.{fold + 1}" for fold in folds]
    np.testing.assert_allclose([row.end for row in rows], np.cumsum(list(map(len, parts))), atol=20)
