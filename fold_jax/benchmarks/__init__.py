"""The timed tasks of `fold-jax benchmark`."""
