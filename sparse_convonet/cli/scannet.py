"""`tools/reconstruct_scannet.py`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .reconstruct import reconstruct
from .terminal import working


def reconstruct_scannet(
    path: Annotated[Path | None, Argument(help="A scan, such as a scene's _vh_clean_2.ply.")] = None,
    out: Annotated[Path, Option("--out", "-o", help="The folder for the results.")] = Path("out"),
    checkpoint: options.Checkpoint = None,
    voxel_size: options.VoxelSize = None,
    engine: options.Engine = "native",
    device: options.Device = "cpu",
    watertight: options.Watertight = False,
) -> None:
    """Reconstruct a scan or, given none, scan a generated room and reconstruct that."""
    scan = path or _write_demo_scan(out)
    reconstruct(
        [scan], f"{out}/", checkpoint, voxel_size=voxel_size, engine=engine, device=device, watertight=watertight
    )


def _write_demo_scan(out: Path) -> Path:
    from trimesh import PointCloud

    from ..atomic import atomic_path
    from ..data import demo_scan

    path = out / "scans" / "demo_room.ply"
    with working("Scanning a generated room"), atomic_path(path) as temporary:
        PointCloud(demo_scan()[1].points).export(temporary)
    print(f"{path}  a scan of a generated room")
    return path
