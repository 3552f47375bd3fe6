"""What the sparse model minimises. Each pass is trained on the output of the model's own coarser pass."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from ...meshing import seen_facing
from ...sparse import Engine, Points, SparseTensor, average, dot, keys, sum_by, voxelize
from ..batch import PROBE, Batch, Crop
from .orientation import CellNormals, NormalOrientation
from .volume import Features

if TYPE_CHECKING:
    from .network import SparseConvONet

WEIGHTS = {"occupancy": 1, "seen": 0.3, "band": 0.05, "offset": 0.04, "errors": 0.01, "compass": 0.5}
PRECISE, LOST = 0.02, 0.5  # voxels: an error below which less is hardly better, and one above which more is no worse
RIM = 0.2  # voxels of error that it is worth to be wrong about what was seen
KEEPING, EXTENDING = 1.5, -2.0  # beside a point, the log of what it costs to drop seen surface, and to keep other
SHALLOW = 2.0  # logits a voxel: a field that climbs more slowly has hardly placed its surface


def cascade_losses(model: SparseConvONet, batch: Batch, guided: bool) -> dict[str, Tensor]:
    terms: dict[str, Tensor] = defaultdict(lambda: batch.zoom.new_zeros(()))
    if model.compass:
        terms["compass"], normals = _orient(model.compass, batch, model.engine)
    else:
        normals = [torch.zeros_like(crop.directions) for crop in batch.crops]
    total, coarser = sum(len(crop.queries) for crop in batch.crops), None
    for crop, guesses in zip(batch.crops, normals, strict=True):
        share = len(crop.queries) / total
        features = model(crop.points, crop.directions, guesses, coarser, crop.surface if guided else None)

        logits = _answers(model, features, crop.queries, crop.facing)
        occupancy, seen = binary_cross_entropy_with_logits(logits, crop.labels, reduction="none").T
        shifts, slopes = _probe(model, features, crop.probes, crop.probe_normals)
        terms["occupancy"] += share * occupancy.mean()
        terms["seen"] += share * (seen * _stakes(model, crop, guesses)).mean()
        terms["band"] += share * sum(level.loss(crop.surface) for level in features.growth)
        offsets = (shifts / slopes.clamp(min=SHALLOW) + LOST * (1 - slopes / SHALLOW).clamp(0, 1)).clamp(max=2 * LOST)
        terms["offset"] += share * _mean((offsets / PRECISE).log1p() * crop.exact)
        if coarser:
            errors = shifts.detach() / slopes.clamp(min=1e-6)
            terms["errors"] += share * _forecast_loss(model, coarser, crop, errors, logits.detach())
        coarser = features if model.config.most_passes > 1 else None
    return {name: WEIGHTS[name] * term for name, term in terms.items()}


def _orient(network: NormalOrientation, batch: Batch, engine: Engine) -> tuple[Tensor, list[Tensor]]:
    """The network's loss on the whole scans, and the (N, 3) normals that it guesses for each crop's points."""
    oriented = network(batch.points, engine)
    guesses, normals = _guesses(oriented, batch.normals), []
    for depth, crop in enumerate(batch.crops):
        xyz, scenes = crop.points.xyz, crop.points.batch
        in_scan = Points(xyz * batch.zoom[scenes, None] / 2**depth + batch.shift[scenes], scenes)
        normals.append(guesses[oriented.cells.rows_of(network.centred(in_scan))])
    return oriented.losses(batch.normals), normals


@torch.no_grad()
def _guesses(oriented: CellNormals, normals: Tensor) -> Tensor:
    """(C + 1, 3) the guessed normals, then a zero. A wrong side would teach only to hedge, so most are mended.

    In a quarter of the scenes, the cells that lean the wrong way stay wrong, unless that is most.
    """
    truth, scenes = (
        dot(average(normals, oriented.rows, len(oriented.cells)), oriented.axes),
        oriented.cells.centres.batch,
    )
    leaning = dot(oriented.normals, oriented.axes)
    right = average((leaning * truth > 0)[:, None].float(), scenes, keys.MAX_BATCH)[scenes, 0]
    unmended = (right > 0.8) & (sum_by(scenes, torch.ones_like(scenes), keys.MAX_BATCH)[scenes] % 4 == 0)
    return pad(oriented.axes * (leaning.where(unmended, truth).sign() * oriented.lengths)[:, None], (0, 0, 0, 1))


def _answers(model: SparseConvONet, features: Features, queries: Points, facing: Tensor) -> Tensor:
    """(M, 2) logits for a crop's labels."""
    logits = model.decode(features, queries).float()
    return torch.stack([logits[:, 0], seen_facing(logits, facing)], dim=1)


@torch.no_grad()
def _stakes(model: SparseConvONet, crop: Crop, guesses: Tensor) -> Tensor:
    """(M,) what it costs to be wrong about what was seen.

    Surface with points on it gets the benefit of the doubt, unless it faces away from their directions or (N, 3)
    guessed normals.
    """
    voxels, rows = voxelize(crop.points, model.engine)
    to_air = crop.directions.where(crop.directions.any(1, keepdim=True), guesses)
    around = SparseTensor(voxels, average(pad(to_air, (1, 0), value=1), rows, len(voxels))).interpolate(crop.queries)
    scanned = (3 * around[:, 0]).clamp(max=1)
    front = (1 + 3 * dot(around[:, 1:], crop.facing) / around[:, 0].clamp(min=1e-6)).clamp(0, 1)
    return (scanned * front * (EXTENDING + (KEEPING - EXTENDING) * crop.labels[:, 1])).exp()


def _probe(model: SparseConvONet, features: Features, probes: Points, normals: Tensor) -> tuple[Tensor, Tensor]:
    """(P,) each: the size of the logit on the true surface, and its slope inwards. Their ratio is the field's error."""
    both = Points(torch.cat([probes.xyz + way * PROBE * normals for way in (1, -1)]), probes.batch.repeat(2))
    ahead, behind = model.decode(features, both)[:, 0].float().view(2, -1)
    return (ahead + behind).abs() / 2, (behind - ahead).detach() / (2 * PROBE)


def _forecast_loss(model: SparseConvONet, coarser: Features, crop: Crop, errors: Tensor, logits: Tensor) -> Tensor:
    """How well a pass foresaw its own errors on a finer pass's crop, and that one's, by the gamma deviance.

    The finer pass had (P,) `errors` at the probes, and gave (M, 2) `logits` at the queries.
    """
    assert model.volume
    forecast = model.volume.log_errors(coarser)
    probes, queries = (Points(at.xyz / 2, at.batch) for at in (crop.probes, crop.queries))
    with torch.no_grad():
        shifts, slopes = _probe(model, coarser, probes, crop.probe_normals)
        offsets = torch.stack([shifts / slopes.clamp(min=1e-6), errors / 2], dim=1).clamp(max=LOST)
        seen = torch.stack([_answers(model, coarser, queries, crop.facing)[:, 1], logits[:, 1]], dim=1)
        mistakes, cells = ((seen > model.config.trim) != crop.labels[:, 1:]).float(), forecast.voxels
        rows = cells.rows_of(probes)
        counted = (crop.labels[:, 0] - 0.5).abs() < 0.49  # on the surface, since how deep counts depends on the voxel
        rims = average(mistakes, cells.rows_of(queries).where(counted, -1), len(cells))
        found = average(offsets, rows, len(cells)) + RIM * rims
    rows = rows[rows >= 0]
    log_ratios = ((found + 1e-3).log() - forecast.features.float()).index_select(0, rows)
    return _mean((log_ratios.clamp(max=5).exp() - log_ratios - 1).sum(1))


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(len(values), 1)
