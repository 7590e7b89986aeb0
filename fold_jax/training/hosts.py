"""Joins the processes of one training run."""

import jax

from fold_jax.errors import FoldJaxError


def join_hosts(coordinator: str | None = None, processes: int | None = None, process_id: int | None = None) -> None:
    """With no arguments, asks the cluster manager who the others are. Call it before any other use of JAX."""
    given = [value is not None for value in (coordinator, processes, process_id)]
    if any(given) and not all(given):
        raise FoldJaxError("give all of --coordinator, --processes and --process_id, or only --distributed")
    try:
        if coordinator is None:
            jax.distributed.initialize()
        else:
            # Left to itself, the coordinator would listen on every network that its host is on.
            jax.distributed.initialize(
                coordinator,
                processes,
                process_id,
                cluster_detection_method="deactivate",
                coordinator_bind_address=coordinator,
            )
    except (ValueError, RuntimeError) as error:
        raise FoldJaxError(f"cannot join the other hosts: {error}") from error
