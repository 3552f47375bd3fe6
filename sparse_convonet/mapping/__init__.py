"""What a robot asks of a scan: how far the nearest surface is, and whether a place is known to be free."""

from .projection import Projector
from .space import Places, Space
from .states import FREE, OCCUPIED, UNKNOWN, greys

__all__ = ["FREE", "OCCUPIED", "UNKNOWN", "Places", "Projector", "Space", "greys"]
