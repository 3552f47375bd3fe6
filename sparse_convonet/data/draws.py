"""Single random draws, as Python's own values."""

from collections.abc import Sequence

from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def pick[T](rng: Generator, options: Sequence[T], p: Sequence[float] | None = None) -> T:
    """What `rng.choice` would draw, but the option itself and not its copy in an array."""
    return options[rng.choice(len(options), p=p)]
