"""Normal orientation: which side of each surface is air.

The side itself is often ambiguous, and a guess at it hedges. Whether two neighbouring patches agree seldom is. So a
coarse U-Net predicts both, agreement is solved over the whole scan, and the guesses only choose among what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, leaky_relu_, normalize

from ...sparse import SLOPE, Engine, Points, SparseTensor, Voxels, average, dot, keys, take_rows, voxelize
from .planes import RESOLUTION, Planes
from .pointnet import PointNet
from .signs import consistent_signs
from .unet import SparseUNet

HIDDEN, INVARIANTS = 24, 8  # of the network that judges a link
SAMPLE = 30_000  # points, at least
SCALES = 4  # of links: between cells that touch, and whose ancestors do, up to three levels above


@dataclass(frozen=True)
class CellNormals:
    """What the network makes of the C cells that hold points. A normal here is the mean over a cell's points."""

    cells: Voxels
    rows: Tensor  # (N,) each point's cell
    normals: Tensor  # (C, 3) expected normals, which are short where the side is in doubt
    moments: Tensor  # (C, 3, 3) their expected outer products, which need no side
    axes: Tensor  # (C, 3) unit normals of either sign
    lengths: Tensor  # (C,) of the normal, whatever its sign: near 0 for a board that was seen from both sides
    links: Tensor  # (2, L) rows of cells
    agreement: Tensor  # (L,) logits that both axes point into the air, or both away

    def tracked_axes(self) -> tuple[Tensor, Tensor]:
        """The same axes and lengths, with the gradients that training stops."""
        outer = self.normals[:, :, None] * self.normals[:, None]
        return _principal(self.moments + (outer - outer.detach()))

    def losses(self, point_normals: Tensor) -> Tensor:
        """Against the (N, 3) true normals."""
        truth = average(point_normals, self.rows, len(self.cells))
        here, there = (2 * dot(truth, self.axes)).clamp(-1, 1)[self.links]
        agreement = binary_cross_entropy_with_logits(self.agreement.float(), (1 + here * there) / 2, reduction="sum")
        moments = (self.moments - truth[:, :, None] * truth[:, None]).square().mean()
        return (self.normals - truth).square().mean() + 2 * moments + 0.7 * agreement / max(len(here), 1)


class NormalOrientation(nn.Module):
    def __init__(self, channels: Sequence[int], cell: int, planes: Sequence[int] | None) -> None:
        super().__init__()
        self.pointnet = PointNet(0, channels[0], cell, most=12)
        self.planes = Planes(channels[0], planes, channels[0], 2 * cell) if planes else None
        self.unet = SparseUNet(channels)
        self.head, self.covariance = nn.Linear(channels[0], 3), nn.Linear(channels[0], 6)
        self.cells, self.geometry = nn.Linear(channels[0], HIDDEN), nn.Linear(INVARIANTS, HIDDEN)
        self.fit = nn.Parameter(torch.zeros(1))  # how far the plane through a cell's points is believed
        self.coefficients = nn.Linear(HIDDEN, 3)

    def forward(self, points: Points, engine: Engine) -> CellNormals:
        """For points around the origin, in units of their scan's typical voxel."""
        points = self.centred(points)
        x, rows = self.pointnet(points, engine)
        if self.planes:
            x = x.with_features(x.features + engine.interpolate(self.planes(x), x.voxels.centres))
        features = self.unet(x)[0].features
        normals, hidden = self.head(features).float(), engine.activate(features)
        xx, yy, zz, xy, xz, yz = self.covariance(hidden).float().T / 4
        spread = torch.stack([xx, xy, xz, xy, yy, yz, xz, yz, zz], dim=1).view(-1, 3, 3)
        centres, fitted = _fit_planes(points.xyz / self.pointnet.cell, rows, len(normals))
        moments = spread + self.fit * fitted + (normals[:, :, None] * normals[:, None]).detach()
        axes, lengths = _principal(moments.detach())

        links, scales = _links(x.voxels.keys)
        terms, invariants = _geometry(centres, axes, lengths, dot(normals.detach(), axes), links)
        ends = self.cells(hidden)
        judged = self.geometry(invariants).add_(take_rows(ends, links[0])).add_(take_rows(ends, links[1]))
        coefficients = self.coefficients(leaky_relu_(judged, SLOPE))
        agreement = 3 * dot(coefficients, terms) / (1 + scales) ** 2
        return CellNormals(x.voxels, rows, normals, moments, axes, lengths, links, agreement)

    def centred(self, points: Points) -> Points:
        """Moved to the middle of one cube of planes."""
        return Points(points.xyz + RESOLUTION * self.pointnet.cell, points.batch) if self.planes else points

    def oriented(self, points: Points, engine: Engine, views: Tensor) -> Tensor:
        """(N, 3) normals into the air, for one scan in random order. They are short where its views disagree.

        Each of the (V, 3) `views` is a factor for x, y and z.
        """
        found = [self._solved(Points.of(points.xyz * view), engine) * view.sign() for view in views]
        some = torch.stack([normals[:SAMPLE] for normals in found])
        majority = (some * some.sum(0)).sum((1, 2)).sign() / len(views)  # one view may be wholly inside out
        return reduce(torch.add, map(torch.mul, found, majority))

    def _solved(self, points: Points, engine: Engine) -> Tensor:
        """The same from one view. A dense scan is read by a sample."""
        cells, rows = voxelize(self.centred(points), engine, (self.pointnet.cell,) * 3)
        found = self(points[: max(SAMPLE, self.pointnet.most * len(cells))], engine)
        with torch.no_grad():
            leaning = (dot(found.normals, found.axes) / found.lengths.clamp(min=0.3)).clamp(-0.98, 0.98)
            signs = consistent_signs(2 * leaning.atanh(), found.links, found.agreement)
        axes, lengths = found.tracked_axes() if found.moments.requires_grad else (found.axes, found.lengths)
        normals = SparseTensor(found.cells, axes * (signs * lengths)[:, None])
        return normals.on(cells).features.index_select(0, rows)


def _fit_planes(xyz: Tensor, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each cell's (C, 3) centroid, and the (C, 3, 3) outer product of its plane's normal, or less if it is not flat."""
    centres = average(xyz, rows, count)
    offsets = xyz - centres.index_select(0, rows)
    scatter = torch.stack([average(offsets * offsets[:, axis, None], rows, count) for axis in range(3)], dim=1)
    adjugate = torch.linalg.cross(scatter.roll(-1, 1), scatter.roll(1, 1))
    product = adjugate / (adjugate.diagonal(0, 1, 2).sum(1) + 2e-4)[:, None, None]
    return centres, _squared(product.permute(1, 2, 0).contiguous()).permute(2, 0, 1)


def _principal(moments: Tensor) -> tuple[Tensor, Tensor]:
    """The (C, 3) first eigenvectors of (C, 3, 3) matrices, by squaring, and the roots of their eigenvalues."""
    matrices = moments.permute(1, 2, 0).contiguous()
    power = matrices + 0.1 * torch.eye(3, device=moments.device)[..., None]
    for _ in range(5):
        power = _squared(power)
        power = power / (power[0, 0] + power[1, 1] + power[2, 2]).clamp(min=1e-12)
    axes = normalize(power.take_along_dim(power.diagonal().max(1).indices[None, None], 0)[0].T)
    return axes, (matrices * axes.T * axes.T[:, None]).sum((0, 1)).clamp(0, 1).sqrt()


def _squared(matrices: Tensor) -> Tensor:
    """Of (3, 3, C): with the long axis last this is quick, and unlike matmul, autocast does not round it."""
    return (matrices[:, :, None] * matrices).sum(1)


def _links(cells: Tensor) -> tuple[Tensor, Tensor]:
    """(2, L) rows of sorted (C,) keys, and the (L,) scale of each link. The longer ones join sparse points."""
    rows, links = torch.arange(len(cells), device=cells.device), []
    for _ in range(SCALES):
        here, there = pairs = keys.adjacent(cells)
        links.append(rows[pairs[:, here < there]])
        cells, parents = keys.grouped(keys.halved(cells))
        rows = cells.scatter_reduce(0, parents, rows, "amin", include_self=False)
    return torch.cat(links, dim=1), torch.cat([torch.full_like(part[0], n) for n, part in enumerate(links)])


def _geometry(centres: Tensor, axes: Tensor, lengths: Tensor, leanings: Tensor, links: Tensor) -> tuple[Tensor, Tensor]:
    """For each link, (L, 3) terms that change sign with either axis, and (L, INVARIANTS) numbers that do not."""
    cells = torch.cat([centres, axes, lengths[:, None], leanings[:, None]], dim=1)
    here, there = (take_rows(cells, ends).T.contiguous() for ends in links)
    (a, length_a, lean_a), (b, length_b, lean_b) = ((end[3:6].T, end[6], end[7]) for end in (here, there))
    offsets = (here[:3] - there[:3]).T
    distances = dot(offsets, offsets).sqrt() + 0.05
    rise_a, rise_b = dot(a, offsets) / distances, dot(b, offsets) / distances
    parallel, rises, leans = dot(a, b), rise_a * rise_b, lean_a * lean_b
    steps = (rise_a.abs() + rise_b.abs(), (rise_a.abs() - rise_b.abs()).abs())
    invariants = parallel.abs(), *steps, parallel * rises, parallel * leans, leans.abs(), length_a * length_b
    terms = torch.stack([parallel, rises, leans]).T
    return terms, torch.stack([*(3 * x - 1 for x in invariants), distances.log()]).T
