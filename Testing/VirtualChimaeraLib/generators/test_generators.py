from dataclasses import replace

import numpy as np
import pytest
import torch

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.atlas.layout import Layout
from VirtualChimaeraLib.generators import choice
from VirtualChimaeraLib.generators.interface import GENERATORS, generator_class
from VirtualChimaeraLib.generators.parts import Subjects, part_errors_mm
from VirtualChimaeraLib.generators.settings import PRESETS, Run
from VirtualChimaeraLib.generators.vae_networks import kl_weight
from VirtualChimaeraLib.geometry.similarity import radius_of

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def quick(steps=2, device="cpu"):
    return Run(PRESETS["default"](0, 0).with_steps(steps), device)


@pytest.fixture(scope="module")
def population(atlas):
    """Thirty whole hearts at a coarse resolution."""
    shapes, everywhere = vc.load_model().shapes, np.ones(len(atlas.mesh.points), bool)
    codes = np.random.default_rng(0).standard_normal((30, shapes.generator.size))
    return Subjects.of(Layout.of(atlas, 600), ((shapes.welded(code), everywhere) for code in codes))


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
    subjects = Subjects(generator.layout, average * sizes[:, None, None], np.ones((2, average.shape[1]), bool))
    small, large = (
        radius_of(rows[generator.layout.rows["lv"]]) for rows in generator.decode(generator.encode(subjects))
    )
    assert large / small == pytest.approx(sizes[1] / sizes[0], abs=0.05)


def test_ours_beats_pca_on_unseen_subjects_and_gains_from_partial_ones(population):
    few, unseen = population[np.arange(5)], population[np.arange(24, 30)]
    more = showing(population[np.arange(24)], *["lv rv la ra aorta"] * 5, *["lv rv", "la ra aorta"] * 10)
    pca, ours, ours_with_more = (
        error_mm(generator_class(name).train(data, quick()), unseen)
        for name, data in (("pca", more), ("tapered", few), ("tapered", more))
    )
    assert ours < 0.75 * pca
    assert ours_with_more < 0.85 * ours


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
    assert name == "tapered"
    assert all(f"{contender} " in why for contender in GENERATORS)
    assert "3 held-out subjects" in why
