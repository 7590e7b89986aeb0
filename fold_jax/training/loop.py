"""The training loop of one stage: resumable, with a progress bar and TensorBoard metrics."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
from tensorboardX import SummaryWriter

from fold_jax.errors import FoldJaxError
from fold_jax.progress import progress_bar, say
from fold_jax.training.checkpoints import open_checkpoints, restore
from fold_jax.training.classifier import Classifier
from fold_jax.training.config import Config, StageConfig
from fold_jax.training.parallel import Rates, State, compile_steps, train_step
from fold_jax.training.sampling import Examples, Sampler

Validate = Callable[[Any], dict[str, float]]  # from an encoder's variables to named figures
_WARM_UP = 0.05  # of the steps


def unvalidated(_: Any) -> dict[str, float]:
    """The `Validate` of a run that has no use for validation."""
    return {}


def learning_rate(stage: StageConfig, step: int, steps: int) -> float:
    """The rate at `step` (from 0) of `steps`."""
    if stage.schedule == "step":
        return stage.learning_rate * (1 if step < steps / 2 else 0.1)
    warm_up = min(1, (step + 1) / (_WARM_UP * steps))
    return stage.learning_rate * warm_up * (1 + math.cos(math.pi * step / steps)) / 2


def encoder_variables(state: State) -> dict[str, Any]:
    """What the encoder needs of a classifier's state."""
    return {collection: state[collection]["encoder"] for collection in ("params", "statistics")}


@contextlib.contextmanager
def _metrics_file(folder: Path, start: int) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """TensorBoard drops the steps past `start` that an interrupted run had logged."""
    with SummaryWriter(
        str(folder), purge_step=start + 1, flush_secs=30, write_to_disk=jax.process_index() == 0
    ) as writer:

        def log(step: int, figures: dict[str, float]) -> None:
            for name, figure in figures.items():
                writer.add_scalar(name, figure, step)

        yield log


def run_stage(
    classifier: Classifier,
    state: State,
    examples: Examples,
    config: Config,
    workdir: Path,
    validate: Validate,
) -> State:
    """Trains from `state`, or from the stage's checkpoint if it has one, to the stage's end."""
    name = classifier.loss
    stage = config.softmax if name == "softmax" else config.lmcl
    layout = jax.device_count(), jax.process_count(), jax.process_index()
    sampler = Sampler(examples, config.sampling, [config.seed, int(name == "softmax")], *layout)
    steps = stage.epochs * sampler.steps_per_epoch
    decays = (config.weight_decay, 0.0) if config.optimizer == "adam" else (0.0, config.weight_decay)

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(open_checkpoints(workdir / "checkpoints" / name))
        start, state = restore(checkpoints, state)
        if start == steps:
            return state
        compile_steps(classifier, state, sampler.one_of_each_length(sampler.plan(start // sampler.steps_per_epoch)))
        log = stack.enter_context(_metrics_file(workdir / "metrics" / name, start))
        bar = stack.enter_context(progress_bar(name, steps, "steps", start))
        pending: list[tuple[int, float, dict[str, jax.Array]]] = []

        def report(leave: int) -> None:
            """Waiting for the newest step's figures would leave the devices idle while a batch is put together."""
            while len(pending) > leave:
                step, rate, metrics = pending.pop(0)
                figures = {key: float(value) for key, value in metrics.items()}
                if not math.isfinite(figures["loss"]):
                    raise FoldJaxError(
                        f"{workdir}: the loss is not finite at {name} step {step}; lower the learning rate"
                    )
                log(
                    step,
                    {f"train/{key}": value for key, value in (figures | {"learning_rate": rate}).items()},
                )
                bar.set_postfix(figures, refresh=False)
                bar.update()

        for step, batch in enumerate(sampler.batches(start, steps), start + 1):
            rates = Rates(learning_rate(stage, step - 1, steps), *decays, config.lmcl.scale, config.lmcl.margin)
            state, metrics = train_step(classifier, state, batch, rates)
            pending.append((step, rates.learning_rate, metrics))
            report(leave=1)
            due = step == steps or step % (config.validate_every * sampler.steps_per_epoch) == 0
            if due and jax.process_index() == 0 and (figures := validate(jax.device_get(encoder_variables(state)))):
                log(step, {f"valid/{key}": value for key, value in figures.items()})
                listed = ", ".join(f"{key} {value:.1f}" for key, value in figures.items())
                say(f"{name}, epoch {step // sampler.steps_per_epoch}: validation top-1: {listed}")
            if step == steps or step % config.checkpoint_every == 0:
                report(leave=0)
                checkpoints.save(step, jax.device_get(state), force=True)
    return jax.device_get(state)
