"""Counting the frames that are of no use, and saying so."""

import logging
from dataclasses import dataclass

from ...errors import InputError

log = logging.getLogger(__name__)


@dataclass
class Tally:
    frames: int = 0
    no_pose: int = 0
    no_depth: int = 0
    contradictory: bool = False  # the others do not show one scene

    @property
    def skipped(self) -> int:
        return self.no_pose + self.no_depth

    def check(self) -> None:
        if self.skipped == self.frames:
            raise InputError(f"none of the {self.frames:,} frames can be used: {self._causes()}")

    def warn(self, source: object) -> None:
        if self.skipped:
            log.warning(f"{source}: skipped {self.skipped:,} of {self.frames:,} frames: {self._causes()}")
        if self.contradictory:
            log.warning(
                f"{source}: its frames contradict each other: check --depth-scale and --intrinsics, "
                "and that poses are from the camera to the world, in metres, with the layout's axes"
            )

    def _causes(self) -> str:
        return f"{self.no_pose:,} with no camera pose and {self.no_depth:,} with no depth"
