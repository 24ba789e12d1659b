"""Measurements of shapes with known answers."""

from inspect import signature

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from VirtualChimaeraLib.anatomy.gauges import KINDS, Gauge
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.anatomy.recipes import MEASUREMENT_KINDS
from VirtualChimaeraLib.geometry.mesh import RegionMesh

REGIONS = ("outside", "blood", "wall", "inlet", "outlet")
AROUND = 120  # vertices on a ring


def ring(radius, height):
    angles = np.arange(AROUND) * 2 * np.pi / AROUND
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(AROUND, height)])


def triangles_between(rings):
    """`rings` has a row of vertex numbers for each ring. Each quadrilateral between two rings is cut in two."""
    turned = np.roll(rings, -1, axis=1)
    first_halves = np.stack([rings[:-1], turned[:-1], turned[1:]], axis=2)
    second_halves = np.stack([rings[:-1], turned[1:], rings[1:]], axis=2)
    return np.concatenate([first_halves, second_halves]).reshape(-1, 3)


def revolved(*profiles):
    """Surfaces of revolution, each given as (radius, height) pairs, the region inside it and the region outside."""
    rings = []
    triangles = []
    sides = []
    for profile, inside, outside in profiles:
        first_vertex = len(rings) * AROUND
        vertices = first_vertex + np.arange(len(profile) * AROUND)
        surface = triangles_between(vertices.reshape(-1, AROUND))
        rings += [ring(radius, height) for radius, height in profile]
        triangles.append(surface)
        sides.append(np.tile([REGIONS.index(inside), REGIONS.index(outside)], (len(surface), 1)))

    rounded = np.concatenate(rings).round(9) + 0.0  # adding zero turns -0 into 0
    points, renumbered = np.unique(rounded, axis=0, return_inverse=True)
    welded = renumbered.ravel()[np.concatenate(triangles)]
    has_three_corners = (welded != np.roll(welded, 1, axis=1)).all(axis=1)
    insides, outsides = np.concatenate(sides)[has_three_corners].T
    return RegionMesh(points, welded[has_three_corners], insides, outsides, REGIONS)


def read(mesh, *recipe):
    """The value, which must not depend on pose or handedness."""
    gauge = Gauge(mesh, list(recipe))
    moved = Rotation.random(random_state=1).apply(mesh.points) * [-1, 1, 1] + 30
    assert gauge.read(moved) == pytest.approx(gauge.read(mesh.points), rel=0.003)
    return gauge.read(mesh.points)


def test_every_kind_that_a_description_may_state_has_a_gauge_with_its_arguments():
    assert set(KINDS) == set(MEASUREMENT_KINDS)
    for name, kind in MEASUREMENT_KINDS.items():
        signature(KINDS[name]).bind("mesh", *kind.arguments)
        assert kind.surfaces(*kind.arguments), name


def test_a_gauge_needs_the_surfaces_of_its_recipe(atlas):
    mesh = atlas.mesh
    rim, lining = Gauge(mesh, ["long_axis", "mitral_valve", "lv_blood"]).needs
    assert np.array_equal(lining, mesh.vertices_of(["lv_blood"]))
    assert set(rim) < set(mesh.interface("mitral_valve", "lv_blood").ravel())
    outer, inner = Gauge(mesh, ["thickness", "lv_wall", "rv_blood", "lv_blood"]).needs
    assert np.array_equal(outer, np.unique(mesh.interface("lv_wall", "rv_blood")))
    assert np.array_equal(inner, np.unique(mesh.interface("lv_wall", "lv_blood")))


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
    for recipe, value in expected.items():
        assert read(mesh, *recipe) == pytest.approx(value, rel=0.005), recipe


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
