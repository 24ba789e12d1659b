"""An organ that is not a heart, from its atlas to its solver files."""

import json

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from Testing.synthetic import ACDC, LOBES, label_volume, write_lobed_organ, write_volume
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.inputs.images import read_image
from VirtualChimaeraLib.inputs.part_names import structure_named
from VirtualChimaeraLib.runtime.progress import silent

pytestmark = pytest.mark.slow  # they build atlases


@pytest.fixture(scope="module")
def organ(remesher, tmp_path_factory):
    folder, said = tmp_path_factory.mktemp("lobes"), []
    files = [write_lobed_organ(folder / "known" / f"k{seed}.nrrd", seed) for seed in range(6)]
    write_lobed_organ(folder / "known" / "twin.nrrd", 2)
    write_volume(
        folder / "known" / "slab.nrrd", np.indices((30, 30, 30), "u1")[0] // 5, Grid((30,) * 3, np.zeros(3), np.eye(3))
    )
    atlas = vc.build_atlas(
        folder / "known", labels=LOBES, name="Gland", out=folder / "atlas", workers=1, progress=said.append
    )
    return folder, files, atlas, [update.text for update in said]


def test_the_atlas_is_the_valid_mean_of_the_subjects_that_belong(organ):
    _, files, atlas, said = organ
    assert faults(atlas.mesh) == []
    assert {text.split(": ")[1] for text in said if text.startswith("left out")} == {"slab", "twin"}
    assert len(atlas.examples) == 6
    assert {("core", part) for part in list(atlas.anatomy.parts)[1:]} <= set(atlas.seams)
    volumes = [np.bincount(image.layers[0].ravel())[1:] * image.grid.voxel_ml for image in map(read_image, files)]
    np.testing.assert_allclose(list(atlas.mesh.volumes_ml().values()), np.mean(volumes, axis=0), rtol=0.04)
    bias, spread = (np.linalg.norm(own, axis=-1).mean() for own in (atlas.examples.mean(axis=0), atlas.examples))
    assert bias < 0.25 * spread


def test_numbered_parts_are_not_mistaken_for_each_other(organ):
    anatomy = organ[2].anatomy
    assert [structure_named(name, anatomy) for name in ("Lobe 2", "lobe", "lobe_7")] == [("lobe_2",), None, None]


def test_every_command_runs_on_it(organ, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(10, 16):
        write_lobed_organ(tmp_path / "unseen" / f"u{seed}.nii.gz", seed)
    for line in (
        f"register unseen --labels {LOBES} --atlas {organ[0] / 'atlas'} --out study --workers 1",
        "train study --out model",
        "train study --generator dependent --steps 8 --resolution 600 --out networks",
        "generate --model networks -n 2 --out composed",
        "generate --model model -n 8 --where core_volume_ml=5..9 --out cohort",
        "complete study --model model --from core,stalk --out completed",
        "evaluate cohort --against study --model model --out report",
        "export cohort --format abaqus --out solids",
    ):
        assert main(line.split()) == 0
    for subject in vc.load_study("study").subjects:
        assert subject.status == "ok"
        assert min(value for name, value in subject.figures.items() if name.startswith("dice_")) > 0.92
    assert not any(faults(shape) for name in ("composed", "cohort", "completed") for shape in vc.load_cohort(name))
    manifest = json.loads((tmp_path / "solids" / "manifest.json").read_text())
    assert (len(manifest["hearts"]), manifest["failed"]) == (8, {})
    assert "gland_00000" in manifest["hearts"]
    assert "stalk_exterior" in manifest["surfaces"]
    assert main(["complete", "study", "--out", "with-the-heart-model"]) == 2


def test_a_lab_makes_its_own_heart_atlas(remesher, cohort, tmp_path):
    for index in range(3):
        grid = Grid.around(cohort[index].points, 2.0, 6)
        write_volume(tmp_path / "maps" / f"{index}.nrrd", label_volume(cohort[index], grid, ACDC), grid)
    options = {"workers": 1, "progress": silent}
    atlas = vc.build_atlas(tmp_path / "maps", labels="acdc", out=tmp_path / "own.npz", **options)
    assert atlas.anatomy.parts == {"lv": ["lv_wall", "lv_blood"], "rv": ["rv_blood"]}
    study = vc.register(tmp_path / "maps", labels="acdc,4=la_blood", atlas=tmp_path / "own.npz", **options)
    for name in ("lv_volume_ml", "lv_mass_g", "septal_thickness_mm"):
        assert study["0"].figures[name] == pytest.approx(cohort.measurements[cohort.ids[0]][name], rel=0.07)
    exported = study.export(tmp_path / "solids", format="opencarp", **options)
    heights = np.loadtxt(exported / "hearts" / "0" / "apicobasal.dat")
    assert np.histogram(heights, 4, (0, 1))[0].min() > len(heights) / 10


@pytest.mark.parametrize(
    ("labels", "named"),
    [
        ("1=core,2=lobe", "unclear"),
        ("1=core,*=ignore", "2 to 60 regions"),
        ("1=../x,2=b", "cannot name"),
        (LOBES, "needs 3"),
    ],
)
def test_too_few_subjects_or_parts_and_unusable_names_are_refused(organ, tmp_path, labels, named):
    with pytest.raises(vc.InputError, match=named):
        vc.build_atlas(organ[1][:2], labels=labels, out=tmp_path / "atlas", workers=1, progress=silent)
    assert not list(tmp_path.iterdir())
