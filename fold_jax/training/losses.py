"""FoldHSphere's classification losses. Each gives one value a sample, so that padding can be left out."""

import jax
import optax

from fold_jax.numerics import product, unit


def softmax_loss(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """Equation 1, for [batch, fold] logits."""
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels)


def cosines(embeddings: jax.Array, prototypes: jax.Array) -> jax.Array:
    """Equation 8 between [batch, dim] and [fold, dim]."""
    return product("bd,fd->bf", unit(embeddings), unit(prototypes), "float32")


def normalized_softmax_loss(cosine: jax.Array, labels: jax.Array, scale: jax.typing.ArrayLike) -> jax.Array:
    """Equation 3, for [batch, fold] cosines."""
    return softmax_loss(cosine * scale, labels)


def large_margin_cosine_loss(
    cosine: jax.Array, labels: jax.Array, scale: jax.typing.ArrayLike, margin: jax.typing.ArrayLike
) -> jax.Array:
    """Equation 4 (LMCL): the true fold's cosine has to win by `margin`."""
    return normalized_softmax_loss(cosine - margin * jax.nn.one_hot(labels, cosine.shape[-1]), labels, scale)
