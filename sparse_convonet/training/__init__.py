"""Training any model, in one process or several."""

from .config import Config
from .distributed import is_leader
from .run import Progress, folder_for
from .trainer import train

__all__ = ["Config", "Progress", "folder_for", "is_leader", "train"]
