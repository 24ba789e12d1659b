"""Models of mixed subjects: their groups, their covariates, what they assume, and how thin their walls may be."""

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from Testing.synthetic import ACDC, CHAMBERS, label_volume, short_axis_grid, write_label_map, write_volume
from VirtualChimaeraLib.anatomy.least_thickness import apical
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.anatomy.probes import probes_of
from VirtualChimaeraLib.anatomy.thin_spots import thickness_of
from VirtualChimaeraLib.geometry.similarity import Similarity
from VirtualChimaeraLib.geometry.vtk_xml import write_mesh
from VirtualChimaeraLib.inputs.body_size import body_surface_area_m2
from VirtualChimaeraLib.models.composition.firming import firmed
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.sampling.grouping import Sample, learn_population

QUICK = {"generator": "tapered", "resolution": 800, "progress": silent}


def registered(folder, header, rows, **options):
    (folder / "list.csv").write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]))
    return vc.register(folder / "list.csv", out=folder / "study", workers=1, progress=silent, **options)


@pytest.fixture(scope="module")
def whole(cohort, tmp_path_factory):
    """Eight people whose hearts grow with their weight."""
    folder, rows = tmp_path_factory.mktemp("whole"), []
    for index, weight_kg in enumerate(range(41, 121, 10)):
        heart = cohort[index]
        scale = (1.7 * weight_kg / heart.volumes_ml()["lv_blood"]) ** (1 / 3)
        write_mesh(folder / f"{index}.vtp", heart.moved_to(heart.points * scale))
        rows.append([f"{index}.vtp", "CT", weight_kg, 153 + 4 * index, "FM"[index % 2]])
    return registered(folder, ["file", "source", "weight_kg", "height_cm", "sex"], rows)


@pytest.fixture(scope="module")
def dilated(cohort, tmp_path_factory):
    """Four stacks of large ventricles."""
    folder = tmp_path_factory.mktemp("dilated")
    for index, volume_ml in enumerate((280, 300, 320, 345)):
        heart = cohort[8 + index]
        heart = heart.moved_to(heart.points * (volume_ml / heart.volumes_ml()["lv_blood"]) ** (1 / 3))
        stack = short_axis_grid(heart, below_base_mm=-4)
        write_volume(folder / f"{index}.nrrd", label_volume(heart, stack, ACDC), stack)
    rows = [[f"{index}.nrrd", "MR"] for index in range(4)]
    return registered(folder, ["file", "source"], rows, labels="acdc", handedness="as-stored")


@pytest.fixture(scope="module")
def model(whole, dilated):
    return vc.train([whole, dilated], **QUICK)


def column(rows, name):
    return np.array([row[name] for row in rows])


def test_a_small_group_keeps_its_sizes_and_its_unseen_parts_stay_ordinary(model, whole, dilated):
    drawn = model.generate(16, where="source=MR", sampling="space-filling", workers=1, progress=silent)
    virtual, real = drawn.measurements.values(), [subject.figures for subject in dilated.usable()]
    ours, theirs = column(virtual, "lv_volume_ml"), column(real, "lv_volume_ml")
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.05)
    assert 0.7 < ours.std() / theirs.std(ddof=1) < 1.5
    usual_ml = np.median([subject.figures["ra_volume_ml"] for subject in whole.usable()])
    assert np.median(column(virtual, "ra_volume_ml")) < 1.3 * usual_ml
    assert "ra_volume_ml" in drawn.provenance["assumed"]
    assert {own["assumed"] for own in drawn.covariates.values()} == {"la ra aorta"}


def test_a_mixed_cohort_says_for_each_group_what_is_assumed(model, whole, tmp_path):
    drawn = model.generate(6, workers=1, progress=silent)
    assumed = {own["source"]: own["assumed"] for own in drawn.covariates.values()}
    assert assumed == {"CT": "", "MR": "la ra aorta"}
    assert "ra_volume_ml" not in drawn.provenance["assumed"]
    vc.evaluate(drawn, against=whole, out=tmp_path, progress=silent)
    assert "<td>source=MR</td><td>la_volume_ml, ra_volume_ml" in (tmp_path / "report.html").read_text()


def test_a_measured_covariate_acts_smoothly_and_each_heart_has_its_own(model):
    cohorts = [model.generate(4, where={"weight_kg": kg}, workers=1, progress=silent) for kg in (50, 75, 77, 110)]
    light, middle, next_to_it, heavy = (column(own.measurements.values(), "lv_volume_ml").mean() for own in cohorts)
    assert 1.5 * light < heavy
    assert middle < next_to_it < 1.04 * middle
    assert {own["weight_kg"] for own in cohorts[1].covariates.values()} == {75}
    for own in cohorts[1].covariates.values():
        assert own["sex"] in ("F", "M")
        assert own["bsa_m2"] == pytest.approx((own["height_cm"] * 75 / 3600) ** 0.5, rel=1e-4)


def test_an_indexed_value_is_a_condition(model):
    assert "lv_volume_index_ml_m2" in set(model.conditions) - set(vc.load_model().conditions)
    drawn = model.generate(3, where="lv_volume_index_ml_m2=72..76", workers=1, progress=silent)
    for heart, own in drawn.covariates.items():
        assert 72 <= drawn.measurements[heart]["lv_volume_ml"] / own["bsa_m2"] <= 76


@pytest.mark.parametrize(
    ("covariates", "units", "expected"),
    [
        ({"height": 180, "weight": 80}, {}, 2),
        ({"height": 1.8, "weight_kg": 80}, {}, 2),
        ({"height_(in)": 70.866, "weight": 176.37}, {"weight": "lb"}, 2),
        ({"height_cm": 1.8, "weight": 80}, {}, None),
        ({"weight": 80}, {}, None),
    ],
)
def test_body_surface_area_follows_the_units(covariates, units, expected):
    assert body_surface_area_m2(covariates, units) == (expected and pytest.approx(expected, rel=1e-4))


def test_a_model_stores_nothing_of_a_single_subject(model, whole):
    text = (model.path / "model.json").read_text() + str(model.population.stored()[0])
    assert not any(subject.fingerprint in text for subject in whole.subjects)
    assert not (model.path / "subjects.npz").exists()
    weights = model.population.scales["weight_kg"]
    assert (weights.low, weights.high) == (40, 120)
    assert [group.subjects for group in model.population.groups] == [4, 4, 4]  # each sex of CT, and MR


def test_ventricles_alone_train_and_borrow_the_rest(dilated):
    drawn = vc.train(dilated, **QUICK).generate(4, workers=1, progress=silent)
    assert {"la_volume_ml", "ra_volume_ml"} <= set(drawn.provenance["assumed"])
    assert "lv_volume_ml" not in drawn.provenance["assumed"]
    assert column(drawn.measurements.values(), "lv_volume_ml").min() > 220
    assert 30 < np.median(column(drawn.measurements.values(), "la_volume_ml")) < 110


def test_a_lone_subject_of_another_source_spoils_no_group():
    codes = np.vstack([np.random.default_rng(0).normal(2, 0.1, (4, 3)), [[-9, -9, -9]]])
    population, members = learn_population(Sample(codes, [{"source": "MR"}] * 4 + [{}]), {})
    assert [own.tolist() for own in members] == [[0, 1, 2, 3]]
    assert population.groups[0].mean == pytest.approx(codes[:4].mean(axis=0))


def test_a_value_that_no_group_keeps_cannot_be_worked_out():
    codes = np.random.default_rng(0).standard_normal((9, 3))

    def stored(weight_kg):
        known = [{"source": "MR", "weight_kg": own} for own in (52, 64, 71, 80, 93, 99)]
        covariates = [*known, {"source": "CT", "weight_kg": weight_kg}, {"source": "CT"}, {"source": "CT"}]
        description, arrays = learn_population(Sample(codes, covariates), {})[0].stored()
        return description, np.concatenate([own.ravel() for own in arrays.values()])

    (first, numbers), (second, other_numbers) = stored(61.37), stored(62.9)
    assert first == second
    assert numbers == pytest.approx(other_numbers, abs=1e-6)


def test_a_fixed_part_is_neither_assumed_nor_given_another_persons_covariates(model, whole):
    fixed = {"study": whole, "subject": "3", "parts": "la,ra"}
    drawn = model.generate(1, fixed=fixed, where="source=MR", workers=1, progress=silent)
    assert list(drawn.covariates.values()) == [{"assumed": "aorta"}]


def test_a_fixed_part_has_no_indexed_values(model, whole):
    fixed = {"study": whole, "subject": "3", "parts": "lv"}
    with pytest.raises(vc.InputError, match="no body size"):
        model.generate(1, fixed=fixed, where="lv_volume_index_ml_m2=60..90", progress=silent)


def test_a_condition_is_met_by_the_groups_that_show_it(model):
    drawn = model.generate(6, where="la_volume_ml=40..90", workers=1, progress=silent)
    assert {own["source"] for own in drawn.covariates.values()} == {"CT"}


@pytest.fixture(scope="module")
def children(cohort, tmp_path_factory):
    """Small hearts, of which only the blood was labelled."""
    folder = tmp_path_factory.mktemp("children")
    for index in range(3):
        heart = cohort[index].moved_to(cohort[index].points * (0.62 + 0.04 * index))
        write_label_map(folder / f"{index}.nrrd", heart, CHAMBERS)
    rows = [[f"{index}.nrrd", "children"] for index in range(3)]
    return registered(folder, ["file", "source"], rows, labels="mmwhs")


@pytest.mark.slow
def test_unseen_muscle_is_in_proportion_to_a_small_ventricle(whole, children):
    drawn = vc.train([whole, children], **QUICK).generate(8, where="source=children", workers=1, progress=silent)
    virtual, adults = drawn.measurements.values(), [subject.figures for subject in whole.usable()]
    ours, theirs = (np.median(column(rows, "lv_mass_g") / column(rows, "lv_volume_ml")) for rows in (virtual, adults))
    assert ours == pytest.approx(theirs, rel=0.15)


def test_unseen_muscle_is_marked_however_a_heart_is_made(model, children):
    made = {
        "la ra aorta lv_wall": model.complete(children, parts="lv,rv", subjects=["0"], progress=silent),
        "rv la ra aorta lv_wall": model.chimaera(children, {"lv": "0"}),
        "lv_wall": model.generate(
            1, where="source=CT", fixed={"study": children, "subject": "0", "parts": "lv"}, progress=silent
        ),
    }
    for expected, cohort in made.items():
        assert list(cohort.covariates.values()) == [{"assumed": expected}]


def test_extremes_of_an_indexed_value(model):
    drawn = model.generate(2, sampling="extremes:lv_mass_index_g_m2", workers=1, progress=silent)
    values = {own["stratum"]: own["lv_mass_index_g_m2"] for own in drawn.covariates.values()}
    assert 1.2 * values["low"] < values["high"]


@pytest.fixture(scope="module")
def thinned(atlas):
    """The atlas, with its LV's lining pushed to within a millimetre of the outside at one place."""
    mesh = atlas.mesh
    lining, outer = (np.unique(mesh.interface("lv_wall", other)) for other in ("lv_blood", "outside"))
    base = mesh.points[mesh.vertices_of(["mitral_valve"])].mean(axis=0)
    apex = mesh.points[lining[np.linalg.norm(mesh.points[lining] - base, axis=1).argmax()]]
    ways = mesh.points[outer] - apex
    way = ways[np.linalg.norm(ways, axis=1).argmin()]
    nearness = np.exp(-((np.linalg.norm(mesh.points[lining] - apex, axis=1) / 20) ** 2))
    points = mesh.points.copy()
    points[lining] += nearness[:, None] * way * (1 - 1 / np.linalg.norm(way))
    return points


def thinnest_mm(atlas, points):
    return ruler_of(atlas).measure(points, ["lv_min_wall_thickness_mm"])["lv_min_wall_thickness_mm"]


def test_a_thin_wall_is_found_and_firmed_and_a_sound_one_is_left(atlas, thinned):
    assert thinnest_mm(atlas, thinned) < 1.1
    assert len(thickness_of(atlas).thin_spots(thinned, 1))
    assert not len(thickness_of(atlas).thin_spots(atlas.mesh.points, 1))
    assert thinnest_mm(atlas, firmed(atlas, thinned)) > 1.5
    assert np.abs(firmed(atlas, atlas.mesh.points) - atlas.mesh.points).max() < 0.05


def test_no_thin_wall_is_delivered(atlas, thinned):
    member = vc.load_model().shapes.validated(thinned)
    assert member.repaired
    assert thinnest_mm(atlas, member.points) >= 1.5


def test_every_wall_has_probes(atlas):
    probed = np.isin(np.arange(len(atlas.mesh.points)), probes_of(atlas, 10**6).corners[:, :3])
    for wall in ("lv_wall", "rv_wall", "la_wall", "ra_wall", "aorta_wall"):
        assert probed[atlas.mesh.interface(wall, "outside")].mean() > 0.95, wall


def test_the_quick_search_for_squeezed_probes_misses_none(atlas, thinned):
    probes = probes_of(atlas)
    least = probes.principal_stretches(thinned)[1][:, 2]
    found = probes.squeezed(thinned, np.full(len(least), 0.8), len(least))[0]
    assert len(found) > 5
    assert sorted(found) == np.flatnonzero(least < 0.8).tolist()


def test_a_ventricle_is_thin_where_only_the_wall_that_joins_it_is_thick(atlas):
    mesh, points = atlas.mesh, atlas.mesh.points.copy()
    joint = np.setdiff1d(mesh.interface("lv_wall", "rv_wall"), mesh.vertices_of(["outside", "rv_blood"]))
    vertex = joint[apical(mesh, "mitral_valve", "lv_blood", 0.6)[joint]][0]
    way = points[mesh.vertices_of(["lv_blood"])] - points[vertex]
    way = way[np.linalg.norm(way, axis=1).argmin()]
    points[vertex] += way * (1 - 1 / np.linalg.norm(way))
    assert thinnest_mm(atlas, points) < 1.1
    assert vertex in thickness_of(atlas).thin_spots(points, 1)


def bumped(atlas, heart, place, height_mm):
    """With a narrow swelling of the RV's free wall."""
    vertices = np.unique(atlas.mesh.interface("rv_wall", "outside"))
    centre = heart.points[vertices[np.argsort(atlas.mesh.points[vertices, 1])[place]]]
    nearness = np.exp(-((heart.points - centre) ** 2).sum(axis=1) / (2 * 12**2))
    return heart.points + nearness[:, None] * [0, -height_mm, 0], nearness > 0.8


@pytest.mark.parametrize(("carriers", "mean_mm"), [(6, 8), (1, 8 / 6)])
@pytest.mark.slow
def test_a_group_keeps_the_detail_that_its_subjects_share_and_no_ones_own(atlas, heart, tmp_path, carriers, mean_mm):
    for index in range(6):
        points, top = bumped(atlas, heart, 0, 8 * (index < carriers))
        wobble = 1 + 0.02 * np.random.default_rng(index).standard_normal(3)
        write_mesh(tmp_path / f"{index}.vtp", heart.moved_to(points * wobble))
    study = registered(tmp_path, ["file"], [[f"{index}.vtp"] for index in range(6)])
    drawn = vc.train(study, **QUICK).generate(16, sampling="space-filling", workers=1, progress=silent)
    around = np.linalg.norm(heart.points - heart.points[top].mean(axis=0), axis=1)
    ring = (around > 25) & (around < 45)
    shapes = [Similarity.between(own.points[ring], heart.points[ring])(own.points) for own in drawn]
    heights_mm = [(heart.points - shape)[top, 1].mean() for shape in shapes]
    assert np.mean(heights_mm) == pytest.approx(0.85 * mean_mm, abs=1)
    assert np.std(heights_mm) < 2.2  # one subject in six with the swelling would make it 2.8
