"""The fused kernels against the reference, and the reference against dense PyTorch."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from sparse_convonet.errors import InputError
from sparse_convonet.sparse import Grid, Points, SparseTensor, average, cpu, keys, reference, voxelize

SIDE = 8
KINDS = ["submanifold", "strided", "transposed"]
seeds, channels = st.integers(0, 2**31), st.integers(1, 70)
offsets = st.sampled_from([0, -4, -77, 100_000, -130_000])


def scatter(count, offset=0):
    return Points.of(*(torch.rand(count, 3) * (SIDE - 0.1) + offset for _ in range(2)))


def voxel_pair(kind, count, offset=0):
    voxels = voxelize(scatter(count, offset), reference)[0]
    if kind == "submanifold":
        return voxels, voxels
    return voxels, voxels.parents() if kind == "strided" else voxels.children(torch.rand(len(voxels), 8) < 0.6)


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_same_with_gradients(ours, theirs, inputs):
    assert_close(ours, theirs, rtol=1e-4, atol=1e-3)
    probe = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(out, inputs, probe) for out in (ours, theirs)), rtol=1e-4, atol=1e-3)


def dense(x):
    coords, batch = keys.unpack(x.voxels.keys)
    volume = torch.zeros(2, SIDE, SIDE, SIDE, x.features.shape[1])
    return volume.index_put((batch, *coords.T), x.features).movedim(-1, 1)


@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds, count=st.integers(0, 600), c_in=channels, c_out=channels, offset=offsets)
def test_fused_convolution_matches_reference(kind, seed, count, c_in, c_out, offset):
    torch.manual_seed(seed)
    source, target = voxel_pair(kind, count, offset)
    inputs = features, weight, bias = leaves((len(source), c_in), (27 if source is target else 8, c_in, c_out), c_out)
    ours, theirs = (
        engine.convolve(SparseTensor(source, features), weight, bias, target) for engine in (cpu, reference)
    )
    assert_same_with_gradients(ours, theirs, inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_reference_convolution_matches_dense(kind):
    torch.manual_seed(0)
    source, target = voxel_pair(kind, 200)
    size = 3 if source is target else 2
    inputs = features, weight, bias = leaves((len(source), 5), (size**3, 5, 7), 7)
    x, kernel = SparseTensor(source, features), weight.view(size, size, size, 5, 7).permute(4, 3, 0, 1, 2)
    if kind == "transposed":
        volume = functional.conv_transpose3d(dense(x), kernel.transpose(0, 1), bias, stride=2)
    else:
        volume = functional.conv3d(dense(x), kernel, bias, stride=4 - size, padding=size - 2)
    coords, batch = keys.unpack(target.keys)
    expected = volume.movedim(1, -1)[batch, *coords.T]
    assert_same_with_gradients(reference.convolve(x, weight, bias, target), expected, inputs)


@given(seed=seeds, count=st.integers(0, 300), width=channels, offset=offsets)
def test_fused_interpolation_matches_reference(seed, count, width, offset):
    torch.manual_seed(seed)
    sets = [voxelize(scatter(count, offset), reference, cell)[0] for cell in [(1, 1, 1), (2, 2, 2), (1, 4, 32)]]
    inputs = leaves(*((len(voxels), width) for voxels in sets))
    volumes, queries = list(map(SparseTensor, sets, inputs)), scatter(200, offset + 1)
    queries.xyz[:2] = torch.tensor([[1e30, 0, 0], [0, -1e7, 0]])
    ours, theirs = (engine.interpolate(volumes, queries) for engine in (cpu, reference))
    assert not ours[:2].any()
    assert_same_with_gradients(ours, theirs, inputs)


@pytest.mark.parametrize("engine", [reference, cpu])
def test_interpolation_matches_grid_sample(engine):
    torch.manual_seed(0)
    voxels = voxelize(scatter(200), engine)[0]
    x = SparseTensor(voxels, *leaves((len(voxels), 4)))
    xyz = (torch.rand(2, 300, 3) * (SIDE + 4) - 2).requires_grad_()
    expected = functional.grid_sample(dense(x), (2 * xyz / SIDE - 1).flip(-1)[:, None, None], align_corners=False)
    ours = engine.interpolate([x], Points.of(*xyz))
    assert_same_with_gradients(ours, expected[:, :, 0, 0].mT.flatten(0, 1), [x.features, xyz])


def test_a_weight_that_does_not_fit_is_refused():
    voxels, _ = voxel_pair("submanifold", 10)
    with pytest.raises(ValueError, match="does not fit"):
        cpu.convolve(SparseTensor(voxels, torch.zeros(len(voxels), 3)), torch.zeros(27, 4, 4), torch.zeros(4), voxels)


@given(seed=seeds, offset=offsets)
def test_voxelizing_averages_the_points_of_each_voxel(seed, offset):
    torch.manual_seed(seed)
    points = scatter(100, offset)
    voxels, rows = voxelize(points, reference, (2, 2, 2))
    groups = {}
    for xyz, scene in zip(points.xyz.double(), points.batch.tolist(), strict=True):
        groups.setdefault((scene, *(xyz // 2).tolist()), []).append(xyz)
    expected = torch.stack([torch.stack(groups[key]).mean(0) for key in sorted(groups)])
    assert_close(average(points.xyz.double(), rows, len(voxels)), expected)
    assert (voxels.centres.xyz[rows] - points.xyz).abs().max() <= 1


def test_pruning_keeps_features_and_their_gradients():
    torch.manual_seed(0)
    before, after = (voxelize(scatter(200), reference)[0] for _ in range(2))
    x = SparseTensor(before, *leaves((len(before), 3)))
    mask = dense(SparseTensor(after, torch.ones(len(after), 1)))
    assert_same_with_gradients(dense(x.on(after)), dense(x) * mask, [x.features])


def test_a_grid_keeps_georeferenced_millimetres():
    origin = torch.tensor([665171.0, 5648340.0, 233.0], dtype=torch.float64)
    grid, points = Grid(origin, 0.02), origin + 30 * torch.rand(100, 3, dtype=torch.float64)
    assert (grid.to_world(grid.to_voxels(points)) - points).abs().max() < 1e-5


@pytest.mark.parametrize("bad", [1e6, float("nan")])
def test_points_out_of_reach_are_refused(bad):
    with pytest.raises(InputError, match="within"):
        voxelize(Points.of(torch.tensor([[0, bad, 0]])), reference)
