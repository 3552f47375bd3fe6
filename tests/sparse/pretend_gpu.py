"""A device that computes on the CPU but keeps CUDA's rules: it refuses mixed devices, and notes when the host waits."""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")  # the only other device that a CPU build of torch can name
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
READING = {"_local_scalar_dense", "nonzero", "bincount", "_unique2", "unique_consecutive", "unique_dim", "equal"}


class Remote(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        self = cls._make_wrapper_subclass(cls, held.shape, device=DEVICE, **layout)
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise RuntimeError("a tensor has outlived its device")


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits, self.numbers_fetched = Counter(), 0

    def __torch_dispatch__(self, function, _, args=(), kwargs=None):
        name, kwargs = function.overloadpacket.__name__, dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        was_remote = any(isinstance(tensor, Remote) for tensor in tensors)
        is_remote = kwargs["device"] == DEVICE if kwargs.get("device") else was_remote
        if name == "_to_copy" and is_remote != was_remote:
            self.waits.update([] if kwargs.get("non_blocking") else ["upload" if is_remote else "download"])
            self.numbers_fetched += args[0].numel() * was_remote
        elif was_remote and name != "copy_":
            indices = [index for index in args[1] if index is not None] if name in INDEXING else []
            if any(t.dim() and not isinstance(t, Remote) and all(t is not i for i in indices) for t in tensors):
                raise RuntimeError(f"{name} mixes devices")
            if name in READING or any(index.dtype == torch.bool or index.is_cpu for index in indices):
                self.waits[name] += 1
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        given = {id(tensor.held): tensor for tensor in tensors if isinstance(tensor, Remote)}
        args, kwargs = tree_map_only(Remote, lambda tensor: tensor.held, (args, kwargs))
        result = function(*args, **kwargs)
        wrap = (lambda t: given.get(id(t), t)) if function._schema.is_mutable else Remote if is_remote else lambda t: t
        return tree_map_only(torch.Tensor, wrap, result)


class Conversions(TorchFunctionMode):
    """Python's numbers become tensors, and tensors lists, without an operator."""

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor:
            function, kwargs, args = torch.tensor, {"dtype": args[0].dtype, "device": args[0].device} | kwargs, args[1:]
        if function in (torch.tensor, torch.as_tensor) and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        if function is torch.Tensor.tolist:
            return args[0].cpu().tolist()
        if function is torch.Tensor.__getitem__ and isinstance(args[1], tuple):  # a list would lose its numbers
            args = args[0], tuple(torch.tensor(index) if isinstance(index, list) else index for index in args[1])
        if function is torch.Tensor.__setitem__ and isinstance(args[2], int | float):
            args = *args[:2], args[0].new_full((), args[2])
        return function(*args, **kwargs)


@contextmanager
def pretend_gpu():
    with patch("torch.is_autocast_enabled", return_value=False), Conversions(), Operators() as operators:
        yield operators
