"""Every engine against the reference, and against dense PyTorch."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from sparse_convonet.errors import InputError
from sparse_convonet.sparse import Grid, Points, SparseTensor, average, cpu, keys, reference, voxelize

pytestmark = pytest.mark.threaded
SIDE = 8
every_engine = pytest.mark.parametrize("engine", ["native", "minkowski", "triton", "reference"], indirect=True)
compiled = pytest.mark.parametrize("engine", ["native", "minkowski"], indirect=True)  # fast enough for many examples
interpreted = pytest.mark.parametrize("engine", ["triton"], indirect=True)
KINDS = ["submanifold", "strided", "transposed"]
seeds, channels = st.integers(0, 2**31), st.integers(1, 70)
offsets = st.sampled_from([0, -4, -77, 100_000, -130_000])


def scatter(count, offset=0):
    return Points.of(*(torch.rand(count, 3) * (SIDE - 0.1) + offset for _ in range(2)))


def voxel_pair(kind, count, offset=0):
    voxels = voxelize(scatter(count, offset), reference)[0]
    if kind == "submanifold":
        return voxels, voxels
    if kind == "strided":  # some voxels have no parent, and some parents no children
        return voxels, voxelize(scatter(count // 3, offset), reference, (2, 2, 2))[0]
    return voxelize(scatter(count // 3, offset), reference, (2, 2, 2))[0], voxels


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_same_with_gradients(ours, theirs, inputs, tolerance=1e-4):
    """Within a share of each tensor's largest value."""
    probe = torch.randn_like(theirs)
    results = (
        [out, *torch.autograd.grad(out, inputs, probe.to(out), materialize_grads=True)] for out in (ours, theirs)
    )
    for found, expected in zip(*results, strict=True):
        largest = expected.abs().max().item() if expected.numel() else 0
        assert_close(found.float(), expected, rtol=0, atol=tolerance * largest)


def dense(x):
    coords, batch = keys.unpack(x.voxels.keys)
    volume = torch.zeros(2, SIDE, SIDE, SIDE, x.features.shape[1])
    return volume.index_put((batch, *coords.T), x.features).movedim(-1, 1)


def check_convolution(engine, kind, count, c_in, c_out, offset=0, dtype=None, tolerance=1e-4):
    source, target = voxel_pair(kind, count, offset)
    inputs = features, weight, bias = leaves((len(source), c_in), (27 if source is target else 8, c_in, c_out), c_out)
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        ours = engine.convolve(SparseTensor(source, features.to(dtype)), weight, bias, target)
    theirs = reference.convolve(SparseTensor(source, features), weight, bias, target)
    assert_same_with_gradients(ours, theirs, inputs, tolerance)


@compiled
@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds, count=st.integers(0, 600), c_in=channels, c_out=channels, offset=offsets)
@example(seed=0, count=2, c_in=3, c_out=2, offset=0)  # the coarse set is empty
def test_convolution_matches_reference(engine, kind, seed, count, c_in, c_out, offset):
    torch.manual_seed(seed)
    check_convolution(engine, kind, count, c_in, c_out, offset)


@pytest.mark.parametrize(
    ("kind", "count", "c_in", "c_out"), [("strided", 100, 70, 66), *((k, 2, 1, 1) for k in KINDS[1:])]
)
@interpreted
def test_triton_convolves_empty_sets_and_several_blocks_of_channels(engine, kind, count, c_in, c_out):
    torch.manual_seed(0)
    check_convolution(engine, kind, count, c_in, c_out, offset=-77)


@interpreted
def test_triton_sums_a_weights_gradient_over_tiles_and_shares(engine, monkeypatch):
    monkeypatch.setattr(engine.convolution, "MAX_TILES", 2)
    torch.manual_seed(0)
    check_convolution(engine, "transposed", 400, 4, 4)


@every_engine
def test_engines_work_under_autocast(engine):
    torch.manual_seed(0)
    dtype = torch.float16 if "triton" in engine.__name__ else torch.bfloat16  # its interpreter lacks bfloat16
    check_convolution(engine, "strided", 40, 8, 16, dtype=dtype, tolerance=0.02)
    voxels, queries = voxelize(scatter(100), engine)[0], scatter(50)
    (features,) = inputs = leaves((len(voxels), 8))
    with torch.autocast("cpu", dtype):
        ours = engine.interpolate([SparseTensor(voxels, features.to(dtype))], queries)
        assert engine.activate(features.to(dtype)).isfinite().all()
    assert_same_with_gradients(ours, reference.interpolate([SparseTensor(voxels, features)], queries), inputs, 0.02)


@pytest.mark.parametrize("threads", [2, 7])
def test_the_fused_convolution_does_not_depend_on_the_number_of_threads(monkeypatch, threads):
    voxels, _ = voxel_pair("submanifold", 300)
    inputs = features, weight, bias = leaves((len(voxels), 5), (27, 5, 7), 7)
    convolve = partial(cpu.convolve, SparseTensor(voxels, features), weight, bias, voxels)
    expected = convolve()
    monkeypatch.setattr(cpu.convolution, "launch", lambda kernel, *arguments: kernel(*arguments, threads))
    assert_same_with_gradients(convolve(), expected, inputs, tolerance=0)


@given(seed=seeds, count=st.integers(0, 50), width=st.integers(3, 70), mean=st.sampled_from([0, 10]))
def test_fused_activation_matches_reference(seed, count, width, mean):
    torch.manual_seed(seed)
    (features,) = inputs = leaves((count, width))
    assert_same_with_gradients(cpu.activate(features + mean), reference.activate(features + mean), inputs)


@every_engine
@pytest.mark.parametrize("kind", KINDS)
def test_convolution_matches_dense(engine, monkeypatch, kind):
    monkeypatch.setattr(reference, "CPU_PATCHES", 2000)  # several runs of rows
    torch.manual_seed(0)
    source, target = voxel_pair(kind, 100)
    size = 3 if source is target else 2
    inputs = features, weight, bias = leaves((len(source), 5), (size**3, 5, 7), 7)
    x, kernel = SparseTensor(source, features), weight.view(size, size, size, 5, 7).permute(4, 3, 0, 1, 2)
    if kind == "transposed":
        volume = functional.conv_transpose3d(dense(x), kernel.transpose(0, 1), bias, stride=2)
    else:
        volume = functional.conv3d(dense(x), kernel, bias, stride=4 - size, padding=size - 2)
    coords, batch = keys.unpack(target.keys)
    expected = volume.movedim(1, -1)[batch, *coords.T]
    assert_same_with_gradients(engine.convolve(x, weight, bias, target), expected, inputs)


def check_interpolation(engine, count, width, offset):
    sets = [voxelize(scatter(count, offset), reference, cell)[0] for cell in [(1, 1, 1), (2, 2, 2), (1, 4, 32)]]
    inputs = leaves(*((len(voxels), width) for voxels in sets))
    volumes, queries = list(map(SparseTensor, sets, inputs)), scatter(100, offset + 1)
    queries.xyz[:2] = torch.tensor([[1e30, 0, 0], [0, -1e7, 0]])
    ours = engine.interpolate(volumes, queries)
    assert not ours[:2].any() and engine.interpolate(volumes, queries[:0]).shape == (0, width)
    assert_same_with_gradients(ours, reference.interpolate(volumes, queries), inputs)


@compiled
@given(seed=seeds, count=st.integers(0, 300), width=channels, offset=offsets)
def test_interpolation_matches_reference(engine, seed, count, width, offset):
    torch.manual_seed(seed)
    check_interpolation(engine, count, width, offset)


@settings(max_examples=12)
@given(seed=seeds, count=st.integers(0, 300), widths=st.tuples(channels, channels, channels), offset=offsets)
def test_fused_queries_match_reference(seed, count, widths, offset):
    torch.manual_seed(seed)
    sets = [voxelize(scatter(count, offset), reference, (side, 2, 32 // side))[0] for side in (1, 2, 4, 8) * 2]
    volumes = [SparseTensor(voxels, torch.randn(len(voxels), widths[0])) for voxels in sets]
    layers, queries = list(map(torch.nn.Linear, widths, (*widths[1:], 2))), scatter(150, offset + 1)
    queries.xyz[0] = torch.tensor([torch.inf, 0, -1e30])
    with torch.no_grad():
        assert_close(
            cpu.decode(volumes, queries, layers), reference.decode(volumes, queries, layers), atol=1e-4, rtol=0
        )
        assert cpu.decode(volumes, queries[:0], layers).shape == (0, 2)


@pytest.mark.parametrize(("count", "width", "offset"), [(0, 1, 0), (200, 70, -130_000)])
@interpreted
def test_triton_interpolation_matches_reference(engine, count, width, offset):
    torch.manual_seed(0)
    check_interpolation(engine, count, width, offset)


@every_engine
@pytest.mark.parametrize("moving", [False, True])
def test_interpolation_matches_grid_sample(engine, moving):
    torch.manual_seed(0)
    voxels = voxelize(scatter(200), engine)[0]
    x = SparseTensor(voxels, *leaves((len(voxels), 4)))
    xyz = (torch.rand(2, 300, 3) * (SIDE + 4) - 2).requires_grad_(moving)
    expected = functional.grid_sample(dense(x), (2 * xyz / SIDE - 1).flip(-1)[:, None, None], align_corners=False)
    ours = engine.interpolate([x], Points.of(*xyz))
    assert_same_with_gradients(ours, expected[:, :, 0, 0].mT.flatten(0, 1), [x.features, xyz][: 1 + moving])


@every_engine
def test_a_weight_or_a_target_that_does_not_fit_is_refused(engine):
    voxels, _ = voxel_pair("submanifold", 10)
    x = SparseTensor(voxels, torch.zeros(len(voxels), 3))
    with pytest.raises(ValueError, match="does not fit"):
        engine.convolve(x, torch.zeros(27, 4, 4), torch.zeros(4), voxels)
    with pytest.raises(ValueError, match="twice or half"):
        engine.convolve(x, torch.zeros(8, 3, 4), torch.zeros(4), voxels.dilated())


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


@given(xyz=st.tuples(*[st.integers(-keys.REACH // 2, keys.REACH // 2)] * 3), batch=st.integers(0, keys.MAX_BATCH - 1))
def test_keys_halve_and_double_as_their_coordinates_do(xyz, batch):
    coords = torch.tensor([xyz])
    assert keys.halved(keys.pack(2 * coords + keys.CORNERS, batch)).eq(keys.pack(coords, batch)).all()
    assert keys.doubled(keys.pack(coords, batch)) == keys.pack(2 * coords, batch)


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


@interpreted
def test_triton_kernels_compile_for_an_h100(engine):
    script = Path(__file__).with_name("compile_for_h100.py")
    output = subprocess.check_output([sys.executable, script], env=os.environ | {"TRITON_INTERPRET": "0"}, text=True)
    assert len(output.splitlines()) == 6 and output.count("tensor cores") == 4
