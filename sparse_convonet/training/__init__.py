"""Training on generated rooms."""

from .config import Config
from .run import Progress, folder_for
from .trainer import train

__all__ = ["Config", "Progress", "folder_for", "train"]
