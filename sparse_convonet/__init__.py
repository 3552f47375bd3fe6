"""Sparse Convolutional Occupancy Networks: a scan of a room in, a mesh out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .io import Cloud, read_cloud, write_mesh

if TYPE_CHECKING:
    from .models import load_model
    from .reconstruction import reconstruct

__all__ = ["Cloud", "InputError", "load_model", "read_cloud", "reconstruct", "write_mesh"]

_NEED_TORCH = {"load_model": ".models", "reconstruct": ".reconstruction"}


def __getattr__(name: str) -> Any:
    """Torch takes seconds to import, so it waits for the first use of a name that needs it."""
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_NEED_TORCH[name], __name__), name)
