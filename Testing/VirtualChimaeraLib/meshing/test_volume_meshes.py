from dataclasses import replace

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from Testing.synthetic import long_axis
from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.geometry.mesh import area_vectors, unit
from VirtualChimaeraLib.geometry.tetrahedra import EDGES, scaled_jacobians, tetrahedron_volumes
from VirtualChimaeraLib.geometry.topology import is_closed
from VirtualChimaeraLib.geometry.validity import crossing_triangles
from VirtualChimaeraLib.meshing.interfaces import neighbours_of
from VirtualChimaeraLib.meshing.volume.domain import Domain
from VirtualChimaeraLib.meshing.volume.fibres import UNDEFINED
from VirtualChimaeraLib.meshing.volume.mesher import Mesher
from VirtualChimaeraLib.meshing.volume.template import Template
from VirtualChimaeraLib.models.composition.closing import closer_of


def mesher(atlas, tissue="both", extent="whole", helix_deg=(60, -60), quadratic=False):
    return Mesher(Template(atlas), Domain(atlas.anatomy, tissue, extent), helix_deg, quadratic=quadratic)


def enclosed_ml(mesh, *surfaces):
    triangles = np.concatenate([mesh.faces(name)[:, :3] for name in surfaces])
    assert is_closed(triangles)
    return np.linalg.det(mesh.points[triangles]).sum() / 6000


def assert_good(mesh, heart):
    quality = scaled_jacobians(mesh.points, mesh.elements[:, :4])
    assert quality.min() > 0
    assert (quality > 0.2).mean() >= 0.99
    volumes = np.bincount(mesh.tags, tetrahedron_volumes(mesh.points, mesh.elements[:, :4])) / 1000
    truth = heart.volumes_ml()
    assert {name: volumes[tag] for name, tag in mesh.regions.items()} == pytest.approx(
        {name: truth[name] for name in mesh.regions}, rel=0.01
    )


@pytest.mark.parametrize("extent", ["whole", "ventricles", "left"])
@pytest.mark.parametrize("tissue", ["walls", "blood", "both"])
def test_every_boundary_face_has_exactly_one_name_and_the_lv_is_shut(atlas, heart, tissue, extent):
    mesh, _ = mesher(atlas, tissue, extent)(heart)
    assert_good(mesh, heart)
    assert ("lv_wall" in mesh.regions, "lv_blood" in mesh.regions) == (tissue != "blood", tissue != "walls")
    assert ("la_endocardium" in mesh.surfaces) == (extent != "ventricles")
    named = np.zeros(mesh.elements.shape, int)
    for elements, sides in mesh.surfaces.values():
        np.add.at(named, (elements, sides), 1)
    assert named.max() == 1
    assert named[neighbours_of(mesh.elements) < 0].all()
    if tissue != "blood":
        for side, valves in {"lv": ("mitral", "aortic"), "rv": ("tricuspid", "pulmonary")}.items():
            if side == "lv" or extent != "left":
                cavity = enclosed_ml(mesh, f"{side}_endocardium", *(f"{valve}_valve_{side}" for valve in valves))
                assert -cavity == pytest.approx(heart.volumes_ml()[f"{side}_blood"], rel=0.01)


def test_a_cohort_shares_its_connectivity_and_its_coordinates(atlas, cohort):
    meshes = [mesh for mesh, _ in map(mesher(atlas, "walls"), cohort)]
    for mesh, heart in zip(meshes, cohort, strict=True):
        assert_good(mesh, heart)
        assert np.array_equal(mesh.elements, meshes[0].elements)
        assert np.array_equal(mesh.faces("epicardium"), meshes[0].faces("epicardium"))
        assert np.array_equal(mesh.coordinates["apicobasal"], meshes[0].coordinates["apicobasal"])


@pytest.mark.parametrize("mirrored", [False, True])
def test_quadratic_nodes_lie_in_the_middle_of_their_edges(atlas, heart, mirrored):
    mesh, _ = mesher(atlas, "walls", "ventricles", quadratic=True)(atlas.placed(heart.points, mirrored=mirrored))
    assert_good(mesh, heart)
    np.testing.assert_allclose(mesh.points[mesh.elements[:, 4:]], mesh.points[mesh.elements[:, EDGES]].mean(axis=2))
    faces = mesh.points[mesh.faces("lv_endocardium")]
    np.testing.assert_allclose(faces[:, 3:], (faces[:, :3] + faces[:, [1, 2, 0]]) / 2)
    assert enclosed_ml(mesh, "lv_endocardium", "mitral_valve_lv", "aortic_valve_lv") < 0
    assert (
        np.abs(mesh.points.mean(axis=0) - heart.points[heart.vertices_of(["lv_wall", "rv_wall"])].mean(axis=0)).max()
        < 5
    )


@pytest.mark.parametrize("helix_deg", [(60, -60), (30, 0)])
def test_fibres_wind_as_asked_in_the_free_wall(atlas, heart, helix_deg):
    """The frame here comes from the long axis alone, and not from Laplace's equation."""
    mesh, _ = mesher(atlas, "walls", helix_deg=helix_deg)(heart)
    base, apex, axes = long_axis(heart)
    at = {name: values[mesh.elements] for name, values in mesh.coordinates.items()}
    free = (mesh.tags == mesh.regions["lv_wall"]) & (np.abs(at["rotational"]).min(axis=1) > 2)
    free &= np.abs(at["apicobasal"].mean(axis=1) - 0.5) < 0.15
    up, offsets = -axes[2], mesh.points[mesh.elements[free]].mean(axis=1) - (base + apex) / 2
    around = unit(np.cross(up, offsets))  # anticlockwise from the base, so a positive angle is a right-handed helix
    angles = np.degrees(np.arctan2(mesh.fibres[free] @ up, (mesh.fibres[free] * around).sum(axis=1)))
    slope, inner = np.polyfit(at["transmural"][free].mean(axis=1), angles, 1)
    assert (inner, inner + slope) == pytest.approx(helix_deg, abs=7)
    assert np.median((mesh.sheets[free] * np.cross(around, up)).sum(axis=1)) > 0.9

    ventricular = np.isin(mesh.tags, [mesh.regions["lv_wall"], mesh.regions["rv_wall"]])
    np.testing.assert_allclose(np.linalg.norm([mesh.fibres, mesh.sheets], axis=2), [ventricular] * 2, atol=1e-6)
    np.testing.assert_allclose((mesh.fibres * mesh.sheets).sum(axis=1), 0, atol=1e-6)


def test_coordinates_run_the_stated_ways(atlas, heart):
    mesh, _ = mesher(atlas, "walls")(heart)
    depth, height, turn = mesh.coordinates.values()
    _, apex, axes = long_axis(heart)
    assert not depth[mesh.faces("lv_endocardium")].any()
    assert set(np.unique(depth[mesh.faces("epicardium")]).round(6)) == {UNDEFINED, 1}
    left = np.unique(mesh.elements[mesh.tags == mesh.regions["lv_wall"]])
    assert np.corrcoef(height[left], (apex - mesh.points[left]) @ axes[2])[0, 1] > 0.95
    assert (height[left].min(), height[left].max()) == (0, 1)
    septum = np.intersect1d(left, mesh.faces("rv_endocardium"))
    assert abs(np.median(turn[septum])) < 0.3
    front, back = (mesh.points[left[np.abs(turn[left] - angle) < 0.4]].mean(axis=0) for angle in (1.6, -1.6))
    assert front[2] > back[2] + 20  # the anterior wall lies above the inferior one


@pytest.mark.slow
def test_a_sheared_heart_is_remeshed_and_says_so(remesher, atlas):
    heart = atlas.placed(atlas.mesh.points * [1, 1, 0.33])
    mesh, figures = mesher(atlas, "walls", "left")(heart)
    assert (figures.means, figures.elements) == ("remeshed", len(mesh.elements))
    assert_good(mesh, heart)
    assert -enclosed_ml(mesh, "lv_endocardium", "mitral_valve_lv", "aortic_valve_lv") == pytest.approx(
        heart.volumes_ml()["lv_blood"], rel=0.01
    )


def test_walls_that_nearly_touch_do_not_cross_when_their_nodes_slide(atlas):
    model, code = vc.load_model(), np.random.default_rng([11, 135]).standard_normal((1, 64))
    heart = atlas.placed(closer_of(model.layout)(model.generator.decode(code)[0]))  # an auricle on the aorta, unfirmed
    mesh, figures = mesher(atlas)(heart)
    assert figures.means == "slid"
    assert_good(mesh, heart)
    skin = np.concatenate([mesh.faces(name) for name in mesh.surfaces if name.endswith(("exterior", "epicardium"))])
    assert area_vectors(mesh.points, skin).sum(axis=0) == pytest.approx(0, abs=1e-6)
    assert not len(crossing_triangles(mesh.points, skin))


def test_what_an_atlas_lacks_is_refused(atlas):
    with pytest.raises(InputError, match="no blood"):
        Domain(replace(atlas.anatomy, parts={"a": ["a"], "b": ["b"]}, pools=[]), "blood", "whole")
    with pytest.raises(InputError, match="elements"):
        Template.at_edge(atlas, Domain(atlas.anatomy, "both", "whole"), 0.2)
