"""The networks, as Flax modules: arrays in, arrays out."""
