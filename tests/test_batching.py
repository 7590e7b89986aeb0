import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fold_jax import batching
from fold_jax.training.config import SamplingConfig
from fold_jax.training.sampling import Examples, Sampler

LENGTHS = st.lists(st.integers(1, 3000), max_size=60)


@given(LENGTHS, st.sampled_from([2, 8]))
def test_batches_hold_each_sequence_once(lengths, per_octave):
    batches = list(batching.batches_by_size(lengths, 1024, per_octave))
    assert sorted(i for batch in batches for i in batch.indices) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch.indices) <= batch.rows <= max(1, 1024 // batch.length)
        assert all(lengths[i] <= batch.length == batching.bucket_length(lengths[i], per_octave) for i in batch.indices)


@given(LENGTHS, st.sampled_from([None, 1, 2]))
def test_packs_hold_each_sequence_once_within_their_size(lengths, per_octave):
    packs = list(batching.packs(lengths, 1024, per_octave))
    assert sorted(i for pack in packs for i in pack.indices) == list(range(len(lengths)))
    for pack in packs:
        held = [lengths[i] for i in pack.indices]
        assert len(held) <= pack.rows and sum(held) <= pack.size and (pack.size <= 1024 or len(held) == 1)
        assert max(held) <= pack.length if per_octave else pack.size - sum(held) < 64


@given(LENGTHS)
def test_mixed_batches_hold_each_sequence_once_and_all_but_the_last_are_full(lengths):
    batches = list(batching.mixed_batches(lengths, 2048, 4))
    assert sorted(i for batch in batches for i in batch.indices) == list(range(len(lengths)))
    assert all(len(batch.indices) == batch.rows and (batch.rows < 4 or batch.rows % 4 == 0) for batch in batches[:-1])
    for batch in batches:
        assert len(batch.indices) <= batch.rows <= max(1, 2048 // batch.length)
        assert all(lengths[i] <= batch.length for i in batch.indices)


@given(LENGTHS)
def test_chunks_hold_each_sequence_once_in_bounded_size(lengths):
    chunks = list(batching.chunks_by_size(lengths, int, 5000))
    assert [length for chunk in chunks for length in chunk] == lengths
    assert all(chunk and sum(chunk[:-1]) < 5000 for chunk in chunks)


def examples(lengths):
    """Each residue's one feature is 1000 x its sequence's number + its position."""
    features = [(1000.0 * number + np.arange(length)[:, None],) for number, length in enumerate(lengths)]
    return Examples(features, np.arange(len(lengths)), np.arange(len(lengths)) // 3)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=40), st.integers(1, 9), st.sampled_from([0, 0.5]))
def test_an_epoch_holds_a_run_of_each_example_once(lengths, batch_size, crop):
    sampler = Sampler(examples(lengths), SamplingConfig(batch_size, crop=crop), [0])
    seen = []
    for batch in sampler.batches(0, sampler.steps_per_epoch):
        for row, length, fold in zip(batch.features[..., 0], batch.lengths, batch.folds, strict=True):
            assert not row[length:].any()
            if length:
                assert (row[:length] // 1000 == fold).all() and (np.diff(row[:length]) == 1).all()
                assert length >= (1 - crop) * lengths[fold]
                seen.append(fold)
    assert sorted(seen) == list(range(len(lengths)))


@given(st.integers(0, 20), st.integers(1, 9))
def test_hosts_share_the_batch_of_any_step(step, batch_size):
    made = examples(range(5, 90, 4)), SamplingConfig(batch_size, crop=0.3), [7]
    whole = list(Sampler(*made).batches(0, step + 1))[-1]
    shares = [next(Sampler(*made, devices=4, hosts=2, host=host).batches(step, step + 1)) for host in (0, 1)]
    for expected, *parts in zip(whole, *shares, strict=True):
        joined = np.concatenate(parts)
        np.testing.assert_array_equal(joined[:batch_size], expected)
        assert len(joined) % 4 == 0 and not joined[batch_size:].any()
