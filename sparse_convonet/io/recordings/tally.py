"""Counting the frames that are of no use."""

import logging
from dataclasses import dataclass

from ...errors import InputError


@dataclass
class Tally:
    frames: int = 0
    no_pose: int = 0
    no_depth: int = 0

    def close(self) -> dict[str, int]:
        """The counts, after a warning if any frame was skipped. It is an error if all were."""
        skipped = self.no_pose + self.no_depth
        causes = f"{self.no_pose:,} with no camera pose and {self.no_depth:,} with no depth"
        if skipped == self.frames:
            raise InputError(f"none of its {self.frames:,} frames can be used: {causes}")
        if skipped:
            logging.getLogger(__name__).warning(f"skipped {skipped:,} of {self.frames:,} frames: {causes}")
        return {"frames": self.frames, "skipped": skipped}
