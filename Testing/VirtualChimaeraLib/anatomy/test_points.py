"""The description's named landmarks, on shapes."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.anatomy.points import KINDS, landmarks_on
from VirtualChimaeraLib.anatomy.recipes import LANDMARK_KINDS


def test_every_kind_of_landmark_can_be_found():
    assert set(KINDS) == set(LANDMARK_KINDS)


def test_the_long_axis_runs_from_the_mitral_centre_down_to_the_apex(atlas):
    points = atlas.mesh.points
    landmarks = landmarks_on(atlas, points)
    assert list(landmarks) == list(atlas.anatomy.landmarks)
    axis = landmarks["lv_apex"] - landmarks["mitral_valve_centre"]
    assert np.linalg.norm(axis) == pytest.approx(ruler_of(atlas).measure(points)["lv_long_axis_mm"], rel=1e-5)
    assert np.sign(axis).tolist() == [1, -1, -1]  # left, anterior and inferior
    assert not np.shares_memory(landmarks["lv_apex"], points)


def test_landmarks_follow_a_shape_that_is_moved_and_mirrored(atlas):
    def moved(points):
        return Rotation.random(random_state=1).apply(points) * [-1.2, 1.2, 1.2] + 30

    before = landmarks_on(atlas, atlas.mesh.points)
    after = landmarks_on(atlas, moved(atlas.mesh.points).astype(np.float32))
    for name, position in before.items():
        np.testing.assert_allclose(after[name], moved(position), atol=1e-3)


def test_finding_landmarks_needs_no_libigl(pytestconfig):
    script = (
        "import sys\n"
        "from VirtualChimaeraLib.anatomy.atlas import load_atlas\n"
        "from VirtualChimaeraLib.anatomy.points import landmarks_on\n"
        "landmarks_on(load_atlas(), load_atlas().mesh.points)\n"
        "assert 'igl' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=pytestconfig.rootpath)
