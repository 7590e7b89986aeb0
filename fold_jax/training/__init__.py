"""Losses, prototypes, the parallel step, the loop and its checkpoints."""
