"""Protein fold recognition from sequence."""
