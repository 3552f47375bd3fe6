"""Long commands, whose output goes to a log."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError


def run(step: str, command: Sequence[str | Path], log: Path, **options: Any) -> None:
    with log.open("a") as file:
        if subprocess.run(command, stdout=file, stderr=subprocess.STDOUT, **options).returncode:
            raise InputError(f"{step} MinkowskiEngine failed: see {log}")
