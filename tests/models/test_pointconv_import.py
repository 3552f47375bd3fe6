"""Weights in the reference's names and shapes, against a plain numpy PointConv that reads them by those names."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import yaml
from scipy.spatial.distance import cdist
from scipy.special import softmax

from sparse_convonet import InputError, load_model
from sparse_convonet.cli.import_convonet import import_convonet

MLPS = {"sa1": (6, 64, 64, 128), "sa2": (131, 128, 128, 256), "sa3": (259, 256, 512, 1024)}
MLPS |= {"fp3": (1280, 256, 256), "fp2": (384, 256, 128), "fp1": (128, 128, 128, 32)}
RNG = np.random.default_rng(0)


def random_weights(hidden):
    weights = {}

    def layer(name, source, target, *kernel):
        weights[f"{name}.weight"] = RNG.normal(0, source**-0.5, (target, source, *kernel))
        weights[f"{name}.bias"] = RNG.normal(0, 0.1, target)

    for name, widths in MLPS.items():
        for index, (source, target) in enumerate(pairwise(widths)):
            layer(f"encoder.{name}.mlp_convs.{index}", source, target, *[1] * (2 if name[0] == "s" else 1))
            for part, mean in {"weight": 1.5, "bias": 0, "running_mean": 0, "running_var": 1}.items():
                weights[f"encoder.{name}.mlp_bns.{index}.{part}"] = RNG.normal(mean, 0.1, target)
            weights[f"encoder.{name}.mlp_bns.{index}.num_batches_tracked"] = np.array(7)
    layer("decoder.fc_p", 3, hidden), layer("decoder.fc_out", hidden, 1)
    for index in range(5):
        layer(f"decoder.fc_c.{index}", 32, hidden)
        for part in ("fc_0", "fc_1"):
            layer(f"decoder.blocks.{index}.{part}", hidden, hidden)
    return weights


def plain_logits(weights, points, queries):
    def linear(name, x):
        return x @ weights[f"{name}.weight"].reshape(-1, x.shape[-1]).T + weights[f"{name}.bias"]

    def mlp(name, *parts):
        x = np.concatenate(parts, axis=-1)
        for index in range(len(MLPS[name]) - 1):
            norm = {key.rpartition(".")[2]: value for key, value in weights.items() if f"{name}.mlp_bns.{index}" in key}
            x = linear(f"encoder.{name}.mlp_convs.{index}", x) - norm["running_mean"]
            x = (x / np.sqrt(norm["running_var"] + 1e-5) * norm["weight"] + norm["bias"]).clip(0)
        return x

    def abstract(name, xyz, features, count, radius, neighbours):
        distances, centres = cdist(xyz, xyz), [0]
        while len(centres) < count:
            centres.append(distances[centres].min(axis=0).argmax())
        balls = np.array([np.resize(np.flatnonzero(distances[centre] <= radius), neighbours) for centre in centres])
        return xyz[centres], mlp(name, xyz[balls] - xyz[centres, None], features[balls]).max(axis=1)

    def spread(features, sources, targets):
        squares = cdist(targets, sources, "sqeuclidean")
        shares = (squares <= np.sort(squares)[:, 2:3]) / (squares + 1e-8)
        return shares / shares.sum(axis=1, keepdims=True) @ features

    fine_xyz, fine = abstract("sa1", points, points, 512, 0.2, 32)
    coarse_xyz, coarse = abstract("sa2", fine_xyz, fine, 128, 0.4, 64)
    coarse = mlp("fp3", coarse, np.tile(mlp("sa3", coarse_xyz, coarse).max(axis=0), (128, 1)))
    features = mlp("fp1", spread(mlp("fp2", fine, spread(coarse, coarse_xyz, fine_xyz)), fine_xyz, points))
    read, x = (
        softmax(-cdist(queries, points, "sqeuclidean") / 0.2**2, axis=1) @ features,
        linear("decoder.fc_p", queries),
    )
    for index in range(5):
        x = x + linear(f"decoder.fc_c.{index}", read)
        x = x + linear(f"decoder.blocks.{index}.fc_1", linear(f"decoder.blocks.{index}.fc_0", x.clip(0)).clip(0))
    return linear("decoder.fc_out", x.clip(0))[:, 0]


@pytest.mark.parametrize(
    ("data", "decoder", "frame"),
    [({"multi_files": 10}, {}, "room"), ({"path": "data/ShapeNet"}, {"hidden_size": 32}, "object")],
)
def test_both_published_configs(tmp_path, data, decoder, frame):
    def imported(**changes):
        kernel = {"sample_mode": "gaussian", "gaussian_val": 0.2, **decoder, **changes}
        model = {
            "encoder": "pointnet_plus_plus",
            "decoder": "simple_local_point",
            "decoder_kwargs": kernel,
            "c_dim": 32,
        }
        (tmp_path / "a.yaml").write_text(yaml.safe_dump({"data": data, "model": model, "test": {"threshold": 0.2}}))
        import_convonet(tmp_path / "a.pt", tmp_path / "a.yaml", tmp_path)
        return load_model(tmp_path / "a.safetensors", "cpu")

    weights = random_weights(decoder.get("hidden_size", 256))
    torch.save({"model": {name: torch.from_numpy(value) for name, value in weights.items()}}, tmp_path / "a.pt")
    model, points, queries = imported(), RNG.uniform(-0.5, 0.5, (600, 3)), RNG.uniform(-0.5, 0.5, (50, 3))
    with torch.no_grad():
        logits = model.decode(model.features(torch.tensor(points[None]).float()), torch.tensor(queries[None]).float())
    np.testing.assert_allclose(logits[0], plain_logits(weights, points, queries), rtol=1e-3, atol=1e-3)
    assert (model.frame, model.config.threshold) == (frame, 0.2)
    with pytest.raises(InputError, match="sample_mode: inverse"):
        imported(sample_mode="inverse")
