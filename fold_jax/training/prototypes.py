"""Fold prototypes that are spread over the hypersphere, by the Thomson problem's energy."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fold_jax.numerics import product, unit


@dataclasses.dataclass(frozen=True)
class PrototypeConfig:
    """The defaults are the paper's."""

    steps: int = 1020
    learning_rate: float = 1e-3
    exponent: float = 2.0  # Equation 6 sums 1/d^2; the authors' code sums 1/d
    starts: int = 1  # optimised side by side; the one that ends with the least energy is kept
    jitter: float = 0.1  # length of the noise that sets further starts apart from a given one

    def __post_init__(self) -> None:
        if self.steps < 0 or self.starts < 1 or self.exponent <= 0 or self.learning_rate <= 0:
            raise ValueError("steps, starts, exponent and learning_rate must be positive")


@jax.custom_vjp
def _gram(points: jax.Array) -> jax.Array:
    """All inner products. Only for symmetric functions of them: its backward pass is one product, not two."""
    return product("id,jd->ij", points, points, "float32")


_gram.defvjp(lambda x: (_gram(x), x), lambda x, d: (2 * product("ij,jd->id", d, x, "float32"),))


def thomson_sum_loss(points: jax.Array, exponent: float = 2.0) -> jax.Array:
    """Equation 6 (THL-sum) for [fold, dim]: over all pairs, distance on the sphere to the power -exponent."""
    squared = jnp.maximum(2 - 2 * _gram(unit(points)), 1e-6)
    # The general power costs a logarithm and an exponential for each pair.
    energy = 1 / squared if exponent == 2 else jax.lax.rsqrt(squared) if exponent == 1 else squared ** (-exponent / 2)
    return jnp.where(jnp.eye(len(points), dtype=bool), 0, energy).sum() / 2


@functools.partial(jax.jit, static_argnums=1)
def minimize(starts: jax.Array, config: PrototypeConfig) -> tuple[jax.Array, jax.Array]:
    """Runs Adam on each of [start, fold, dim] at once. Gives their unit vectors and their energies."""
    optimizer = optax.adam(config.learning_rate)
    energy = functools.partial(thomson_sum_loss, exponent=config.exponent)

    def step(_: int, carry: tuple) -> tuple:
        updates, moments = optimizer.update(jax.grad(energy)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], updates), moments

    def run(points: jax.Array) -> tuple[jax.Array, jax.Array]:
        points, _ = jax.lax.fori_loop(0, config.steps, step, (points, optimizer.init(points)))
        return unit(points), energy(points)

    return jax.vmap(run)(unit(starts))


def thomson_prototypes(initial: np.ndarray, config: PrototypeConfig, seed: int = 0) -> tuple[np.ndarray, float]:
    """The best [fold, dim] unit prototypes found from `initial` and from noisy copies, and their energy."""
    noise = unit(jax.random.normal(jax.random.key(seed), (config.starts, *initial.shape))).at[0].set(0)
    points, energies = jax.device_get(minimize(unit(jnp.asarray(initial)) + config.jitter * noise, config))
    return points[energies.argmin()], float(energies.min())
