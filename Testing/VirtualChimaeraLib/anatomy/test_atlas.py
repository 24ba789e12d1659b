from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import VirtualChimaeraLib as vc
from Testing.synthetic import euler_characteristic
from VirtualChimaeraLib.anatomy.layout import Layout
from VirtualChimaeraLib.anatomy.untangle import untangler_of
from VirtualChimaeraLib.geometry.mesh import smallest_angles_deg
from VirtualChimaeraLib.geometry.tetrahedra import scaled_jacobians, tetrahedron_volumes
from VirtualChimaeraLib.geometry.topology import components, pinched_vertices
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.store.model import bundled_models

# One fewer than the wall's openings. The septum is the left ventricle's, so it is an opening of the right one.
HANDLES = {"lv_wall": 1, "rv_wall": 2, "la_wall": 5, "ra_wall": 2, "aorta_wall": 1, "pulmonary_wall": 1}


def touch(mesh, first, second):
    return len(mesh.interface(first, second)) > 0


def test_the_atlas_is_valid_small_and_well_shaped(atlas):
    assert faults(atlas.mesh) == []
    assert len(atlas.mesh.points) <= 18_000
    assert (smallest_angles_deg(atlas.mesh.points, atlas.mesh.triangles) >= 15).mean() >= 0.99


def test_no_wall_has_a_pinhole(atlas):
    mesh = atlas.mesh
    for region in mesh.regions:
        assert euler_characteristic(mesh.boundary([region])) == 2 - 2 * HANDLES.get(region, 0), region
        assert not len(pinched_vertices(mesh.boundary([region]))), region
    for a, b in combinations(["outside", *atlas.anatomy.pools], 2):
        assert not len(np.intersect1d(mesh.vertices_of([a]), mesh.vertices_of([b]))), (a, b)


def test_chambers_are_within_three_percent_of_the_source(atlas):
    for region, source_ml in {"lv_blood": 127, "rv_blood": 150, "la_blood": 64, "ra_blood": 79}.items():
        assert atlas.mesh.volumes_ml()[region] == pytest.approx(source_ml, rel=0.03)


def test_the_papers_seven_seams_are_there_and_every_vertex_has_a_part(atlas):
    for seam in ("lv-rv", "lv-la", "la-ra", "rv-ra", "lv-aorta", "la-aorta", "ra-aorta"):
        first, second = seam.split("-")
        assert touch(atlas.mesh, f"{first}_wall", f"{second}_wall")
    assert len(np.unique(np.concatenate(list(atlas.part_vertices.values())))) == len(atlas.mesh.points)


def test_valves_and_lids_lie_between_what_they_separate(atlas):
    valves = {
        "mitral": ("lv", "la"),
        "tricuspid": ("rv", "ra"),
        "aortic": ("lv", "aorta"),
        "pulmonary": ("rv", "pulmonary"),
    }
    for valve, pools in valves.items():
        assert all(touch(atlas.mesh, f"{valve}_valve", f"{pool}_blood") for pool in pools)
    for lid, pool in atlas.anatomy.openings.items():
        assert touch(atlas.mesh, lid, pool)
        assert touch(atlas.mesh, lid, "outside")


def test_veins_are_named_after_where_they_are(atlas):
    def place(name):
        return atlas.mesh.points[atlas.mesh.vertices_of([name])].mean(axis=0)  # left, posterior, superior

    assert place("superior_vena_cava")[2] > place("inferior_vena_cava")[2]
    for side, level in (("left", "superior"), ("right", "inferior")):
        assert place(f"{side}_superior_pulmonary_vein")[2] > place(f"{side}_inferior_pulmonary_vein")[2]
        assert place(f"left_{level}_pulmonary_vein")[0] > place(f"right_{level}_pulmonary_vein")[0]


def test_the_tetrahedra_fill_the_regions(atlas):
    nodes = np.concatenate([atlas.mesh.points, atlas.interior])
    volumes = np.bincount(atlas.tetrahedron_regions, tetrahedron_volumes(nodes, atlas.tetrahedra))[1:] / 1000
    np.testing.assert_allclose(volumes, list(atlas.mesh.volumes_ml().values()), rtol=1e-6)
    assert scaled_jacobians(nodes, atlas.tetrahedra).min() > 0.1


def test_bundled_models_are_on_the_bundled_atlas_and_small(atlas):
    models = [vc.load_model(name) for name in bundled_models()]
    assert [model.description["generator"] for model in models] == ["tapered", "dependent", "independent"]
    assert {model.atlas.fingerprint for model in models} == {atlas.fingerprint}
    assert all("19 healthy adults" in model.description["note"] for model in models)
    sizes = [sum(file.stat().st_size for file in model.path.iterdir()) for model in models]
    assert max(sizes) <= 6e6
    assert sum(sizes) <= 15e6


def test_the_hierarchy_nests_stays_connected_and_keeps_every_seam(atlas):
    layout = Layout.of(atlas, 2000)
    assert len(np.unique(layout.vertices)) == 2000
    assert set(layout.seams) == set(atlas.seams)
    for graphs in layout.hierarchies.values():
        assert len(graphs[-1].vertices) == 8
        for index, graph in enumerate(graphs):
            assert np.isin(graph.vertices, graphs[max(index - 1, 0)].vertices).all()
            assert components(graph.edges, len(graph.vertices)).max() == 0


def test_untangling_mends_a_wall_pushed_through_itself_and_leaves_the_rest(atlas):
    mesh = atlas.mesh
    lining = mesh.vertices_of(["ra_blood"])
    spot = mesh.points[lining[mesh.points[lining, 0].argmin()]]
    distance = np.linalg.norm(mesh.points - spot, axis=1)
    broken = mesh.points.copy()
    broken[lining[distance[lining] < 6], 0] -= 5
    assert faults(mesh.moved_to(broken))
    mended = untangler_of(atlas)(broken)
    assert faults(mesh.moved_to(mended)) == []
    assert np.abs(mended - mesh.points)[distance > 35].max() < 0.01
    assert np.array_equal(untangler_of(atlas)(mesh.points), mesh.points)


@given(st.integers(0, 10_000), st.floats(0.3, 4))
def test_the_quick_proof_passes_nothing_that_libigl_refuses(atlas, seed, push_mm):
    rng = np.random.default_rng(seed)
    mesh = atlas.mesh
    points = mesh.points.astype(np.float32)
    points[rng.choice(len(points), 2)] += rng.normal(0, push_mm, (2, 3))
    assert not (untangler_of(atlas).proves(points, 1) and faults(mesh.moved_to(points)))


def test_the_quick_proof_holds_for_hearts_and_not_where_two_walls_overlap(atlas, cohort):
    untangler = untangler_of(atlas)
    assert sum(untangler.proves(heart.points, 1) for heart in cohort) >= 10
    # The aorta swells smoothly across the air, into the atrium.
    mesh = atlas.mesh
    skin = mesh.vertices_of(["outside"])
    aorta = atlas.own_vertices["aorta"]
    aorta_skin = mesh.points[np.intersect1d(skin, aorta)]
    atrium_skin = mesh.points[np.intersect1d(skin, atlas.own_vertices["ra"])]
    seam = mesh.points[atlas.seams["ra", "aorta"]]
    far_from_seam = aorta_skin[cdist(aorta_skin, seam).min(axis=1) > 10]
    gaps = cdist(far_from_seam, atrium_skin)
    on_aorta, on_atrium = np.unravel_index(gaps.argmin(), gaps.shape)
    start = far_from_seam[on_aorta]
    points = mesh.points.copy()
    reach = np.exp(-((points[aorta] - start) ** 2).sum(axis=1, keepdims=True) / 50)
    points[aorta] += 1.3 * reach * (atrium_skin[on_atrium] - start)
    assert faults(mesh.moved_to(points))
    assert not untangler.proves(points.astype(np.float32), 1)
