from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sparse_convonet.training.curves import Curves


def test_tensorboard_reads_a_resumed_run_without_its_lost_steps(tmp_path):
    for first, values in [(1, [9, 8, 7]), (3, [6, 5])]:
        with Curves(tmp_path, purge_step=first) as curves:
            for step, value in enumerate(values, first):
                curves.add_scalar("train/loss", value, step)
    points = EventAccumulator(str(tmp_path)).Reload().Scalars("train/loss")
    assert [(point.step, point.value) for point in points] == [(1, 9), (2, 8), (3, 6), (4, 5)]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_names_the_file(tmp_path, monkeypatch):
    with Path("/dev/full").open("wb", buffering=0) as full, monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda *_, **__: full)
        with pytest.raises(OSError, match="No space") as caught:
            Curves(tmp_path, purge_step=1)
    assert Path(caught.value.filename).parent == tmp_path
