"""Checkpoints: safetensors files that describe their own model. Opening one runs no code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..atomic import atomic_path
from ..errors import InputError
from ..settings import Settings
from ..sparse import EngineName, choose_device
from .model import AnyConfig, Model, build_model
from .sparse import SparseConfig
from .sparse.migration import FORMAT_1_LACKS, with_more_logits, with_new_layers

VERSION = 2
HEADER = "sparse_convonet"  # the metadata key of a JSON object
SHIPPED = Path(__file__).with_name("shipped.safetensors")


class _Described(Settings):
    model: AnyConfig


class _Undrawn(TorchFunctionMode):
    """Skips draws of weights. On the meta device they would import sympy or torch's compiler, which takes seconds."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (Tensor.normal_, Tensor.uniform_, nn.init.normal_, nn.init.uniform_, nn.init.kaiming_uniform_):
            return args[0] if args else kwargs["tensor"]
        return function(*args, **kwargs or {})


@dataclass(frozen=True)
class Checkpoint:
    config: Any  # the settings of some kind of model
    weights: dict[str, Tensor]
    run: dict[str, Any] = field(default_factory=dict)  # the settings and progress of the training that made it
    optimizer: dict[str, Tensor] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        groups = {"weights": self.weights, "optimizer": self.optimizer}
        tensors = {f"{group}/{name}": t.contiguous() for group, named in groups.items() for name, t in named.items()}
        model = self.config.model_dump()
        frame = model.get("frame", "any")
        header = {"version": VERSION, "kind": model["kind"], "frame": frame, "model": model, "run": self.run}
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
            added = FORMAT_1_LACKS if header["version"] == 1 and header["model"]["kind"].startswith("sparse") else {}
            config = _Described.parse({"model": header["model"] | added}, path).model
            weights, optimizer = groups.values()
            if added and isinstance(config, SparseConfig) and config.compass:  # all in format 1 have one
                weights, optimizer = with_new_layers(config, weights), with_more_logits(optimizer)
            return cls(config, weights, header["run"], optimizer)
        except (SafetensorError, json.JSONDecodeError, KeyError, TypeError):
            hint = ": `import-convonet` converts the reference's" if path.suffix in (".pt", ".pth") else ""
            raise InputError(f"{path} is damaged, or is not a sparse-convonet checkpoint{hint}") from None

    def model(self, engine: EngineName = "native", name: object = "the checkpoint") -> Model:
        """On the CPU, in float32."""
        with (
            torch.device("meta"),
            _Undrawn(),
        ):  # nothing is allocated or drawn at random, whatever sizes the header claims
            model = build_model(self.config, engine)
        wanted = model.state_dict()
        fits = {key: w.shape for key, w in self.weights.items()} == {key: w.shape for key, w in wanted.items()}
        if not fits or not all(weight.isfinite().all() for weight in self.weights.values()):
            raise InputError(f"{name} is damaged: its weights are not finite, or do not fit its model")
        laid_out = {key: torch.empty_strided(w.shape, wanted[key].stride()).copy_(w) for key, w in self.weights.items()}
        model.load_state_dict(laid_out, assign=True)
        return model


def load_model(path: Path | str | None = None, device: str | None = None, engine: EngineName = "native") -> Model:
    """The model in a checkpoint, by default the one that ships with the package, on a GPU if there is one.

    Its weights are frozen, so that using it builds no graph. `model.requires_grad_()` asks for their gradients.
    """
    model = Checkpoint.read(Path(path or SHIPPED)).model(engine, path)
    return model.to(choose_device(device, engine)).eval().requires_grad_(False)
