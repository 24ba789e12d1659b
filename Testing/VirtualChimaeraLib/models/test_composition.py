from types import SimpleNamespace

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.anatomy.layout import Layout
from VirtualChimaeraLib.geometry.mesh import unit, vertex_area_vectors
from VirtualChimaeraLib.geometry.similarity import rigid_distance
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.models.composition.closing import closer_of
from VirtualChimaeraLib.models.composition.composer import Composer
from VirtualChimaeraLib.models.composition.seams import rigidly_aligned, seam_hausdorff_mm
from VirtualChimaeraLib.models.parts import TrainingShapes
from VirtualChimaeraLib.models.settings import PRESETS, Run
from VirtualChimaeraLib.sampling.drawing import Drawer
from VirtualChimaeraLib.sampling.shapes import ShapeMaker


@pytest.fixture(scope="module")
def model():
    return vc.load_model("independent")


@pytest.fixture(scope="module")
def parts(model):
    return model.generator.decode(np.random.default_rng(3).standard_normal((8, model.generator.size)))


def test_each_network_brings_the_seams_closer(model, parts):
    aligned, bent = model.composer.stages(parts)
    rigid = [rigidly_aligned(model.layout, rows) for rows in parts]
    drawn, rigid, aligned, bent = (
        np.mean([list(seam_hausdorff_mm(model.layout, rows).values()) for rows in stage])
        for stage in (parts, rigid, aligned, bent)
    )
    assert aligned < drawn
    assert bent < 0.35 * rigid


def test_the_similarity_network_anchors_the_first_part_and_keeps_shapes(model, parts):
    aligned = model.composer.stages(parts)[0]
    np.testing.assert_allclose(aligned[:, model.layout.rows["lv"]], parts[:, model.layout.rows["lv"]], atol=1e-4)
    assert all(rigid_distance(aligned[:, rows], parts[:, rows]).max() < 0.4 for rows in model.layout.rows.values())


def test_closing_keeps_a_whole_heart_and_leaves_no_crease_at_a_seam(model, parts, heart, atlas):
    close = closer_of(model.layout)
    assert np.linalg.norm(close(heart.points[model.layout.vertices]) - heart.points, axis=1).mean() < 0.1

    skin = atlas.mesh.boundary(["outside"])
    edges = skin[:, :2]
    on_seam = np.isin(edges, np.concatenate(list(atlas.seams.values()))).any(axis=1)

    def bends_deg(points):
        normals = unit(vertex_area_vectors(points, skin))
        return np.degrees(np.arccos((normals[edges[:, 0]] * normals[edges[:, 1]]).sum(axis=1).clip(-1, 1)))[on_seam]

    for rows in parts:
        assert np.mean(bends_deg(model.shapes.joined(rows)) - bends_deg(atlas.mesh.points)) < 2


@pytest.mark.slow
def test_a_draw_that_cannot_be_mended_is_redrawn_and_counted(model, atlas):
    calls = []

    def first_two_folded(rows):
        calls.append(rows)
        return rows * [-1, 1, 1] if len(calls) <= 2 else model.composer.compose(rows)

    member = Drawer(ShapeMaker(model.generator, first_two_folded)).draw(0, 0, "population")
    assert member.redraws == 2
    assert faults(atlas.placed(member.points)) == []


@pytest.mark.slow
def test_both_composition_networks_learn_to_close_unseen_seams(atlas):
    layout, rng = Layout.of(atlas, 600), np.random.default_rng(0)

    def scattered(codes):
        """Each part resized on its own, by a rule."""
        parts = np.tile(layout.points, (len(codes), 1, 1))
        for rows, own in zip(layout.rows.values(), codes.reshape(len(codes), -1, 1, 1).swapaxes(0, 1), strict=True):
            centred = layout.points[rows] - layout.points[rows].mean(axis=0)
            parts[:, rows] += 0.12 * own * centred
        return parts

    generator = SimpleNamespace(size=len(layout.rows), decode=scattered)
    known, unseen = (scattered(rng.standard_normal((count, generator.size))) for count in (12, 6))
    subjects = TrainingShapes(layout, known, np.ones(known.shape[:2], bool))
    composer = Composer.trained(generator, subjects, Run(PRESETS["default"](0, 0).with_steps(400), "cpu"))
    drawn, best, aligned, bent = (
        np.mean([list(seam_hausdorff_mm(layout, rows).values()) for rows in stage])
        for stage in (unseen, [rigidly_aligned(layout, rows) for rows in unseen], *composer.stages(unseen))
    )
    assert drawn - aligned > 0.5 * (drawn - best) > 0  # of what least squares gains; untrained, it gains nothing
    assert bent < 0.7 * aligned
