"""`python -m fold_jax` is `fold-jax`."""

from fold_jax.cli.main import main

main()
