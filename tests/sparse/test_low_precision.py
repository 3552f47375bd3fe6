"""16-bit convolution against the reference in float64."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparse_convonet.sparse import Points, SparseTensor, cpu, low_precision, reference, voxelize
from sparse_convonet.sparse.cpu.gemm import HAS_PAIRS

pytestmark = pytest.mark.skipif(not HAS_PAIRS, reason="needs AVX2")
CUBE = Points.of(torch.cartesian_prod(*[torch.arange(8.0)] * 3))


def convolved(features, weight):
    voxels, bias = voxelize(CUBE, cpu, (1, 1, 1))[0], torch.linspace(-1, 1, weight.shape[2]) * features[-1].norm()
    with low_precision():
        ours = cpu.convolve(SparseTensor(voxels, features), weight, bias, voxels)
    return ours, reference.convolve(SparseTensor(voxels, features.double()), weight.double(), bias.double(), voxels)


@given(st.integers(0, 2**31), st.sampled_from([2, 6, 32]), st.sampled_from([1, 20]), st.sampled_from([1e-6, 1, 1e6]))
def test_it_is_close_at_any_scale(seed, c_in, c_out, scale):
    generator = torch.Generator().manual_seed(seed)
    features, weight = (torch.randn(shape, generator=generator) for shape in [(512, c_in), (27, c_in, c_out)])
    ours, exact = convolved(scale * features, weight)
    assert 2e-6 < (ours - exact).norm() / exact.norm() < 5e-4  # float32 would be closer still


@pytest.mark.parametrize("offsets", [slice(None), slice(13, 14)])
def test_the_largest_sums_do_not_overflow(offsets):
    weight = torch.zeros(27, 64, 16)
    weight[offsets] = 1
    ours, exact = convolved(torch.ones(512, 64), weight)
    torch.testing.assert_close(ours.double(), exact, rtol=1e-3, atol=0)


def test_zeros_and_nans_go_through_as_they_do_in_floats():
    features, weight = torch.ones(512, 4), torch.ones(27, 4, 3)
    assert not convolved(0 * features, weight)[0].any()
    features[0, 0] = torch.nan
    assert convolved(features, weight)[0].isnan().sum() == 8 * 3  # in the corner voxel and its neighbours
