"""Training any model, in one process or several."""

from .config import Config
from .run import Progress, folder_for
from .team import is_leader
from .trainer import train

__all__ = ["Config", "Progress", "folder_for", "is_leader", "train"]
