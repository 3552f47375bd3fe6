"""The public layers, against dense PyTorch."""

import re
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from test_engines import SIDE, assert_same_with_gradients, dense, every_engine, leaves, scatter
from torch.nn import functional
from torch.testing import assert_close

from sparse_convonet import InputError, sparse
from sparse_convonet.sparse import Points, SparseTensor, Voxels, reference, voxelize

STAYING, STRIDED = [(1, 1), (3, 1), (5, 1)], [(2, 2), (3, 2)]
VOXEL = 0.03
fast_engines = pytest.mark.parametrize("engine", ["native", "minkowski", "reference"], indirect=True)


def tensor(engine=reference, count=30, channels=3, scale=1):
    """Two scenes in a cube of SIDE / 2 voxels, or SIDE / 4 of twice the size."""
    points = scatter(count)
    voxels = voxelize(Points((points.xyz / 2 + 2) * VOXEL, points.batch), engine, (scale * VOXEL,) * 3)[0]
    return SparseTensor(voxels, *leaves((len(voxels), channels)))


def read(volume, voxels):
    return volume.movedim(1, -1)[voxels.batch, *voxels.coordinates.T]


def present(x):
    return dense(x.with_features(torch.ones(len(x.voxels), 1)))


def dense_weight(layer):
    torch.nn.init.normal_(layer.bias)
    return layer.weight.unflatten(0, (layer.size,) * 3).permute(4, 3, 0, 1, 2)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def check_against_conv3d(engine, size, stride, target=None):
    x, layer = tensor(engine), sparse.Conv(3, 5, size, stride)
    volume = functional.conv3d(dense(x), dense_weight(layer), layer.bias, stride, (size - 1) // 2)
    y = layer(x, target)
    assert_same_with_gradients(y.features, read(volume, y.voxels), [x.features, layer.weight, layer.bias])
    return x, y


@every_engine
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (5, 1), (3, 2)])  # test_engines.py has the other two
def test_kernels_match_conv3d(engine, size, stride):
    x, y = check_against_conv3d(engine, size, stride)
    expected = functional.max_pool3d(present(x), stride)
    assert torch.equal(present(y), functional.pad(expected, (0, SIDE - SIDE // stride) * 3))


@fast_engines
@pytest.mark.parametrize(("size", "stride"), STAYING + STRIDED)
def test_a_convolution_goes_onto_chosen_voxels(engine, size, stride):
    check_against_conv3d(engine, size, stride, tensor(engine, count=8, scale=stride).voxels)


@every_engine
@pytest.mark.parametrize("size", [2, 3])
def test_transposed_kernels_match_conv_transpose3d(engine, size):
    x, layer = tensor(engine, count=8, scale=2), sparse.ConvTranspose(3, 5, size)
    weight = dense_weight(layer).transpose(0, 1)
    volume, y = functional.conv_transpose3d(dense(x), weight, layer.bias, 2, size - 2), layer(x, tensor(engine).voxels)
    assert_same_with_gradients(y.features, read(volume, y.voxels), [x.features, layer.weight, layer.bias])


@fast_engines
@pytest.mark.parametrize("size", [2, 3])
def test_generative_layers_grow_all_that_their_kernels_reach(engine, size):
    x = sparse.Conv(3, 3)(tensor(engine, count=3, scale=2))  # an engine has met it at its own size first
    layer = sparse.GenerativeConvTranspose(3, 2, size, bias=False)
    weight = layer.weight.unflatten(0, (size,) * 3).permute(3, 4, 0, 1, 2)
    volume = functional.conv_transpose3d(dense(x), weight, None, 2, size - 2)[..., :SIDE, :SIDE, :SIDE]
    y = layer(x)
    assert torch.equal(present(y) > 0, volume.any(1, keepdim=True)) and list(layer.state_dict()) == ["weight"]
    assert_same_with_gradients(dense(y), volume, [x.features, layer.weight])


@settings(max_examples=10)
@given(st.integers(0, 2**31), st.integers(0, 100), st.sampled_from([1, 5]), st.sampled_from([0, -4, -130_000]))
def test_the_fused_map_of_any_size_is_the_reference(seed, count, size, offset):
    torch.manual_seed(seed)
    voxels = voxelize(scatter(count, offset), reference)[0]
    fused = sparse.load_engine("native", torch.device("cpu")).convolve
    assert torch.equal(fused.neighbours(voxels, size), reference.neighbours(voxels, size))


@pytest.mark.parametrize(("size", "stride"), STAYING + STRIDED)
def test_pooling_matches_dense_pooling_of_the_voxels_that_are_present(size, stride):
    x, window = tensor(), (size, stride, (size - 1) // 2)
    count = functional.avg_pool3d(present(x), *window, divisor_override=1).clamp(min=1)
    totals = [functional.avg_pool3d(dense(x), *window, divisor_override=1) for _ in range(2)]
    highest = functional.max_pool3d(dense(x) - 99 * (1 - present(x)), *window)
    for reduction, volume in {"sum": totals[0], "mean": totals[1] / count, "max": highest}.items():
        y = sparse.Pool(reduction, size, stride)(x)
        assert_same_with_gradients(y.features, read(volume, y.voxels), [x.features])


@pytest.mark.parametrize(("reduction", "reduce"), [("max", torch.amax), ("mean", torch.mean), ("sum", torch.sum)])
def test_points_are_reduced_into_voxels_and_voxels_into_scenes(reduction, reduce):
    points = [torch.tensor([[0.1, 0, 0], [-0.1, 0, 0], [0.4, 0.4, 0]]), torch.zeros(0, 3), torch.zeros(1, 3)]
    a, b, c = features = leaves((3, 2), (0, 2), (1, 2))
    x = sparse.from_points(points, features, 0.5, reduction)
    assert x.voxels.coordinates.tolist() == [[-1, 0, 0], [0, 0, 0], [0, 0, 0]] and x.voxels.batch.tolist() == [0, 0, 2]
    assert_close(x.features, torch.stack([a[1], reduce(a[::2], 0), c[0]]))
    expected = torch.stack([reduce(torch.stack([a[1], reduce(a[::2], 0)]), 0), b.sum(0), c[0], b.sum(0)])
    assert_close(sparse.GlobalPool(reduction)(x), expected[:3])
    assert_same_with_gradients(sparse.GlobalPool(reduction)(x, 4), expected, [a, c])


def test_features_are_read_back_at_points():
    x = sparse.from_points(torch.tensor([[0, 0, 0], [1, 0, 0]]).numpy(), torch.tensor([[2], [6]]))
    queries = torch.tensor([[0.75, 0.5, 0.5], [1.5, 0.5, 0.5], [0, 0, 2.0**36], [1, -(2.0**18), 0]])
    assert x.at(queries).T.tolist() == [[2, 6, 0, 0]] and x.interpolate(queries).T.tolist() == [[3, 6, 0, 0]]


def test_tensors_on_different_voxels_add_join_and_prune():
    x, y = tensor(), tensor()
    assert_same_with_gradients(dense(x + y), dense(x) + dense(y), [x.features, y.features])
    assert_close(dense(sparse.cat(x, y)), torch.cat([dense(x), dense(y) * present(x)], dim=1))
    assert_same_with_gradients(dense(x.pruned(x.features[:, 0] > 0)), dense(x) * (dense(x)[:, :1] > 0), [x.features])
    assert (sparse.Conv(3, 3, 3, 2)(x) + sparse.Pool()(x)).voxels is x.voxels.parents()


@fast_engines
def test_a_tensor_that_was_pruned_to_nothing_passes_every_layer(engine):
    x = tensor(engine)
    layers = sparse.Conv(3, 4, 5), sparse.Conv(4, 4, 3, 2), sparse.Pool(), sparse.GenerativeConvTranspose(4, 2, 3)
    y = torch.nn.Sequential(*layers)(x.pruned(torch.zeros(len(x.voxels), dtype=torch.bool)))
    out = y.at(scatter(1)) + y.interpolate(scatter(1)) + sparse.GlobalPool()(y, 2)
    assert not out.any() and not torch.autograd.grad(out.sum(), x.features)[0].any()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        *((lambda x, k=k: sparse.Conv(3, 3, *k), "not size") for k in [(2, 1), (4, 1), (7, 1), (1, 2), (5, 2), (3, 3)]),
        (lambda x: sparse.Conv(3, 3, (3, 3, 1)), "not size"),
        (lambda x: sparse.Conv(0, 3), "at least one channel"),
        (lambda x: sparse.ConvTranspose(3, 3, 5), "not size"),
        (lambda x: sparse.ConvTranspose(3, 3, 3, 1), "has stride 2"),
        (lambda x: sparse.Pool("median"), "unknown reduction"),
        (lambda x: sparse.Pool(size=4), "not size"),
        (lambda x: sparse.Conv(4, 3)(x), "does not fit 3 channels"),
        (lambda x: sparse.ConvTranspose(3, 3)(x, x.voxels.parents()), "target must have"),
        (lambda x: sparse.GenerativeConvTranspose(1, 1)(sparse.from_points(torch.full((1, 3), 1e5))), "would lie"),
        (lambda x: sparse.GlobalPool()(x, 1), "at least 2 scenes"),
        (lambda x: x + sparse.Pool()(x), "cannot be combined"),
        (lambda x: x.pruned(torch.arange(len(x.voxels))), "booleans"),
        (lambda x: x.with_features(x.features[1:]), "must have shape"),
        (lambda x: sparse.from_points(torch.zeros(5, 4)), r"\(N, 3\)"),
        (lambda x: sparse.from_points(torch.zeros(5, 3), torch.zeros(4, 1)), "must have shape"),
        (lambda x: sparse.from_points(torch.zeros(5, 3), voxel_size=-1), "positive"),
        (lambda x: sparse.from_points(Points(torch.zeros(1, 3), torch.tensor([-1]))), "numbered from 0"),
    ],
)
def test_mistakes_are_refused_in_one_line(mistake, message):
    with pytest.raises(InputError, match=rf"\A.*{message}.*\Z"):
        mistake(tensor())


@every_engine
def test_a_gradient_in_the_queries_has_the_derivatives_of_finite_differences(engine):
    voxels = voxelize(Points.of(2 * torch.rand(12, 3)), engine)[0]
    inputs = torch.randn(len(voxels), 2).double().requires_grad_(), (2 * torch.rand(4, 3)).double().requires_grad_()

    def sample(features, xyz):
        return engine.interpolate([SparseTensor(voxels, features)], Points.of(xyz))

    assert torch.autograd.gradcheck(sample, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(sample, inputs, fast_mode=True)


@every_engine
def test_an_eikonal_loss_reaches_a_layers_weights(engine):
    layer, queries, found = sparse.Conv(3, 1, 1), (VOXEL * (2 + 4 * torch.rand(20, 3))).requires_grad_(), []
    x = tensor(engine)
    volume = functional.conv3d(dense(x), dense_weight(layer), layer.bias) * present(x)
    exact = SparseTensor(Voxels(x.voxels.keys, x.voxels.cell, reference), read(volume, x.voxels))
    for y in (layer(x), exact):
        (slopes,) = torch.autograd.grad(y.interpolate(queries).tanh().sum(), queries, create_graph=True)
        found.append((slopes.norm(dim=1) - 1).square())
    assert_same_with_gradients(*found, [x.features, layer.weight, layer.bias])


@every_engine
def test_a_second_derivative_through_a_convolution_is_refused_and_not_dropped(engine):
    x = tensor(engine)
    with pytest.raises(InputError, match="create_graph"):
        torch.autograd.grad(sparse.Conv(3, 3, 1)(x).features.sum(), x.features, create_graph=True)


def test_the_manuals_example_learns():
    page = (Path(__file__).parents[2] / "docs/layers.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert names["accuracy"] > 0.9
