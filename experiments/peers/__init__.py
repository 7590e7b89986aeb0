"""PyTorch and NumPy programs that do what fold_jax does, to be timed beside it."""
