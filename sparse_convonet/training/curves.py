"""Losses as TensorBoard reads them. Torch's own writer meets a full disk in a thread, which names no file."""

import os
import time
from pathlib import Path
from typing import Any, Self

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from ..atomic import naming


class Curves:
    def __init__(self, folder: Path, purge_step: int) -> None:
        """What an earlier start of the run logged from `purge_step` on is void."""
        self.path = folder / f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
        self._records = RecordWriter(self.path.open("xb", buffering=0))
        self._write(file_version="brain.Event:2")
        self._write(step=purge_step, session_log=SessionLog(status=SessionLog.START))

    def add_scalar(self, name: str, value: float, step: int) -> None:
        self._write(step=step, summary=Summary(value=[Summary.Value(tag=name, simple_value=value)]))

    def _write(self, **fields: Any) -> None:
        with naming(self.path):
            self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._records.close()
