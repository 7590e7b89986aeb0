"""Long runs: shards, interruptions, full disks and a device that runs out of memory."""

import errno
import os
import signal

import h5py
import jax
import numpy as np
import pytest
from support import finish, random_sequence, start_python

import fold_jax
from fold_jax import hardware
from fold_jax.features import esm
from fold_jax.io import journal

# Dies when the third chunk is about to be saved.
KILLED_AT_WORK = """
import os, signal, sys
from fold_jax.cli.main import main
saves = iter(range(2))
def die(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".unfinished") and arguments[1] == "a":
        if next(saves, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
main()
"""


@pytest.fixture(scope="module")
def proteome(tmp_path_factory):
    """Four chunks of work, with a repeat and a record that is skipped."""
    random = np.random.default_rng(0)
    sequences = [random_sequence(random, length) for length in random.choice([30, 200, 210, 220], 320)]
    sequences += [sequences[0], "MK*V"]
    path = tmp_path_factory.mktemp("proteome") / "proteome.fa"
    path.write_text("".join(f">p{number}\n{sequence}\n" for number, sequence in enumerate(sequences)))
    return path


@pytest.fixture(scope="module")
def table(proteome, model):
    fold_jax.predict(proteome, proteome.with_suffix(".tsv"), model=model)
    return proteome.with_suffix(".tsv").read_text()


@pytest.fixture
def chunks(model, monkeypatch):
    """The chunks that reach ESM-2. Put an exception in the list, and the third call from then raises it."""
    seen, extractor = [], model.source

    def watched(sequences):
        if len(seen) == 3 and isinstance(seen[0], BaseException):
            error = seen[0]
            seen.clear()
            raise error
        seen.append(sequences)
        return extractor(sequences)

    monkeypatch.setattr(model, "source", watched)
    return seen


def test_joined_shards_equal_the_single_run(proteome, table, model, tmp_path):
    joined = table.splitlines()[:1]
    for number in 1, 2, 3:
        fold_jax.predict(proteome, tmp_path / "part", model=model, shard=f"{number}/3")
        header, *rows = (tmp_path / "part").read_text().splitlines()
        assert header == joined[0] and len({row.split()[0] for row in rows}) in range(85, 130)
        joined += rows
    assert joined == table.splitlines()


def test_shards_of_embeddings_join_and_may_be_empty(model, labelled, tmp_path):
    parts = [fold_jax.embed(labelled, model=model, shard=f"{number}/2") for number in (1, 2)]
    np.testing.assert_allclose(np.concatenate(parts), fold_jax.embed(labelled, model=model), atol=1e-4)
    fold_jax.embed(["MKV"], tmp_path / "e.h5", model=model, shard="2/2")
    with h5py.File(tmp_path / "e.h5") as file:
        assert not list(file)


def test_a_killed_run_leaves_no_output_and_goes_on(proteome, table, model, workdir, chunks, tmp_path):
    outputs = "--out", tmp_path / "out.tsv", "--report", tmp_path / "report.html"
    arguments = "predict", proteome, "--model", workdir, "--precision=float32", *outputs
    finish(start_python("-c", KILLED_AT_WORK, *arguments), status=-signal.SIGKILL)
    assert [path.name for path in tmp_path.iterdir()] == [".out.tsv.unfinished"]
    fold_jax.predict(proteome, tmp_path / "out.tsv", model=model)
    assert len(chunks) == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.tsv", table)]


def test_a_run_to_standard_output_prints_nothing_until_it_is_whole(proteome, table, model, chunks, capsys):
    chunks.append(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        fold_jax.predict(proteome, "-", model=model)
    assert capsys.readouterr().out == ""
    fold_jax.predict(proteome, "-", model=model)
    assert (len(chunks), capsys.readouterr().out) == (2, table)


def test_other_settings_take_nothing_from_a_journal(proteome, model, chunks, tmp_path):
    chunks.append(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        fold_jax.predict(proteome, tmp_path / "out", model=model)
    fold_jax.predict(proteome, tmp_path / "out", model=model, whole_chain=True)
    assert len(chunks) == 4


@pytest.mark.parametrize("saves", [2, 4])
def test_a_full_disk_leaves_no_output_and_loses_no_work(saves, proteome, table, model, chunks, tmp_path, monkeypatch):
    room = iter(range(saves))  # full at the third chunk, or at the table

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(fold_jax.FoldJaxError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        fold_jax.predict(proteome, tmp_path / "out", model=model)
    assert [path.name for path in tmp_path.iterdir()] == [".out.unfinished"]
    fold_jax.predict(proteome, tmp_path / "out", model=model)
    assert (len(chunks), (tmp_path / "out").read_text()) == (4, table)


def test_a_disk_that_fills_under_hdf5_is_one_line(workdir, tmp_path):
    (tmp_path / "in.fa").write_text(">same\nMKVLA\n" * 300)
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); import fold_jax.__main__"
    arguments = "embed", tmp_path / "in.fa", "--model", workdir, "--out", tmp_path / "e.h5"
    _, message = finish(start_python("-c", limited, *arguments, JAX_ENABLE_COMPILATION_CACHE="0"), status=1)
    assert message.endswith("e.h5: cannot be written: File too large\n") and "Traceback" not in message
    assert sorted(path.name for path in tmp_path.iterdir()) == [".e.h5.unfinished", "in.fa"]


def test_a_journal_cut_anywhere_gives_its_whole_lines_and_can_grow(tmp_path):
    path = tmp_path / "journal"
    journal.append_results(path, {"a": b"\n1"})
    first = path.stat().st_size
    journal.append_results(path, {"b": b"2", "c": b"3"})
    whole = path.read_bytes()
    for size in range(first, len(whole)):
        path.write_bytes(whole[:size])
        journal.append_results(path, {"d": b""})
        assert dict(journal.read_results(path)) == {"a": b"\n1", "d": b""}


@pytest.mark.parametrize("room", [200, 0])
def test_running_out_of_device_memory_shrinks_the_batch(room, model, labelled, monkeypatch, capsys):
    expected, block_outputs = fold_jax.embed(labelled, model=model), esm.block_outputs

    def cramped(*arguments):
        if arguments[-2].size > room:
            jax.numpy.zeros(2**50, "int8").block_until_ready()  # the allocator's own error
        return block_outputs(*arguments)

    monkeypatch.setattr(esm, "block_outputs", cramped)
    monkeypatch.setattr(hardware, "_halvings", 0)
    if room:
        np.testing.assert_allclose(fold_jax.embed(labelled, model=model), expected, atol=1e-3)
        assert capsys.readouterr().err.count("half the size") == 3
    else:
        with pytest.raises(fold_jax.FoldJaxError, match="out of device memory"):
            fold_jax.embed(labelled, model=model)
