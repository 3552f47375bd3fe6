"""Counting the frames that are of no use."""

import logging
from dataclasses import dataclass

from ...errors import InputError


@dataclass
class Tally:
    frames: int = 0
    no_pose: int = 0
    no_depth: int = 0

    @property
    def skipped(self) -> int:
        return self.no_pose + self.no_depth

    def check(self) -> None:
        if self.skipped == self.frames:
            raise InputError(f"none of the {self.frames:,} frames can be used: {self._causes()}")

    def warn(self, source: object) -> None:
        if self.skipped:
            message = f"{source}: skipped {self.skipped:,} of {self.frames:,} frames: {self._causes()}"
            logging.getLogger(__name__).warning(message)

    def _causes(self) -> str:
        return f"{self.no_pose:,} with no camera pose and {self.no_depth:,} with no depth"
