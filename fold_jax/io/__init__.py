"""One reader or writer per format. Nothing here imports JAX."""
