"""The state dict in a file of `torch.save`, read without running any code that the file names."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor

MAGIC = 0x1950A86A20F9469CFC6C  # begins the format of before torch 1.6
STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}
# The reference saves its best score as a numpy scalar.
SCALARS = ["numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar", "numpy.dtype", "_codecs.encode"]


def read_state_dict(path: Path, entry: str) -> dict[str, Tensor]:
    """The tensors under one entry of a saved dict. A damaged file raises almost anything."""
    if zipfile.is_zipfile(path):
        with torch.serialization.safe_globals([(_Unread, name) for name in SCALARS]):
            return torch.load(path, map_location="cpu", weights_only=True)[entry]
    with path.open("rb") as file:
        return _read_legacy(file, entry)


def _read_legacy(file: BinaryIO, entry: str) -> dict[str, Tensor]:
    """The paper's checkpoints are in this format, which torch opens only with an unrestricted unpickler."""
    dtypes: dict[str, np.dtype] = {}
    magic, _version, _system, saved, keys = (_Unpickler(file, dtypes).load() for _ in range(5))
    if magic != MAGIC:
        raise pickle.UnpicklingError("not a torch file")
    storages = {}
    for key in keys:
        size = int.from_bytes(file.read(8), "little") * dtypes[key].itemsize
        storages[key] = torch.tensor(np.frombuffer(file.read(size), dtypes[key]))
    return {
        name: storages[key].as_strided(shape, strides, offset)
        for name, (key, offset, shape, strides, *_) in saved[entry].items()
    }


class _Unpickler(pickle.Unpickler):
    """Gives a tensor as the arguments that would rebuild it, and its storage as a key to `dtypes`."""

    def __init__(self, file: BinaryIO, dtypes: dict[str, np.dtype]) -> None:
        super().__init__(file)
        self.dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *arguments: arguments
            case "torch", _ if name in STORAGES:
                return STORAGES[name]
            case _ if f"{module}.{name}" in SCALARS:
                return _Unread
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")

    def persistent_load(self, storage: Any) -> str:
        match storage:
            case "storage", dtype, key, _, _, None if dtype in STORAGES.values():
                self.dtypes[key] = np.dtype(dtype)
                return key
        raise pickle.UnpicklingError("not a whole storage")


class _Unread:
    """Stands for a value that is not needed."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, _: Any) -> None: ...
