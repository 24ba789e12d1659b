import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.anatomy.layout import Layout
from VirtualChimaeraLib.geometry.similarity import radius_of
from VirtualChimaeraLib.models import choice
from VirtualChimaeraLib.models.interface import GENERATORS, generator_class
from VirtualChimaeraLib.models.linear.generators import TaperedGenerator
from VirtualChimaeraLib.models.networks.vae_networks import kl_weight
from VirtualChimaeraLib.models.parts import TrainingShapes, part_errors_mm
from VirtualChimaeraLib.models.settings import PRESETS, Run

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def quick(steps=2, device="cpu"):
    return Run(PRESETS["default"](0, 0).with_steps(steps), device)


@pytest.fixture(scope="module")
def population(atlas):
    """Thirty whole hearts at a coarse resolution."""
    shapes, everywhere = vc.load_model().shapes, np.ones(len(atlas.mesh.points), bool)
    codes = np.random.default_rng(0).standard_normal((30, shapes.generator.size))
    return TrainingShapes.of(Layout.of(atlas, 600), ((shapes.welded(code), everywhere) for code in codes))


def showing(subjects, *patterns):
    """Subject i keeps the parts in patterns[i % len(patterns)]."""
    observed = subjects.observed.copy()
    for index, own in enumerate(observed):
        for part, rows in subjects.layout.rows.items():
            own[rows] &= part in patterns[index % len(patterns)].split()
    return replace(subjects, observed=observed)


def error_mm(generator, subjects):
    return np.nanmean(part_errors_mm(subjects, generator.decode(generator.encode(subjects))))


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.slow
def test_nothing_is_learnt_from_positions_that_were_not_observed(population, name):
    subjects = showing(population[np.arange(9)], "lv rv la ra aorta", "lv rv", "la ra aorta")
    subjects.observed[:, ::7] = False
    spoiled = replace(subjects, points=np.where(subjects.observed[:, :, None], subjects.points, np.nan))
    clean, other = (generator_class(name).train(data, quick()) for data in (subjects, spoiled))
    assert np.isfinite(other.encode(spoiled)).all()
    for key, array in clean.arrays().items():
        assert np.array_equal(array, other.arrays()[key]), key


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "steps"), [("independent", 70), ("dependent", 160)])
@pytest.mark.slow
def test_the_autoencoders_learn_from_subjects_of_which_none_is_complete(population, name, steps, device):
    subjects = showing(population[np.arange(12)], "lv rv", "la ra aorta")
    generator = generator_class(name).train(subjects, quick(steps, device))
    average = generator.decode(np.zeros((len(subjects), generator.size)))
    assert error_mm(generator, subjects) < 0.75 * np.nanmean(part_errors_mm(subjects, average))


def test_the_latent_sizes_and_the_warm_up_are_the_papers():
    assert [vc.load_model(name).generator.size for name in ("independent", "dependent")] == [16 + 12 + 16 + 12 + 8, 60]
    epochs = np.array([0, 299, 300, 301, 599]) + 0.5
    assert [kl_weight(epoch / 600) for epoch in epochs] == pytest.approx([0, 0, 1e-6, 1.25e-6, 1e-4])
    paper = PRESETS["paper"](422, 11_000)
    assert (paper.generator.steps, paper.generator.batch, paper.generator.rate) == (600 * 27, 16, 1e-4)


@pytest.mark.parametrize("name", ["independent", "dependent", "tapered"])
def test_size_reaches_the_code(name, atlas):
    generator = vc.load_model(name).generator
    average = generator.decode(np.zeros((1, generator.size)))
    sizes = np.array([0.92, 1.08])
    generator = type(generator).from_arrays(generator.layout, generator.arrays() | {"refine": np.array(False)})
    subjects = TrainingShapes(generator.layout, average * sizes[:, None, None], np.ones((2, average.shape[1]), bool))
    small, large = (
        radius_of(rows[generator.layout.rows["lv"]]) for rows in generator.decode(generator.encode(subjects))
    )
    assert large / small == pytest.approx(sizes[1] / sizes[0], abs=0.05)


def test_partial_subjects_help_with_unseen_real_hearts(data, atlas):
    """Rodero's own meshes, which no generator of ours drew."""
    from VirtualChimaeraLib.meshing.labels import rodero
    from VirtualChimaeraLib.workflows.atlas_building import carried  # GPU hosts run this file without VTK

    mean = rodero.read_mean(data / "rodero2021" / "mean.vtp")
    hearts = carried(atlas.mesh.points, mean.points, np.array(rodero.read_subjects(data / "rodero2021/points", mean)))
    real = TrainingShapes.of(Layout.of(atlas, 600), ((points, np.ones(len(points), bool)) for points in hearts))
    few, unseen = real[np.arange(4)], real[np.arange(14, 19)]
    more = showing(real[np.arange(14)], *["lv rv la ra aorta"] * 4, *["lv rv", "la ra aorta"] * 5)
    pca, ours = (generator_class(name).train(own, quick()) for name, own in (("pca", few), ("tapered", more)))
    assert error_mm(ours, unseen) < error_mm(generator_class("tapered").train(few, quick()), unseen)
    assert error_mm(TaperedGenerator(ours.layout, ours.landmarks, ours.gaussian, pca.size), unseen) < error_mm(
        pca, unseen
    )


def test_a_variation_that_only_partial_subjects_show_is_learnt_by_ours_and_not_by_pca(atlas):
    """The truth is made by a rule here, so that it favours neither."""
    layout, rng = Layout.of(atlas, 600), np.random.default_rng(0)
    centred = layout.points - layout.points[layout.rows["lv"]].mean(axis=0)

    def hearts(twists):
        stretched = centred * rng.lognormal(0, 0.04, (len(twists), 1, 3))
        bent = stretched + np.multiply.outer(twists, np.sin(centred[:, [1, 2, 0]] / 12))
        return TrainingShapes(layout, bent, np.ones(bent.shape[:2], bool))

    known = showing(hearts([0] * 6 + [*np.linspace(-4, 4, 12)]), *["lv rv la ra aorta"] * 6, *["lv rv"] * 12)
    unseen = showing(hearts([-3, 3]), "lv rv")
    pca, ours = (generator_class(name).train(known, quick()) for name in ("pca", "tapered"))
    small = TaperedGenerator(layout, ours.landmarks, ours.gaussian, pca.size)
    assert error_mm(small, unseen) < 0.7 * error_mm(pca, unseen)


def test_with_no_complete_subject_ours_keeps_each_parts_spread_and_pca_refuses(population):
    subjects = showing(population, "lv rv", "la ra aorta")
    assert set(subjects.unseen_couplings()) == {(a, b) for a in ("lv", "rv") for b in ("la", "ra", "aorta")}
    generator = generator_class("tapered").train(subjects, quick())
    drawn = generator.decode(np.random.default_rng(0).standard_normal((300, generator.size)))
    for part, rows in subjects.layout.rows.items():
        virtual, real = (
            [radius_of(points[rows]) for points in shapes]
            for shapes in (drawn, subjects.points[subjects.showing(part)])
        )
        assert np.mean(virtual) == pytest.approx(np.mean(real), rel=0.02), part
        assert np.std(virtual) == pytest.approx(np.std(real, ddof=1), rel=0.3), part
    with pytest.raises(vc.InputError, match="show every part"):
        generator_class("pca").train(subjects, quick())


def test_auto_reports_every_contenders_held_out_error(population, monkeypatch):
    monkeypatch.setattr(choice, "NETWORK_SUBJECTS", 12)
    name, why = choice.choose_generator(population[np.arange(12)], quick())
    errors = {contender: float(re.search(rf"\b{contender} ([\d.]+) mm", why)[1]) for contender in GENERATORS}
    assert errors[name] == min(errors.values())
    assert "3 held-out subjects" in why
