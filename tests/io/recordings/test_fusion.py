"""What averaging and carving do to frames of a known room."""

import numpy as np
import pytest
from filming import CHEST, errors, film, looking, matrix, outside, walk
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from trimesh import transform_points

from sparse_convonet.io.recordings.frame import Frame
from sparse_convonet.io.recordings.fusion import fuse

PERSON = np.array([[1.1, 0.8, 0], [1.3, 1.2, 1.6]])


def fused(poses, depths, zoom=1):
    frames = [Frame(pose, matrix(zoom), d.copy, depth_scale=1) for pose, d in zip(poses, depths, strict=True)]
    return fuse(frames).vertices


def test_noise_is_averaged_away_and_does_not_pile_up():
    rng, poses = np.random.default_rng(0), walk(25)
    clean = [film(pose)[0] for pose in poses]
    noisy = fused(poses, [depths + rng.normal(0, 0.01, depths.shape) for depths in clean])
    assert np.median(errors(noisy.points)) < 0.0015 and len(noisy) < 1.2 * len(fused(poses, clean))


@pytest.mark.parametrize("present", [(0, 1), (5, 6), (10, 11)], ids=["first", "between", "last"])
def test_a_passer_by_is_carved_and_the_room_is_not(present):
    poses = walk(12)
    cloud = fused(poses, [film(pose, [CHEST, PERSON][: 1 + (n in present)])[0] for n, pose in enumerate(poses)])
    assert errors(cloud.points[abs(cloud.points[:, 2] - 0.75) < 0.45]).max() < 0.05  # the heights that all frames see
    empty = fused(poses, [film(pose)[0] for pose in poses])
    assert np.mean(KDTree(cloud.points).query(empty.points)[0] < 0.06) > 0.99


def test_a_resting_camera_sees_a_passer_by_leave():
    poses = walk(1) * 40
    depths = [film(poses[0], [CHEST, PERSON])[0]] * 5 + [film(poses[0])[0]] * 35
    assert errors(fused(poses, depths).points).max() < 0.05


@pytest.mark.parametrize("drift", [0.12, -0.12], ids=["before the wall", "behind it"])
def test_the_ghost_of_a_wrong_pose_is_carved(drift):
    poses = [looking((1.5, y, 1), (0, 1.2, 1.01)) for y in np.linspace(0.9, 1.5, 10)]
    depths = [film(pose, [])[0] for pose in poses]
    poses[4][0, 3] += drift
    points = fused(poses, depths).points
    assert errors(points[(abs(points - (0, 1.2, 1)) < 0.55).all(axis=1)], []).max() < 0.001  # where all frames look


def test_smeared_outlines_leave_no_flying_points():
    poses, boxes = walk(8), [PERSON]
    smeared = [uniform_filter(film(pose, boxes, zoom=2)[0], 3) for pose in poses]
    assert np.mean(errors(fused(poses, smeared, zoom=2).points, boxes) > 0.05) < 0.001


def test_the_sides_of_a_thin_wall_stay_apart():
    rng, wall = np.random.default_rng(0), np.array([[1.49, 0.4, 0], [1.51, 2, 2]])
    poses = [looking((x, y, 1), (1.5, 1.2, 1.01)) for y in np.linspace(0.5, 1.9, 8) for x in (0.9, 2.1)]
    cloud = fused(poses, [film(pose, [wall])[0] + rng.normal(0, 0.005, (48, 64)) for pose in poses])
    cloud = cloud[(abs(cloud.points - (1.5, 1.2, 1)) < (0.1, 0.4, 0.3)).all(axis=1)]
    sides = np.sign(cloud.sensors[:, 0] - 1.5)
    assert abs(sides.mean()) < 0.2 and np.quantile(abs(cloud.points[:, 0] - 1.5 - 0.01 * sides), 0.99) < 0.005


def test_a_thin_leg_outlasts_shaky_poses():
    rng, leg = np.random.default_rng(0), np.array([[1.2, 1, 0], [1.22, 1.02, 1]])
    poses = walk(12)
    depths = [film(pose, [leg], zoom=3)[0] for pose in poses]
    for pose in poses:
        pose[:3, 3] += rng.normal(0, 0.006, 3)
    points = fused(poses, depths, zoom=3).points
    assert np.histogram(points[outside(points, leg) < 0.02, 2], 12, (0.4, 1))[0].min() >= 3


@given(turn=st.tuples(*[st.floats(-3, 3)] * 3), shift=st.tuples(*[st.floats(-5e6, 5e6)] * 3))
def test_the_world_may_be_anywhere(turn, shift):
    world = np.eye(4)
    world[:3, :3], world[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    cloud = fused([world @ pose for pose in walk(2)], [film(pose)[0] for pose in walk(2)])
    assert len(cloud) > 2500 and errors(transform_points(cloud.points, np.linalg.inv(world))).max() < 1e-4


def test_rays_lead_from_every_camera_to_what_is_really_there():
    poses = walk(12)
    cloud = fused(poses, [film(pose, [CHEST, PERSON][: 1 + (n == 5)])[0] for n, pose in enumerate(poses)])
    eyes, ends = cloud.rays.transpose(1, 0, 2)
    assert np.allclose(np.unique(eyes, axis=0), np.array(poses)[:, :3, 3])
    assert errors(ends[abs(ends[:, 2] - 0.75) < 0.45]).max() < 0.05
