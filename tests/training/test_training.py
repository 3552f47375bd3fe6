from itertools import islice, repeat
from threading import Event

import numpy as np
import pytest
import torch
from filelock import FileLock
from scipy.linalg import polar
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sparse_convonet import InputError, load_model
from sparse_convonet.models import Checkpoint
from sparse_convonet.training import Config, folder_for, loader, train
from sparse_convonet.training.optimizer import Adam, orthogonalized
from sparse_convonet.training.trainer import _first_checkpoint


@pytest.fixture
def configure(tiny_settings):
    return lambda *overrides: Config.load(None, [*tiny_settings, *overrides])


def test_training_learns_and_logs(tmp_path, configure):
    best = train(configure("training.steps=90", "training.validate_every=5", "training.guided_steps=30"), tmp_path)
    logged = EventAccumulator(str(tmp_path)).Reload()
    losses = [event.value for event in logged.Scalars("validation/loss")]
    assert losses[-1] < 0.85 * losses[0]
    assert len(logged.Scalars("train/occupancy")) == 90
    assert Checkpoint.read(best).run["progress"]["validation"]["loss"] == pytest.approx(min(losses))


@pytest.mark.threaded
def test_a_stopped_run_ends_as_an_unbroken_one_does(tmp_path, configure):
    config, steps = configure("training.steps=6", "training.save_every_seconds=0", "training.guided_steps=4"), []

    def stop_at_three(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "stopped", report=stop_at_three)
    resumed = train(config, tmp_path / "stopped", report=lambda progress: steps.append(progress.step))
    assert steps == [3, 4, 5, 6]
    torch.testing.assert_close(
        *(load_model(path).state_dict() for path in (resumed, train(config, tmp_path / "whole")))
    )


def test_a_run_is_never_overwritten(tmp_path, configure):
    folder, config, other = tmp_path / "run", configure("training.steps=1"), configure("training.steps=1", "seed=1")
    saved = train(config, folder).read_bytes()
    with pytest.raises(InputError, match="other settings"):
        train(other, folder)
    with FileLock(folder / ".lock"), pytest.raises(InputError, match="another process"):
        train(config, folder)
    assert train(config, folder).read_bytes() == saved
    assert (folder_for(config, folder), folder_for(other, folder)) == (folder, tmp_path / "run-2")
    moved = folder.rename(tmp_path / "run-3")
    assert folder_for(config, folder) == moved


def test_a_budget_in_minutes_ends_the_run(tmp_path, configure):
    assert Checkpoint.read(train(configure("training.minutes=0.000001"), tmp_path)).run["progress"]["step"] == 1


def test_training_can_start_from_a_checkpoint(tmp_path, configure):
    first = train(configure("training.steps=1"), tmp_path / "first")
    overrides = ["training.steps=1", "seed=1", f"training.start_from={first}", "training.learning_rate=1e-9"]
    second = train(configure(*overrides), tmp_path / "second")
    torch.testing.assert_close(load_model(first).state_dict(), load_model(second).state_dict())
    with pytest.raises(InputError, match="another shape"):
        train(configure(*overrides, "model.width=4"), tmp_path / "third")


@pytest.mark.parametrize("shape", [(40, 8), (8, 40), (27, 4, 6)])
def test_updates_are_polar_factors(shape):
    update = np.random.default_rng(0).normal(size=shape)
    expected = polar(update.reshape(-1, shape[-1]))[0].reshape(shape)
    assert orthogonalized([torch.from_numpy(update)])[0].numpy() == pytest.approx(expected, abs=1e-3)


def test_fine_tuning_keeps_the_shipped_model():
    assert Config.load("fine_tune").model == load_model().config


def test_the_long_recipe_starts_from_all_of_the_shipped_weights():
    first = _first_checkpoint(Config.load("shipped", ["training.start_from=shipped"])).weights
    shipped = load_model().state_dict()
    torch.testing.assert_close({name: first[name] for name in shipped}, dict(shipped), rtol=0, atol=0)


def test_another_pose_keeps_crops_on_their_scan_and_normals_on_their_surface(configure):
    [batch] = loader.open_stream(configure(), 0).batches(range(1))

    def measures(batch):
        """What no rigid motion changes, in the first scene."""
        scan, normals = (column[batch.points.batch == 0][:50] for column in (batch.points.xyz, batch.normals))
        found = [((scan - scan[0]) * normals).sum(1)]
        for depth, crop in enumerate(batch.crops):
            pairs = (crop.points, crop.directions), (crop.queries, crop.facing), (crop.probes, crop.probe_normals)
            for points, vectors in (*pairs, (crop.surface, crop.surface.xyz - crop.surface.xyz[0])):
                in_scan = points.xyz[:20] * batch.zoom[0] / 2**depth + batch.shift[0]
                found += [torch.cdist(in_scan.double(), scan.double()), ((in_scan - scan[0]) * vectors[:20]).sum(1)]
        return found

    for seed in range(8):
        posed = batch.posed(np.random.default_rng(seed))
        assert not torch.allclose(posed.crops[0].points.xyz % 1, batch.crops[0].points.xyz % 1, atol=0.01)
        torch.testing.assert_close(measures(posed), measures(batch), atol=0.01, rtol=1e-4)


def test_echoing_fills_the_waits_and_drops_no_fresh_batch(configure):
    first, second = loader.open_stream(configure(), 0).batches(range(2))
    ready = Event()

    def slowly():
        yield first
        ready.wait()
        yield from repeat(second)

    echoes = loader.echoed(slowly(), torch.device("cpu"), np.random.default_rng(0))
    waiting = list(islice(echoes, 3))
    ready.set()
    assert all(torch.equal(batch.crops[0].labels, first.crops[0].labels) for batch in waiting)
    assert len({batch.shift.sum().item() for batch in waiting}) == 3
    assert any(torch.equal(batch.shift, second.shift) for batch in islice(echoes, loader.MOST_ECHOES))


def test_adam_resumes_from_format_1():
    layer, reference = torch.nn.Linear(1, 1, bias=False), torch.nn.Linear(1, 1, bias=False)
    theirs = torch.optim.Adam(reference.parameters(), 0.01)
    for gradient in (0.1, 0.5, -0.3, 0.2):
        state = {name: tensor.clone() for name, tensor in theirs.state[reference.weight].items()}
        layer.load_state_dict(reference.state_dict())
        reference.weight.grad, layer.weight.grad = torch.full((2, 1, 1), gradient)
        theirs.step()
    stored = {"weight": state["exp_avg"], "weight/weight": torch.tensor(1 - 0.9**3)}
    stored |= {"weight/square": state["exp_avg_sq"], "weight/square/weight": torch.tensor(1 - 0.999**3)}
    Adam(layer, 0, stored).step(0.01)
    torch.testing.assert_close(layer.weight, reference.weight)
