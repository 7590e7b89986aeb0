import json
import re
import shutil
import signal
import socket

import jax
import numpy as np
import optax
import pytest
from safetensors.numpy import load_file
from support import ROOT, finish, start_python, train_arguments
from tensorboardX.proto.event_pb2 import Event

import fold_jax
from fold_jax import hardware
from fold_jax.models.cells import GRU
from fold_jax.models.encoder import EncoderConfig
from fold_jax.models.recurrent import Recurrent
from fold_jax.training import loop, stages
from fold_jax.training.classifier import Classifier
from fold_jax.training.config import Config, StageConfig, load_config
from fold_jax.training.parallel import Rates, compile_steps, initial_state, parallel_step, train_step
from fold_jax.training.sampling import TrainingBatch

# Dies when Orbax has written the arrays of the LMCL stage's second checkpoint, and is about to commit them.
KILLED_IN_A_SAVE = """
import os, signal, sys
from fold_jax.cli.main import main
def die(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("thomson_lmcl/20"):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
main()
"""


def weights(workdir):
    return load_file(workdir / "model" / "weights.safetensors")


def assert_close_weights(first, second, atol=5e-3):
    for name, array in weights(first).items():
        np.testing.assert_allclose(array, weights(second)[name], atol=atol, rtol=5e-3, err_msg=name)


def logged(workdir, stage, tag):
    """Reads TensorBoard's records: a length, its checksum, an event, its checksum."""
    values = {}
    for path in sorted((workdir / "metrics" / stage).iterdir()):
        data = path.read_bytes()
        while data:
            end = 12 + int.from_bytes(data[:8], "little")
            event, data = Event.FromString(data[12:end]), data[end + 4 :]
            values.update((event.step, value.simple_value) for value in event.summary.value if value.tag == tag)
    return values


def interrupt_after(steps, monkeypatch, *arguments, **settings):
    calls = iter(range(steps))

    def step(*inputs):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return train_step(*inputs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "train_step", step)
        fold_jax.train(*arguments, **settings)


def test_training_learns_and_logs(workdir):
    losses = list(logged(workdir, "thomson_lmcl", "train/loss").values())
    assert len(losses) == 6 * 9 and np.mean(losses[-9:]) < 0.5 * np.mean(losses[:3])
    assert len(logged(workdir, "softmax", "train/accuracy")) == 2 * 9
    assert logged(workdir, "thomson_lmcl", "valid/family")


def test_four_devices_take_the_step_of_one(tmp_path):
    runs = [start_python(ROOT / "tests/one_step.py", tmp_path / f"{n}.npz", devices=n) for n in (1, 4)]
    list(map(finish, runs))
    one, four = (dict(np.load(tmp_path / f"{n}.npz")) for n in (1, 4))
    assert (one.pop("devices"), four.pop("devices")) == (1, 4)
    for name, expected in one.items():  # Adam's moments among them, which are the gradient and its square
        np.testing.assert_allclose(four[name], expected, rtol=2e-3, atol=2e-5, equal_nan=False, err_msg=name)


def small_step():
    classifier = Classifier(EncoderConfig(filters=(4, 6), blocks=0, units=5, dim=7), 3, "thomson_lmcl")
    random = np.random.default_rng(0)
    state = initial_state(classifier, 3, 0)
    state["statistics"]["prototypes"] = random.normal(size=(3, 7)).astype(np.float32)
    features = random.normal(size=(2, 8, 3)).astype(np.float32)
    return classifier, state, TrainingBatch(features, np.array([8, 5]), np.array([0, 2]), np.array([1, 2], np.uint32))


@pytest.mark.parametrize(
    ("l2", "decay", "optimizer"),
    [
        (0.5, 0, optax.chain(optax.add_decayed_weights(0.5), optax.adam(0.01))),
        (0, 0.5, optax.adamw(0.01, weight_decay=0.5)),
    ],
)
def test_the_step_is_optax_adam_and_leaves_the_prototypes(l2, decay, optimizer):
    classifier, state, batch = small_step()

    def loss(params):
        variables = {"params": params, "statistics": state["statistics"]}
        return classifier.apply(variables, batch, 30, 0.6, mutable="statistics")[0][0].mean()

    params = state["params"]
    expected = optax.apply_updates(
        params, optimizer.update(jax.jit(jax.grad(loss))(params), optimizer.init(params), params)[0]
    )
    after, _ = train_step(classifier, state, batch, Rates(0.01, l2, decay, 30, 0.6))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), after["params"], expected)
    np.testing.assert_array_equal(after["statistics"]["prototypes"], state["statistics"]["prototypes"])


def test_a_step_that_was_compiled_ahead_is_not_compiled_again():
    classifier, state, batch = small_step()
    batch, events = batch._replace(features=np.tile(batch.features, (1, 2, 1))), []

    def listen(event, *_, **__):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        compile_steps(classifier, state, [batch])
        ahead = len(events)
        for _ in range(2):
            state, _ = train_step(classifier, state, batch, Rates(0.01, 0, 0, 30, 0.6))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert any("compile_duration" in event for event in events[:ahead])
    assert not any("compile_duration" in event for event in events[ahead:])


def test_a_failed_save_stops_the_run(overrides, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("orbax.checkpoint.path.atomicity.AtomicRenameTemporaryPath.finalize", full)
    with pytest.raises(OSError, match="No space left"):
        fold_jax.train("tiny", tmp_path, overrides=overrides | {"loss": "softmax", "checkpoint_every": 1000})
    assert not (tmp_path / "model").exists()


def test_the_step_lowers_for_accelerators(accelerator):
    classifier, state, batch = small_step()
    step = jax.jit(parallel_step(classifier.clone(dtype="bfloat16")))
    traced = step.trace(state, TrainingBatch(*(array[None] for array in batch)), Rates(0.01, 0.0, 0.0, 30.0, 0.6))
    assert "bf16" in traced.lower(lowering_platforms=(accelerator,)).as_text()


@pytest.mark.skipif(hardware.choose_precision() != "bfloat16", reason="this processor has no bfloat16")
def test_a_cpu_does_not_widen_the_products_of_a_bfloat16_recurrence():
    layer, arrays = Recurrent(GRU, 256, False, "bfloat16"), (np.ones((32, 32, 128), np.float32), np.full(32, 32))
    gradient = jax.jit(jax.grad(lambda *inputs: layer.apply(*inputs, arrays[1])[0].sum(), (0, 1)))
    program = gradient.lower(jax.eval_shape(layer.init, jax.random.key(0), *arrays), arrays[0]).compile().as_text()
    types = dict(re.findall(r"(%\S+) = (\w+)", program))
    assert {types[operand] for operand in re.findall(r" dot\((\S+),", program)} == {"bf16"}


def test_the_papers_rate_drops_to_a_tenth_at_epoch_40():
    assert [loop.learning_rate(StageConfig(), step, 80) for step in (0, 39, 40, 79)] == [1e-3, 1e-3, 1e-4, 1e-4]


def test_prototypes_start_from_the_softmax_weights(overrides, tmp_path, monkeypatch):
    seen = {}

    def run_stage(classifier, state, *_):
        seen[classifier.loss] = state
        return state

    monkeypatch.setattr(stages, "run_stage", run_stage)
    fold_jax.train("tiny", tmp_path, overrides=overrides | {"prototypes.steps": 0})
    kernel = seen["softmax"]["params"]["head"]["kernel"]
    expected = (kernel / np.linalg.norm(kernel, axis=0)).T
    np.testing.assert_allclose(seen["thomson_lmcl"]["statistics"]["prototypes"], expected, atol=1e-6)


def test_a_resumed_run_equals_an_uninterrupted_one(workdir, overrides, tmp_path, monkeypatch):
    for steps in 13, 35:  # inside an epoch of each stage, between checkpoints
        interrupt_after(steps, monkeypatch, "tiny", tmp_path, overrides=overrides)
        assert not (tmp_path / "model").exists()
    fold_jax.train("tiny", tmp_path, overrides=overrides)
    np.testing.assert_equal(weights(tmp_path), weights(workdir))


def test_a_run_killed_in_a_save_resumes(workdir, overrides, tmp_path):
    finish(start_python("-c", KILLED_IN_A_SAVE, *train_arguments(tmp_path, overrides)), status=-signal.SIGKILL)
    saved = sorted(path.name for path in (tmp_path / "checkpoints/thomson_lmcl").iterdir())
    assert saved[0] == "10" and saved[1].startswith("20.")
    fold_jax.train("tiny", tmp_path, overrides=overrides)
    np.testing.assert_equal(weights(tmp_path), weights(workdir))


def test_a_checkpoint_restores_on_another_number_of_devices(workdir, overrides, tmp_path, monkeypatch):
    interrupt_after(60, monkeypatch, "tiny", tmp_path, overrides=overrides)
    _, errors = finish(start_python("-m", "fold_jax", *train_arguments(tmp_path, overrides), devices=3))
    assert "3 cpu device(s)" in errors
    assert_close_weights(tmp_path, workdir)


def test_two_processes_match_one(overrides, tmp_path):
    # A long LMCL stage at a high rate blows rounding up, until no two curves agree.
    overrides, one = overrides | {"lmcl.epochs": 2, "lmcl.learning_rate": 1e-3}, tmp_path / "one"
    fold_jax.train("tiny", one, overrides=overrides)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    arguments = [*train_arguments(tmp_path / "run", overrides), "--store", tmp_path / "store", "--coordinator", address]
    hosts = [start_python("-m", "fold_jax", *arguments, "--processes=2", f"--process_id={n}") for n in (0, 1)]
    try:
        assert all("2 cpu device(s)" in finish(host)[1] for host in hosts)
    finally:
        hosts[1].kill()
    assert_close_weights(tmp_path / "run", one, 5e-4)
    for stage in "softmax", "thomson_lmcl":
        assert logged(tmp_path / "run", stage, "train/loss") == pytest.approx(logged(one, stage, "train/loss"), 1e-3)


def test_bfloat16_follows_the_curve_of_float32(workdir, overrides, tmp_path):
    fold_jax.train("tiny", tmp_path, overrides=overrides | {"precision": "bfloat16", "loss": "softmax"})
    exact, fast = (np.array(list(logged(run, "softmax", "train/loss").values())) for run in (workdir, tmp_path))
    assert 0 < np.abs(exact - fast).mean() < 0.01 * exact.mean()


def test_another_runs_workdir_is_refused(workdir, overrides):
    with pytest.raises(fold_jax.FoldJaxError, match=r"config\.lmcl\.margin = 0\.2, not 0\.3"):
        fold_jax.train("tiny", workdir, overrides=overrides | {"lmcl.margin": 0.3})


def test_a_damaged_checkpoint_is_named(workdir, overrides, tmp_path):
    run = shutil.copytree(workdir, tmp_path / "run", ignore=shutil.ignore_patterns("model", "d"))
    with pytest.raises(fold_jax.FoldJaxError, match="checkpoint 18 is damaged"):
        fold_jax.train("tiny", run, overrides=overrides)


def test_configs_load_by_name_and_by_file_with_typed_overrides(tmp_path):
    assert load_config("foldhsphere") == Config()
    typed = {
        "features.layers": "3",
        "encoder.filters": "8,16",
        "lmcl.scale": "50",
        "lmcl.warm_start": "false",
        "data": "1",
    }
    config = load_config(shutil.copy(ROOT / "configs/tiny.py", tmp_path / "mine.py"), typed)
    assert (config.features.layers, config.encoder.filters, config.data) == ((3,), (8, 16), "1")
    assert (config.lmcl.scale, config.lmcl.warm_start, config.encoder.units) == (50, False, 32)


@pytest.mark.parametrize("name", ["base", "fast"])
def test_a_shipped_model_was_made_by_the_shipped_config(name):
    card = json.loads((ROOT / f"fold_jax/pretrained/{name}/model.json").read_text())
    made_by = card["provenance"]["config"]
    assert load_config(name) == load_config(fold_jax.training.config.ConfigDict(made_by))
