"""Training as on GPUs and many machines, exercised on the CPU."""

import json
import socket
import subprocess
import sys
from itertools import islice

import pytest
import torch

from sparse_convonet import InputError
from sparse_convonet.models import Checkpoint
from sparse_convonet.training import Config, loader, train

# One launch does a stopped run, its resumption and a timed run, since starting processes is what takes the time.
PROGRAM = """
import json, os, sys, time
import torch
from sparse_convonet.training import Config, distributed, train
from sparse_convonet.training.trainer import Trainer

notes, step = {"data": [], "weights": [], "steps": []}, Trainer._step

def watched(self, batch):
    losses = step(self, batch)
    notes["data"].append(batch.crops[-1].queries.xyz.sum().item())
    notes["weights"].append(sum(weight.double().abs().sum().item() for weight in self.model.parameters()))
    time.sleep(0.1 * distributed.rank())
    return losses

def stop(progress):
    if progress.step == 2:
        raise KeyboardInterrupt

Trainer._step, config = watched, Config.load(None, [*sys.argv[1:], "training.steps=4"])
own = lambda name: name if distributed.is_leader() else "unused"
with distributed.process_group(torch.device("cpu")):
    try:
        train(config, own("stopped"), report=stop)
    except KeyboardInterrupt:
        train(config, own("stopped"))
    train(config, own("whole"))
    timed = Config.load(None, [*sys.argv[1:], "training.minutes=0.02"])
    train(timed, own("timed"), report=lambda progress: notes["steps"].append(progress.step))
json.dump(notes, open(f"rank{distributed.rank()}.json", "w"))
"""


def test_two_processes_train_as_one(tmp_path, tiny_settings):
    (tmp_path / "program.py").write_text(PROGRAM)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address, "program.py"]
    subprocess.run([*launch, *tiny_settings, "training.save_every_seconds=0"], cwd=tmp_path, check=True, timeout=300)

    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert first["weights"] == second["weights"] and len(set(first["weights"][:4])) == 4
    assert not set(first["data"]) & set(second["data"])
    assert first["steps"] == second["steps"] and not (tmp_path / "unused").exists()
    torch.testing.assert_close(
        *(Checkpoint.read(tmp_path / run / "last.safetensors").weights for run in ("stopped", "whole"))
    )


def test_workers_make_different_batches_and_resume_where_they_were(tmp_path, tiny_settings):
    config = Config.load(None, [*tiny_settings, "training.workers=2"])
    made = [batch.crops[-1].labels.sum() for batch in islice(loader.batches(config, 3, torch.device("cpu")), 4)]
    lanes = loader.Lanes(config, 0, 2, tmp_path)
    assert (
        made == [loader.received(lanes[step]).crops[-1].labels.sum() for step in range(3, 7)]
        and len(set(map(float, made))) == 4
    )


@pytest.mark.parametrize(("gigabytes", "gpus", "workers"), [(512, 1, 16), (16, 1, 3), (512, 8, 7), (4, 1, 1)])
def test_workers_fit_the_machine(monkeypatch, gigabytes, gpus, workers):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(gpus))
    monkeypatch.setattr(loader, "cores", lambda: 64)
    monkeypatch.setattr(loader, "total_memory", lambda: gigabytes * 10**9)
    assert [loader.default_workers(Config().data, torch.device(name)) for name in ("cuda", "cpu")] == [workers, 0]


def test_a_worker_reports_bad_data_in_one_line(tmp_path):
    config = Config.load("dense_grid32", [f"data.source={tmp_path}", "training.workers=1"])
    with pytest.raises(InputError, match=r"\A.*is not a data set.*\Z"):
        next(loader.batches(config, 0, torch.device("cpu")))


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_bfloat16_gives_nearly_the_gradient_of_float32(tmp_path, tiny_settings, engine):
    gradients = []
    for half in ("true", "false"):
        config = Config.load(
            None, [*tiny_settings, f"engine={engine}", "training.steps=1", f"training.bfloat16={half}"]
        )
        momenta = Checkpoint.read(train(config, tmp_path / half).with_name("last.safetensors")).optimizer
        gradients.append(torch.cat([momentum.flatten() for momentum in momenta.values()]))
    assert 0 < (gradients[0] - gradients[1]).norm() / gradients[1].norm() < 0.03  # bfloat16 rounds to 0.4%
