"""Fold prototypes that are spread over the hypersphere, by the Thomson problem's energy."""

import dataclasses
import functools
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fold_jax.numerics import product, unit

ThomsonLoss = Literal["sum", "maxcos", "penalty"]  # Equations 6, 7 and 5
LOSSES = get_args(ThomsonLoss)


@dataclasses.dataclass(frozen=True)
class PrototypeConfig:
    """The defaults are the paper's, but for `initial`."""

    steps: int = 1020
    learning_rate: float = 1e-3
    exponent: float = 2.0  # Equation 6 sums 1/d^2; the authors' code sums 1/d
    starts: int = 1  # optimised side by side; the one that ends with the least energy is kept
    jitter: float = 0.1  # length of the noise that sets further starts apart from a given one
    loss: ThomsonLoss = "sum"
    penalty: float = 1000.0  # Equation 5's lambda. Well under the number of folds, it lets the vectors grow long
    # The weights of a softmax stage; the same with a sigmoid embedding layer, as in the paper; or Gaussian vectors.
    initial: Literal["softmax", "sigmoid_softmax", "random"] = "softmax"

    def __post_init__(self) -> None:
        if self.steps < 0 or not all(x > 0 for x in (self.starts, self.exponent, self.learning_rate, self.penalty)):
            raise ValueError("steps, starts, exponent, learning_rate and penalty must be positive")
        if self.loss not in LOSSES:
            raise ValueError(f"loss must be one of: {', '.join(LOSSES)}")


@jax.custom_vjp
def _gram(points: jax.Array) -> jax.Array:
    """All inner products. Only for symmetric functions of them: its backward pass is one product, not two."""
    return product("id,jd->ij", points, points, "float32")


_gram.defvjp(lambda x: (_gram(x), x), lambda x, d: (2 * product("ij,jd->id", d, x, "float32"),))


def _pair_energy(squared: jax.Array, exponent: float) -> jax.Array:
    """Over all pairs of [fold, fold] squared distances, the distance to the power -exponent."""
    squared = jnp.maximum(squared, 1e-6)
    # The general power costs a logarithm and an exponential for each pair.
    energy = 1 / squared if exponent == 2 else jax.lax.rsqrt(squared) if exponent == 1 else squared ** (-exponent / 2)
    return jnp.where(jnp.eye(len(squared), dtype=bool), 0, energy).sum() / 2


def thomson_loss(points: jax.Array, penalty: float, exponent: float = 2.0) -> jax.Array:
    """Equation 5 (THL) for [fold, dim]: the energy of the points as they are, and a penalty for leaving the sphere."""
    squares = (points**2).sum(1)
    energy = _pair_energy(squares[:, None] + squares - 2 * _gram(points), exponent)
    return energy + penalty / 2 * ((squares - 1) ** 2).sum()


def thomson_sum_loss(points: jax.Array, exponent: float = 2.0) -> jax.Array:
    """Equation 6 (THL-sum) for [fold, dim]: the energy of the points' projections on the sphere."""
    return _pair_energy(2 - 2 * _gram(unit(points)), exponent)


def thomson_maxcos_loss(points: jax.Array) -> jax.Array:
    """Equation 7 (THL-maxcos) for [fold, dim]: the mean cosine of each point with its nearest."""
    units = unit(points)
    # The gradient passes through the nearest alone, which spares the backward pass a product.
    nearest = jnp.where(jnp.eye(len(units), dtype=bool), -jnp.inf, _gram(units)).argmax(1)
    return (units * units[nearest]).sum(1).mean()


@functools.partial(jax.jit, static_argnums=1)
def minimize(starts: jax.Array, config: PrototypeConfig) -> tuple[jax.Array, jax.Array]:
    """Runs Adam on each of [start, fold, dim] at once. Gives their unit vectors and their energies."""
    optimizer = optax.adam(config.learning_rate)

    def energy(points: jax.Array) -> jax.Array:
        if config.loss == "penalty":
            return thomson_loss(points, config.penalty, config.exponent)
        return thomson_sum_loss(points, config.exponent) if config.loss == "sum" else thomson_maxcos_loss(points)

    def step(_: int, carry: tuple) -> tuple:
        updates, moments = optimizer.update(jax.grad(energy)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], updates), moments

    def run(points: jax.Array) -> tuple[jax.Array, jax.Array]:
        points, _ = jax.lax.fori_loop(0, config.steps, step, (points, optimizer.init(points)))
        return unit(points), energy(points)

    return jax.vmap(run)(unit(starts))


def random_start(folds: int, dim: int, seed: int = 0) -> np.ndarray:
    """The paper's W^random: Gaussian vectors, whose directions are uniform on the sphere."""
    return np.random.default_rng(seed).normal(size=(folds, dim))


def thomson_prototypes(initial: np.ndarray, config: PrototypeConfig, seed: int = 0) -> tuple[np.ndarray, float]:
    """The best [fold, dim] unit prototypes found from `initial` and from noisy copies, and their energy."""
    noise = unit(jax.random.normal(jax.random.key(seed), (config.starts, *initial.shape))).at[0].set(0)
    points, energies = jax.device_get(minimize(unit(jnp.asarray(initial)) + config.jitter * noise, config))
    return points[energies.argmin()], float(energies.min())
