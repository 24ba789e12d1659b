"""Veins, valve points and roots in labels of generated hearts, whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from Testing.synthetic import (
    ACDC,
    CHAMBERS,
    MMWHS,
    cine_planes,
    label_volume,
    short_axis_grid,
    write_guide_points,
    write_surface,
    write_volume,
)
from VirtualChimaeraLib.anatomy.mouths import mouths_of
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.mesh import unit
from VirtualChimaeraLib.geometry.tetrahedra import scaled_jacobians
from VirtualChimaeraLib.runtime.progress import silent


@pytest.fixture(scope="module")
def grid(heart):
    return Grid.around(heart.points, 1.5, 35)


@pytest.fixture(scope="module")
def places(grid):
    return grid.to_space(np.indices(grid.shape).transpose(1, 2, 3, 0))


def centre(mesh, region):
    return mesh.points[mesh.vertices_of([region])].mean(axis=0)


def fitted(folder, labels, grid, scheme="mmwhs"):
    study = vc.register(write_volume(folder / "case.nrrd", labels, grid), labels=scheme, progress=silent)
    return study["case"], study.heart("case")


def tube(places, start, way, radius_mm):
    along = (places - start) @ way
    return (along > -4) & (along < 30) & (np.linalg.norm(places - start - along[..., None] * way, axis=3) < radius_mm)


@pytest.mark.parametrize(
    ("lid", "pool", "value"),
    [("right_inferior_pulmonary_vein", "la_blood", MMWHS["la_blood"]), ("inferior_vena_cava", "ra_blood", 7)],
)
def test_a_vein_places_its_opening_and_adds_no_volume(heart, atlas, grid, places, tmp_path, lid, pool, value):
    lining = heart.points[heart.interface(f"{pool[:2]}_wall", pool)].reshape(-1, 3)
    offsets_mm = np.linalg.norm(lining - centre(heart, lid), axis=1)
    ring = lining[np.abs(offsets_mm - 13) < 1]
    ostium = ring[np.linalg.norm(ring - centre(heart, "lv_blood"), axis=1).argmax()]
    labels = label_volume(heart, grid)
    labels[tube(places, ostium, unit(ostium - centre(heart, pool)), 5) & (labels == 0)] = value
    subject, mesh = fitted(tmp_path, labels, grid, f"mmwhs,7={lid}")
    assert subject.status == "ok"
    # A vein without a label of its own takes the nearest opening.
    lids = [own for own, its_pool in atlas.anatomy.openings.items() if its_pool == pool] if value > 7 else [lid]
    before_mm, after_mm = (min(np.linalg.norm(centre(own, name) - ostium) for name in lids) for own in (heart, mesh))
    assert before_mm > 10
    assert after_mm < 7  # a lid's middle lies beyond the lining
    assert mesh.volumes_ml()[pool] == pytest.approx(heart.volumes_ml()[pool], rel=0.04)
    assert scaled_jacobians(atlas.filling(mesh.points), atlas.tetrahedra).min() > 0


def test_valve_points_place_the_valve(heart, atlas, tmp_path):
    (rim,) = (own.rim for own in mouths_of(atlas) if (own.region, own.pool) == ("mitral_valve", "lv_blood"))
    upwards = unit(centre(heart, "mitral_valve") - centre(heart, "lv_blood"))
    hinges = heart.points[rim[:: len(rim) // 6]] + 5 * upwards
    types = {"LV_ENDOCARDIAL": ["lv_blood"], "RV_ENDOCARDIAL": ["rv_blood"]}
    base = centre(heart, "mitral_valve")
    stack = [(point, normal) for point, normal in cine_planes(heart)[:-3] if (point - base) @ upwards < -12]
    file = write_guide_points(tmp_path / "case.txt", heart, stack, types)
    file.write_text(file.read_text() + "".join(f"{x}\t{y}\t{z}\tMITRAL_VALVE\t99\t1.0\t0\n" for x, y, z in hinges))
    mesh = vc.register(file, progress=silent).heart("case")
    assert np.linalg.norm(mesh.points[rim] - hinges[:, None], axis=2).min(axis=1).mean() < 2.5


def test_a_root_with_one_wide_sinus_is_followed(heart, grid, places, tmp_path):
    labels, valve = (
        label_volume(heart, grid, {name: MMWHS[name] for name in ("lv_blood", "aorta_blood")}),
        "aortic_valve",
    )
    axis = unit(centre(heart, "aorta_blood") - centre(heart, valve))
    heights = (places - centre(heart, valve)) @ axis
    sinus = centre(heart, valve) + 18 * axis + 10 * unit(np.cross(axis, [0, 1.0, 0]))
    labels[(np.linalg.norm(places - sinus, axis=3) < 20) & (heights > 2) & (labels == 0)] = MMWHS["aorta_blood"]
    root = heights[labels == MMWHS["aorta_blood"]]
    widest_mm = max(2 * np.sqrt((abs(root - h) < 2).sum() * 1.5**3 / 4 / np.pi) for h in range(6, 22, 2))
    assert widest_mm > 38
    subject, _ = fitted(tmp_path, labels, grid)
    assert subject.figures["aortic_root_diameter_mm"] == pytest.approx(widest_mm, abs=2)


def test_an_aorta_that_opens_into_the_right_ventricle_is_for_review(heart, grid, places, tmp_path):
    labels, valve = label_volume(heart, grid), centre(heart, "aortic_valve")
    way = unit(centre(heart, "rv_blood") - valve)
    tunnel = tube(places, valve, way, 10) & ~np.isin(labels, [MMWHS["aorta_blood"], MMWHS["lv_blood"]])
    labels[tunnel] = MMWHS["rv_blood"]
    subject, _ = fitted(tmp_path, labels, grid)
    assert subject.status == "review"
    assert "aorta_blood leaves from rv_blood" in subject.reason


def test_a_hole_in_an_open_surface_places_an_opening(heart, atlas, tmp_path):
    lining = heart.points[heart.interface("ra_wall", "ra_blood")].reshape(-1, 3)
    ring = lining[np.abs(np.linalg.norm(lining - centre(heart, "inferior_vena_cava"), axis=1) - 13) < 1]
    ostium = ring[np.linalg.norm(ring - centre(heart, "lv_blood"), axis=1).argmax()]
    for pool in CHAMBERS:
        triangles = heart.boundary([pool])
        is_kept = np.linalg.norm(heart.points[triangles].mean(axis=1) - ostium, axis=1) > 6
        write_surface(tmp_path / "case" / f"{pool}.stl", heart.points, triangles[is_kept])
    mesh = vc.register(tmp_path / "case", progress=silent).heart("case")
    assert np.linalg.norm(centre(mesh, "inferior_vena_cava") - ostium) < 7


def test_an_empty_slice_holds_back_a_ventricle_that_ends_bluntly(heart, tmp_path):
    stack = short_axis_grid(heart, below_base_mm=-12)
    labels = label_volume(heart, stack, ACDC)
    last = np.flatnonzero((labels == ACDC["lv_blood"]).any(axis=(0, 1)))[-1] - 2
    labels[:, :, last + 1 :] = 0
    _, in_view = fitted(tmp_path / "in view", labels, stack, "acdc")
    _, unseen = fitted(
        tmp_path / "unseen", labels[:, :, : last + 1], replace(stack, shape=(128, 128, last + 1)), "acdc"
    )
    down = unit(stack.steps[2])
    in_view_mm, unseen_mm = ((own.points[own.vertices_of(["lv_wall"])] @ down).max() for own in (in_view, unseen))
    assert in_view_mm < unseen_mm - 1
