"""One result from those of several seeds."""

from statistics import mean, stdev
from typing import Any

from .tables import SCORES


def pooled(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Their means, with the sample deviations of the scores as `spread`. The curve is the first one's."""
    if len(runs) == 1:
        return runs[0]
    classes = {name: _with_spread([run["classes"][name] for run in runs]) for name in runs[0]["classes"]}
    return _with_spread(runs) | {"classes": classes, "seeds": runs}


def _with_spread(runs: list[dict[str, Any]]) -> dict[str, Any]:
    means = {key: mean(run[key] for run in runs) for key, value in runs[0].items() if isinstance(value, int | float)}
    return runs[0] | means | {"spread": {key: stdev(run[key] for run in runs) for key in SCORES}}
