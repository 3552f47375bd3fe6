"""Whole models' gradients in float32, against finite differences in float64."""

import copy
import warnings
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.nn.utils import vector_to_parameters
from torch.testing import assert_close

from sparse_convonet import Cloud, InputError, budget, load_model, reconstruct
from sparse_convonet.models import SparseConfig, build_model, prepare
from sparse_convonet.reconstruction import encode_scan, mesh_field
from sparse_convonet.sparse import grid
from sparse_convonet.training import Config

STEP = 1e-8
SPARSE = {"width": 8, "volume": (8, 8), "planes": (4,), "compass": (8, 8), "compass_planes": (4,)}
GRIDS = [f"{name}={{resolution: 8, levels: 1, channels: 8}}" for name in ("planes", "volume")]
PAPERS = {
    "dense_combined": GRIDS,
    "dense_windows": [GRIDS[1], "window=4", "crop=4", "voxel_size=0.2"],
    "voxels_grid32": [GRIDS[1]],
    "onet": ["code=8", "pointnet_width=8", "decoder_width=8", "blocks=2"],
    "pointconv": ["decoder_width=8"],
    "sparse_vol": ["resolution=8", *(f"{key}={np.array(value).tolist()}" for key, value in SPARSE.items())],
}


@pytest.fixture
def ball():
    """Points on an ellipsoid in the unit cube, their normals, and queries near them."""
    torch.manual_seed(0)
    rays, radii = normalize(torch.randn(400, 3).double()), torch.tensor([0.45, 0.3, 0.35])
    return rays * radii, rays / radii, (rays * radii)[:40] + 0.02 * torch.randn(40, 3)


def unsettled(config, engine="native"):
    """Some weights start at zero, and would block gradients."""
    model = build_model(config, engine).eval()
    for weight in model.parameters():
        weight.data += 0.03 * torch.randn_like(weight)
    return model


@contextmanager
def in_float64(model):
    twin, mapped = copy.deepcopy(model).double().requires_grad_(False), grid._mapped
    twin.engine_name = "reference"
    with (
        patch.object(torch.Tensor, "float", torch.Tensor.double),
        patch.object(grid, "_mapped", lambda *arguments: mapped(*arguments[:-1], torch.float64)),
    ):
        yield twin


def losses(field, queries):
    """A plain loss and an eikonal one."""
    queries = queries.clone().requires_grad_()
    total = field.occupancy(queries).sum()
    (slopes,) = torch.autograd.grad(total, queries, create_graph=True)
    return torch.stack([total, (slopes.norm(dim=1) - 1).square().sum()])


def check_gradients(model, inputs, queries, field, encode):
    """Along a random direction in each input, and one in all weights. `encode` takes a model and such inputs."""
    leaves = [*inputs, *model.parameters()]
    gradients = [torch.autograd.grad(loss, leaves, retain_graph=True) for loss in losses(field, queries)]
    norms = torch.stack([gradient.norm() for gradient in gradients[0]])
    scales = 1 / (1 + 1000 * norms / norms.max())  # so that a small gradient counts as much as a large one
    with in_float64(model) as twin:

        def at(moves):
            values = [leaf.detach().double() + STEP * moves.get(index, 0) for index, leaf in enumerate(leaves)]
            vector_to_parameters(torch.cat([w.flatten() for w in values[len(inputs) :]]), twin.parameters())
            return losses(encode(twin, *values[: len(inputs)]), queries).detach()

        here = at({})
        for group in [*([index] for index in range(len(inputs))), range(len(inputs), len(leaves))]:
            moves = {index: scales[index] * torch.randn(leaves[index].shape).double() for index in group}
            if group == [0] and model.frame == "metres":  # the outermost points place the windows, which stay fixed
                moves[0][torch.cat([inputs[0].argmin(0), inputs[0].argmax(0)])] = 0
            for found, expected in zip(gradients, (at(moves) - here) / STEP, strict=True):
                terms = torch.cat([(found[index] * moves[index]).flatten() for index in group])
                assert abs(terms.sum() - expected) < 2e-3 * terms.norm()


@pytest.mark.parametrize(
    ("engine", "passes", "with_normals"),
    [("native", 1, False), ("native", 3, True), ("minkowski", 3, False)],
    indirect=["engine"],
)
def test_the_sparse_models_gradients_are_those_on_a_fixed_grid(request, engine, ball, passes, with_normals):
    points, normals, queries = ball
    model = unsettled(SparseConfig(**SPARSE, passes=passes), request.node.callspec.params["engine"])
    inputs = [part.requires_grad_() for part in (points, normals)[: 1 + with_normals]]
    scan = prepare(points, normals if with_normals else None, 0.06, finer=0, with_rows=True)

    def encode(model, points, normals=None):
        directions = scan.directions.double() if normals is None else normalize(normals[scan.rows] @ scan.grid.axes)
        xyz = scan.grid.to_voxels(points[scan.rows])
        return model.encode_prepared(replace(scan, points=xyz, directions=directions))

    field = model.encode(*inputs, voxel_size=0.06)
    assert sum(len(blocks) > 0 for blocks in field.octree.blocks.values()) == passes - 1
    check_gradients(model, inputs, queries, field, encode)


@pytest.mark.parametrize("name", PAPERS)
def test_the_papers_models_gradients_are_those_of_encode(ball, name):
    kind = ["model.kind=sparse_cube", "data.source=paper"] * (name == "sparse_vol")
    model = unsettled(Config.load(name, [*kind, *(f"model.{change}" for change in PAPERS[name])]).model)
    if name == "pointconv":
        model.pointnet.fine.count, model.pointnet.coarse.count = 8, 4
    inputs = (torch.rand(6, 6, 6) if model.input == "voxels" else ball[0][:60]).requires_grad_()
    check_gradients(model, [inputs], ball[2], model.encode(inputs), type(model).encode)


def test_gradients_return_to_the_rows_and_tensors_of_a_cloud(ball):
    (points, normals, queries), model = ball, unsettled(SparseConfig(**SPARSE, passes=1)).requires_grad_(False)
    sensors = (points + normals).requires_grad_()
    messy = [torch.cat([torch.full((1, 3), torch.nan), part.flip(0)]).requires_grad_() for part in (points, normals)]
    for cloud in (Cloud(*messy), Cloud(points.requires_grad_(), sensors=sensors)):
        model.encode(cloud).occupancy(queries).sum().backward()
    # Here a direction is the sensor less the point, so the sensor's gradient is also taken from the point's.
    for part, expected in zip(messy, (points.grad + sensors.grad, sensors.grad), strict=True):
        assert_close(part.grad[1:].flip(0), expected, rtol=1e-3, atol=1e-5)
        assert expected.any() and not part.grad[0].any()


def test_a_graph_is_built_only_on_request_and_changes_no_answer(ball):
    (points, _, queries), model = ball, load_model()
    model.exact = True
    with torch.autograd.graph.saved_tensors_hooks(lambda _: pytest.fail("a graph was built"), lambda saved: saved):
        plain = model.encode(points)
        expected = plain.occupancy(queries).numpy()
    field = model.requires_grad_().encode(points.requires_grad_())
    assert field.occupancy(queries).requires_grad and np.array_equal(field.occupancy(queries.numpy()), expected)
    assert np.array_equal(mesh_field(field, points).vertices, mesh_field(plain, points).vertices)


def test_a_gradient_that_cannot_be_given_is_named(ball):
    points, normals, _ = (part.requires_grad_() for part in ball)
    model = unsettled(SparseConfig(**SPARSE, passes=1))
    with pytest.warns(UserWarning, match="reaches the directions: they were not used"):
        model.encode(points, 0 * normals)
    with pytest.warns(UserWarning, match="reaches the normals: this model reads only the points"):
        unsettled(Config.load("onet", [f"model.{change}" for change in PAPERS["onet"]]).model).encode(Cloud(*ball[:2]))
    with pytest.warns(UserWarning, match="reaches the points or weights: encode_scan builds no graph"):
        encode_scan(points, model)
    with warnings.catch_warnings(action="error", category=UserWarning):
        reconstruct(points, load_model().requires_grad_())
    with budget.within(1), pytest.raises(InputError, match="graph for gradients needs"):
        model.encode(points)
