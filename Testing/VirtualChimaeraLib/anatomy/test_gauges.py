"""Measurements of shapes with known answers."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from VirtualChimaeraLib.anatomy.gauges import KINDS
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.geometry.mesh import RegionMesh

REGIONS, AROUND = ("outside", "blood", "wall", "inlet", "outlet"), 120


def revolved(*profiles):
    """Surfaces of revolution, each given as (radius, height) pairs, the region inside it and the region outside."""
    points, triangles, sides, angles = [], [], [], np.arange(AROUND) * 2 * np.pi / AROUND
    for profile, inside, outside in profiles:
        index = sum(map(len, points)) + np.arange(len(profile) * AROUND).reshape(-1, AROUND)
        points += [np.column_stack([r * np.cos(angles), r * np.sin(angles), np.full(AROUND, z)]) for r, z in profile]
        a, b, c, d = index[:-1], np.roll(index[:-1], -1, 1), np.roll(index[1:], -1, 1), index[1:]
        triangles += [np.stack(corners, axis=2).reshape(-1, 3) for corners in ((a, b, c), (a, c, d))]
        sides += [(REGIONS.index(inside), REGIONS.index(outside))] * 2 * a.size
    welded, same = np.unique(np.concatenate(points).round(9) + 0.0, axis=0, return_inverse=True)
    triangles, sides = same.ravel()[np.concatenate(triangles)], np.array(sides)
    proper = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    return RegionMesh(welded, triangles[proper], *sides[proper].T, REGIONS)


def read(mesh, kind, *arguments):
    """The value, which must not depend on pose or handedness."""
    gauge = KINDS[kind](mesh, *arguments)
    moved = Rotation.random(random_state=1).apply(mesh.points) * [-1, 1, 1] + 30
    assert gauge.read(moved) == pytest.approx(gauge.read(mesh.points), rel=0.003)
    return gauge.read(mesh.points)


def test_a_half_ellipsoid_in_a_wall():
    arc = np.linspace(0, np.pi / 2, 60)
    lining = np.column_stack([20 * np.sin(arc), -70 * np.cos(arc)])
    normals = np.column_stack([70 * np.sin(arc), -20 * np.cos(arc)])
    skin = lining + 9 * normals / np.linalg.norm(normals, axis=1, keepdims=True)
    mesh = revolved((lining, "blood", "wall"), (skin, "wall", "outside"), ([(20, 0), (0, 0)], "blood", "inlet"))
    volume_ml = 2 / 3 * np.pi * 20**2 * 70 / 1000
    expected = {
        ("volume", "blood"): volume_ml,
        ("mass", "blood", 1.05): 1.05 * volume_ml,
        ("thickness", "wall", "outside", "blood"): 9,
        ("long_axis", "inlet", "blood"): 70,
        ("sphericity", "inlet", "blood"): volume_ml / (np.pi / 6 * 7**3),
        ("rim_diameter", "inlet", "blood"): 40,
        ("rim_perimeter", "inlet", "blood"): 40 * np.pi,
        ("rim_area", "inlet", "blood"): 400 * np.pi,
    }
    for gauge, value in expected.items():
        assert read(mesh, *gauge) == pytest.approx(value, rel=0.005), gauge


def test_a_tube_with_a_bulge_and_a_tilted_end():
    tube = [(12, 0), (16, 7), (16, 14), (11, 22), (19, 60), (19, 70)]
    mesh = revolved(
        ([(0, 0), (12, 0)], "blood", "inlet"), (tube, "blood", "wall"), ([(19, 70), (0, 70)], "blood", "outlet")
    )
    assert read(mesh, "root_diameter", "inlet", "blood") == pytest.approx(32, rel=0.005)
    top = mesh.points[:, 2] == 70
    mesh.points[top, 2] += np.tan(np.radians(20)) * mesh.points[top, 0]
    assert read(mesh, "rim_angle", "inlet", "outlet", "blood") == pytest.approx(20, abs=0.1)


def test_blood_pools_alone_do_not_show_a_walls_thickness(atlas):
    observed = np.isin(np.arange(len(atlas.mesh.points)), atlas.mesh.vertices_of(["lv_blood", "la_blood"]))
    shown = set(ruler_of(atlas).shown_by(observed))
    assert {"lv_volume_ml", "la_volume_ml", "mitral_annulus_area_mm2"} <= shown
    assert not shown & {"la_wall_thickness_mm", "lv_wall_thickness_mm", "lv_mass_g", "rv_volume_ml"}
