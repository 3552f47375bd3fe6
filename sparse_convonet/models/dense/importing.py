"""Configs and checkpoints of the paper's reference implementation, turned into ours."""

import re
from pathlib import Path
from typing import Any

from torch import Tensor

from ...errors import InputError
from ...settings import Tree, merged, read_yaml
from ..baselines.pointconv import PointConvConfig
from ..checkpoint import Checkpoint
from ..unit_cube import CubeConfig
from .config import DenseConfig, WindowsConfig
from .torch_files import read_state_dict

# What the reference's default.yaml says, for a config that has left its repository.
DEFAULTS: Tree = {"data": {"padding": 0.1}, "model": {"c_dim": 512}, "test": {"threshold": 0.5}}
POINTS, VOXELS, CROPS = "pointnet_local_pool", "voxel_simple_local", "pointnet_crop_local_pool"
POINTCONV = "pointnet_plus_plus"
RENAMES: list[tuple[str, Any]] = [  # applied in turn
    (r"^module\.", ""),
    (r"^encoder\.sa1", "encoder.fine.mlp"),
    (r"^encoder\.sa2", "encoder.coarse.mlp"),
    (r"^encoder\.sa3", "encoder.whole"),
    (r"^encoder\.fp3", "encoder.to_coarse"),
    (r"^encoder\.fp2", "encoder.to_fine"),
    (r"^encoder\.fp1", "encoder.to_points"),
    (r"mlp_(convs|bns)\.(\d)", lambda layer: str(3 * int(layer[2]) + (layer[1] == "bns"))),  # and a ReLU
    (r"^encoder\.unet\.", "grids.planes."),
    (r"^encoder\.unet3d\.", "grids.volume."),
    (r"^encoder\.conv_in", "embed"),
    (r"^encoder\.", "pointnet."),
    (r"up_convs\.(\d+)\.upconv", r"raises.\1"),
    (r"down_convs|encoders", "downs"),
    (r"up_convs|decoders", "ups"),
    (r"basic_module\.SingleConv1\.groupnorm|\bconv1", "0"),
    (r"basic_module\.SingleConv1\.conv", "1"),
    (r"\bconv2", "2"),
    (r"basic_module\.SingleConv2\.groupnorm", "3"),
    (r"basic_module\.SingleConv2\.conv", "4"),
    (r"fc_pos|fc_p", "embed"),
    (r"decoder\.fc_c", "decoder.reads"),
    (r"fc_c|fc_out|conv_final|final_conv", "out"),
    (r"fc_0", "first"),
    (r"fc_1", "second"),
]
FIXED = {"up_mode": "transpose", "layer_order": "gcr", "num_groups": 8, "testing": False}  # in every published U-Net


def import_convonet(weights: Path, config: Path) -> Checkpoint:
    """From a torch file, which is read without running its code, and the YAML config that it was trained with."""
    try:
        ours = translate_config(_read_config(config), config)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{config} is not a complete ConvONet config: {type(error).__name__} {error}") from None
    checkpoint = Checkpoint(ours, rename_weights(_read_weights(weights)))
    try:
        checkpoint.model()
    except InputError:
        raise InputError(f"the weights in {weights} are not finite, or not those of the model in {config}") from None
    return checkpoint


def rename_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    weights = {
        name: weight.flatten(1) if "mlp_convs" in name and weight.dim() > 1 else weight
        for name, weight in weights.items()
    }
    for pattern, ours in RENAMES:
        weights = {re.sub(pattern, ours, name): weight for name, weight in weights.items()}
    return weights


def translate_config(theirs: Tree, source: Path | str = "the config") -> CubeConfig:
    """Keys that are left out have the defaults of the reference's constructors."""
    model, data = theirs["model"], theirs["data"]
    encoder, decoder, kind = model.get("encoder_kwargs", {}), model.get("decoder_kwargs", {}), model.get("encoder")
    if kind not in (POINTS, VOXELS, CROPS, POINTCONV):
        raise InputError(
            f"{source}: only the encoders {POINTS}, {VOXELS}, {CROPS} and {POINTCONV} are imported, not {kind}"
        )
    is_room = "room" in f"{data.get('classes')} {Path(data.get('path', '')).name}".lower() or data.get("multi_files")
    is_partial = data.get("input_type") == "partial_pointcloud"
    ours = {
        "frame": "room" if is_room else "object",
        "input": "voxels" if kind == VOXELS else "partial" if is_partial else "points",
        "padding": data["padding"],
        "threshold": theirs["test"]["threshold"],
        "width": model["c_dim"],
    }
    if kind == POINTCONV:
        return PointConvConfig.parse(ours | _kernel(decoder, source), source)
    ours |= {
        "pointnet_width": encoder.get("hidden_dim", 128),
        "pointnet_blocks": encoder.get("n_blocks", 5),
        "pooling": encoder.get("scatter_type", "max"),
        "voxel_kernel": encoder.get("kernel_size", 3),
        "sampling": decoder.get("sample_mode", "bilinear").replace("bilinear", "linear"),
        "decoder": {
            "width": decoder.get("hidden_size", 256),
            "blocks": decoder.get("n_blocks", 5),
            "leaky": decoder.get("leaky", False),
        },
        **_grids(encoder, kind, source),
    }
    if kind != CROPS:
        return DenseConfig.parse(ours, source)
    return WindowsConfig.parse(merged(ours, _windows(model, data, ours)), source)


def _kernel(decoder: Tree, source: Path | str) -> Tree:
    for key, value in {
        "sample_mode": "gaussian",
        "n_blocks": 5,
        "leaky": False,
    }.items():  # as in both published configs
        if decoder.get(key, value) != value:
            raise InputError(f"{source}: a PointConv with {key}: {decoder[key]} is not imported")
    return {"spread": decoder["gaussian_val"], "decoder_width": decoder.get("hidden_size", 256)}


def _grids(encoder: Tree, kind: str, source: Path | str) -> Tree:
    names, grids = encoder.get("plane_type", "xz"), {}
    flat, solid = (encoder[f"{name}_kwargs"] if encoder.get(name) else None for name in ("unet", "unet3d"))
    for key, value in [*(flat or {}).items(), *(solid or {}).items()]:
        if FIXED.get(key, value) != value:
            raise InputError(f"{source}: a U-Net with {key}: {value} is not imported")
    if "grid" in names:
        levels, channels = (0, 1) if solid is None else (solid.get("num_levels", 4), solid.get("f_maps", 64))
        grids["volume"] = {"resolution": encoder.get("grid_resolution"), "levels": levels, "channels": channels}
    axes = [name for name in ("xz", "xy", "yz") if name in names]
    if axes and not (kind == VOXELS and grids):  # the voxel encoder ignores planes beside a volume
        levels, channels = (0, 1) if flat is None else (flat.get("depth", 5), flat.get("start_filts", 64))
        resolution = encoder.get("plane_resolution", 512 if kind == VOXELS else None)
        merge = (flat or {}).get("merge_mode", "concat")
        grids["planes"] = {
            "resolution": resolution,
            "levels": levels,
            "channels": channels,
            "axes": axes,
            "merge": merge,
        }
    return grids


def _windows(model: Tree, data: Tree, ours: Tree) -> Tree:
    """A window's input is its queries and the 3D U-Net's reach, rounded up to suit the U-Nets."""
    grids = {name: ours[name] for name in ("planes", "volume") if name in ours}
    first = next(iter(grids.values()))
    if window := data.get("query_vol_size"):
        reach, multiple = 4 << model["encoder_kwargs"]["unet3d_kwargs"]["num_levels"], 1 << max(first["levels"] - 1, 0)
        resolution = -(-(window + reach - 1) // multiple) * multiple
    else:
        resolution, window = first["resolution"], first["resolution"] // 2
    position = "waves" if model.get("pos_encoding") == "sin_cos" else "local"
    return {
        "kind": "windows",
        "frame": "metres" if data["unit_size"] >= 0.01 else "room",  # its unit-cube rooms have voxels of 0.005
        "voxel_size": data["unit_size"],
        "window": window,
        "crop": min(window, 25),
        "position": position if model.get("local_coord") else "global",
        **{name: {"resolution": resolution} for name in grids},
    }


def _read_config(path: Path, heirs: tuple[Path, ...] = ()) -> Tree:
    """The reference's paths start at its repository's root, which is some folder above the config."""
    if path.resolve() in heirs:
        raise InputError(f"{path} inherits from itself")
    values = read_yaml(path)
    name = values.pop("inherit_from", None)
    roots = [*path.absolute().parents, *([Path.cwd()] if name else [])]
    candidates = (root / (name or "configs/default.yaml") for root in roots)
    parent = next((candidate for candidate in candidates if candidate.is_file()), None)
    if name and parent is None:
        raise InputError(f"{path} inherits from {name}, which is in no folder above it")
    if name and parent:
        return merged(_read_config(parent, (*heirs, path.resolve())), values)
    return merged(merged(DEFAULTS, read_yaml(parent) if parent else {}), values)


def _read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        weights = read_state_dict(path, "model")
        return {str(name): weight.detach().float().clone() for name, weight in weights.items()}
    except Exception:  # a damaged pickle raises almost anything
        raise InputError(f"{path} is not a torch file of plain tensors with a state dict under 'model'") from None
