"""Checkpoints: safetensors files that describe their own model. Opening one runs no code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..atomic import atomic_path
from ..errors import InputError
from ..sparse import EngineName
from .sparse import ModelConfig, SparseConvONet

VERSION = 1
HEADER = "sparse_convonet"  # the metadata key of a JSON object
SHIPPED = Path(__file__).with_name("shipped.safetensors")


@dataclass(frozen=True)
class Checkpoint:
    config: ModelConfig
    weights: dict[str, Tensor]
    run: dict[str, Any] = field(default_factory=dict)  # the settings and progress of the training that made it
    optimizer: dict[str, Tensor] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        groups = {"weights": self.weights, "optimizer": self.optimizer}
        tensors = {f"{group}/{name}": t.contiguous() for group, named in groups.items() for name, t in named.items()}
        # The sparse model takes a scan in any frame; the paper's dense models need theirs recorded.
        header = {
            "version": VERSION,
            "kind": "sparse",
            "frame": "any",
            "model": self.config.model_dump(),
            "run": self.run,
        }
        with atomic_path(path) as temporary:
            temporary.write_bytes(save(tensors, {HEADER: json.dumps(header)}))

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path}: no such checkpoint file")
        groups: dict[str, dict[str, Tensor]] = {"weights": {}, "optimizer": {}}
        try:
            with safe_open(path, "pt") as file:
                header = json.loads(file.metadata()[HEADER])
                if header["version"] > VERSION:
                    raise InputError(f"{path} is in checkpoint format {header['version']}: upgrade sparse-convonet")
                for key in file.keys():  # noqa: SIM118
                    group, _, name = key.partition("/")
                    groups[group][name] = file.get_tensor(key).clone()  # or it would stay mapped to the file
            return cls(ModelConfig.parse(header["model"], path), groups["weights"], header["run"], groups["optimizer"])
        except (SafetensorError, json.JSONDecodeError, KeyError, TypeError):
            raise InputError(f"{path} is damaged, or is not a sparse-convonet checkpoint") from None


def load_model(path: Path | str | None = None, device: str = "cpu", engine: EngineName = "native") -> SparseConvONet:
    """The model in a checkpoint, by default the one that ships with the package."""
    checkpoint = Checkpoint.read(Path(path or SHIPPED))
    with torch.device("meta"):  # nothing is allocated or drawn at random, whatever sizes the header claims
        model = SparseConvONet(checkpoint.config, engine)
    weights = {name: weight.float() for name, weight in checkpoint.weights.items()}
    fits = {name: w.shape for name, w in weights.items()} == {name: w.shape for name, w in model.state_dict().items()}
    if not fits or not all(weight.isfinite().all() for weight in weights.values()):
        raise InputError(f"{path} is damaged: its weights are not finite, or do not fit its model")
    model.load_state_dict(weights, assign=True)
    return model.to(choose_device(device)).eval()


def choose_device(name: str) -> torch.device:
    """The named device once it has been seen to work."""
    try:
        probe = torch.zeros((), dtype=torch.float64, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"device '{name}' cannot be used: {str(error).splitlines()[0][:120]}") from None
    return probe.device
