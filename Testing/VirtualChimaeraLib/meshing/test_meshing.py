import numpy as np
import pytest

import VirtualChimaeraLib as vc
from Testing.synthetic import euler_characteristic
from VirtualChimaeraLib.anatomy.description import Anatomy
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.meshing.labels.to_atlas import atlas_of_labels
from VirtualChimaeraLib.runtime.progress import silent


def test_a_hollow_ball_of_two_halves_meshes_conformally(remesher):
    anatomy = Anatomy("ball", {"top": ["cap", "core"], "bottom": ["bowl"]}, {}, ["core"], {}, {}, {})
    grid = Grid((64,) * 3, np.full(3, -18.9), 0.6 * np.eye(3))
    centres = grid.to_space(np.indices(grid.shape).transpose(1, 2, 3, 0))
    radius = np.linalg.norm(centres, axis=3)
    labels = np.select([radius < 12, radius > 15, centres[..., 2] > 0], [2, 0, 1], 3).astype(np.uint8)
    mesh = atlas_of_labels(anatomy, labels, grid, 2.0).mesh
    assert faults(mesh) == []
    assert [euler_characteristic(mesh.boundary([region])) for region in mesh.regions] == [2] * 4
    lining, skin = (np.linalg.norm(mesh.points[mesh.vertices_of([name])], axis=1) for name in ("core", "outside"))
    np.testing.assert_allclose(lining, 12, atol=0.3)  # half a voxel
    assert (np.abs(skin - 15) < 0.3).mean() > 0.98  # a seam can dent the skin where it comes out


def test_the_bundled_atlas_is_what_the_builder_makes(remesher, data, atlas, tmp_path):
    source = data / "rodero2021"
    built = vc.build_atlas(
        [source / "mean.vtp", source / "points"], labels="rodero", out=tmp_path / "a", progress=silent
    )
    assert faults(built.mesh) == []
    assert len(built.examples) == 19
    assert len(built.mesh.points) == pytest.approx(len(atlas.mesh.points), rel=0.02)
    assert built.mesh.volumes_ml() == pytest.approx(atlas.mesh.volumes_ml(), rel=0.01, abs=0.05)
