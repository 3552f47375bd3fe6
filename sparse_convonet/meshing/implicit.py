"""What meshing needs of a field."""

from typing import Protocol

from torch import Tensor

from ..sparse import Octree, dot


class Implicit(Protocol):
    """`models.Field` says what each of these is."""

    @property
    def points(self) -> Tensor: ...
    @property
    def octree(self) -> Octree: ...
    @property
    def typical(self) -> int: ...
    @property
    def trim(self) -> float: ...
    def logits(self, xyz: Tensor) -> Tensor: ...


def seen_facing(logits: Tensor, normals: Tensor | None = None) -> Tensor:
    """(M,) logits that surface with (M, 3) normals was seen, from a field's (M, 5); without them, at the best one."""
    if logits.shape[1] == 2:
        return logits[:, 1]
    way = logits[:, 2:]
    return logits[:, 1] + (dot(way, way).sqrt() if normals is None else dot(way, normals))
