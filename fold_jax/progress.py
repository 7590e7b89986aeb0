"""Progress bars and messages, always on standard error."""

import sys

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str, initial: int = 0) -> tqdm:
    """A bar with the time left. It stays hidden for short jobs, and is sparing in a log file."""
    interval = 0.5 if sys.stderr.isatty() else 30
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=f" {unit}",
        unit_scale=True,
        smoothing=0.05,
        mininterval=interval,
        maxinterval=60,
        delay=max(interval, 3),
    )


def say(message: str) -> None:
    """Prints a line without tearing a bar."""
    tqdm.write(message, file=sys.stderr)
