"""Training on generated rooms."""

from .config import Config
from .run import Progress, first_open
from .trainer import train

__all__ = ["Config", "Progress", "first_open", "train"]
