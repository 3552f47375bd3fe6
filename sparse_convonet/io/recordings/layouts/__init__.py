"""One module for each layout of a folder, found by being here.

It has a `NAME`, the `MARKS` by which it is known (patterns, of which one must match), the `UP` axis if the layout
states one, and `frames(folder)`, which yields every `Frame` in the order of time, complete or not.
"""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from ....errors import InputError


def find_layout(folder: Path) -> ModuleType | None:
    return next((layout for layout in _layouts() if any(any(folder.glob(mark)) for mark in layout.MARKS)), None)


def layout_of(folder: Path) -> ModuleType:
    if layout := find_layout(folder):
        return layout
    names = ", ".join(layout.NAME for layout in _layouts())
    raise InputError(f"the folder is not a recording in a known layout ({names}); for scans in it, name the files")


def _layouts() -> list[ModuleType]:
    return [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
