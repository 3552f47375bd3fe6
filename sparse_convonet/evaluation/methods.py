"""Methods by name."""

from collections.abc import Sequence
from pathlib import Path

from ..models.checkpoint import SHIPPED
from ..settings import Settings, read_config
from ..training import Config
from .poisson import Poisson


class PoissonFile(Settings):
    poisson: Poisson = Poisson()


def read_method(name: str, overrides: Sequence[str] = ()) -> Path | Poisson | Config:
    """A checkpoint, `shipped`, or a config. Overrides are for the config of a model."""
    if name == "shipped" or Path(name).suffix not in ("", ".yaml", ".yml"):
        return SHIPPED if name == "shipped" else Path(name)
    if "poisson" in read_config(name):
        return PoissonFile.load(name).poisson
    return Config.load(name, overrides)
