"""One ml_collections file per experiment; `fold-jax train --config NAME` finds each by its name."""
