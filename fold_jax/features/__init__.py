"""Residue features: ESM-2 in Flax, and the store that keeps its output."""
