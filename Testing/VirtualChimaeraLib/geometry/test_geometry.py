import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from Testing.synthetic import euler_characteristic
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.mesh import RegionMesh
from VirtualChimaeraLib.geometry.polydata import read_mesh
from VirtualChimaeraLib.geometry.rasterise import enclosed, rasterise
from VirtualChimaeraLib.geometry.similarity import Similarity
from VirtualChimaeraLib.geometry.tetrahedra import scaled_jacobians
from VirtualChimaeraLib.geometry.topology import pinched_vertices
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.geometry.vtk_xml import write_mesh

CORNERS = np.array([[0.0, 0, 0], [10, 0, 0], [0, 10, 0], [0, 0, 10]])
FACES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])
seeds = st.integers(0, 2**32 - 1)


def solids(*placements, faces=FACES):
    triangles = np.concatenate([faces + 4 * index for index in range(len(placements))])
    inside = np.repeat(np.arange(len(placements)) + 1, len(faces))
    return RegionMesh(np.concatenate(placements), triangles, inside, 0 * inside, ("outside", *"ab"[: len(placements)]))


def test_a_tetrahedron_is_valid_and_has_its_volume():
    assert faults(solids(CORNERS)) == []
    assert solids(CORNERS + 1e4).volumes_ml() == {"a": pytest.approx(1 / 6)}


@pytest.mark.parametrize(
    ("mesh", "fault"),
    [
        (solids(CORNERS, faces=FACES[:3]), "a is not closed"),
        (solids(CORNERS).turned_inside_out(), "a has no positive volume"),
        (solids(CORNERS, CORNERS + np.array([1, 2, 1.5])), "intersect"),
        (solids(CORNERS * [1, 1, 1e-3]), "degenerate"),
        (solids(CORNERS * np.nan), "not numbers"),
    ],
)
def test_each_kind_of_fault_is_found(mesh, fault):
    assert any(fault in found for found in faults(mesh))


def test_two_solids_that_share_a_corner_are_pinched_there():
    assert pinched_vertices(np.concatenate([FACES, FACES + 3])).tolist() == [3]
    assert (len(pinched_vertices(FACES)), euler_characteristic(FACES)) == (0, 2)


def test_a_regular_tetrahedron_has_quality_one():
    regular = np.array([[1.0, 1, 1], [-1, 1, -1], [1, -1, -1], [-1, -1, 1]])
    np.testing.assert_allclose(scaled_jacobians(regular, np.array([[0, 1, 2, 3], [1, 0, 2, 3]])), [1, -1])


@given(seeds)
def test_rasterising_agrees_with_the_half_spaces_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    steps = Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.5, 1.5, (3, 1)) * rng.choice([-1, 1], (3, 1))
    grid = Grid((14, 15, 16), rng.uniform(2, 4, 3) - 7 * steps.sum(axis=0), steps)  # cuts the solid off
    centres = grid.to_space(np.indices(grid.shape).transpose(1, 2, 3, 0))
    expected = (centres > 0).all(axis=3) & (centres.sum(axis=3) < 10)
    assert np.array_equal(rasterise(solids(CORNERS), grid), expected)
    assert np.array_equal(enclosed(CORNERS, FACES[:, ::-1], grid), expected)


def test_rasterising_a_heart_keeps_every_regions_volume(heart):
    grid = Grid.around(heart.points, 0.8, 2)
    counted = np.bincount(rasterise(heart, grid).ravel())[1:] * grid.voxel_ml
    np.testing.assert_allclose(counted, list(heart.volumes_ml().values()), rtol=0.01, atol=0.03)


@given(seeds)
def test_a_similarity_is_recovered_and_is_never_a_reflection(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(9, 3))
    truth = Similarity(rng.uniform(0.1, 9) * Rotation.random(random_state=seed).as_matrix(), rng.normal(size=(1, 3)))
    found = Similarity.between(points, truth(points))
    np.testing.assert_allclose(found.then(truth.inverse())(points), points, atol=1e-9)
    assert np.linalg.det(Similarity.between(points, -points).matrix) > 0


def test_a_heart_file_comes_back_exactly(heart, tmp_path):
    write_mesh(tmp_path / "é ü.vtp", heart.moved_to(heart.points, doubt=heart.points[:, 0]))
    back = read_mesh(tmp_path / "é ü.vtp")
    assert back.regions == heart.regions
    assert np.array_equal(back.point_arrays["doubt"], heart.points[:, 0])
    for name in ("points", "triangles", "inside", "outside"):
        assert np.array_equal(getattr(back, name), getattr(heart, name))
