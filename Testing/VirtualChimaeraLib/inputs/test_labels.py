"""Names, schemes, folders and manifests."""

import shutil
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.anatomy.describing import heart_anatomy
from VirtualChimaeraLib.inputs.account import Account
from VirtualChimaeraLib.inputs.finding import find_subjects
from VirtualChimaeraLib.inputs.label import Label
from VirtualChimaeraLib.inputs.part_names import structure_named
from VirtualChimaeraLib.inputs.schemes import Scheme
from VirtualChimaeraLib.runtime.errors import explain

HEART = heart_anatomy()
NO_SCHEME = Scheme.parse(None, HEART)
NAMES = {
    "lv_blood": [
        "LV",
        "Left ventricle",
        "heart_ventricle_left",
        "LeftVentricle",
        "Ventricle_L",
        "LV cavity",
        "lv-endo 2",
        "LV_BP",
    ],
    "lv_wall": [
        "Myocardium",
        "heart_myocardium",
        "MYO",
        "LV myocardium",
        "left ventricular wall",
        "LV muscle",
        "Heart muscle",
    ],
    "ra_blood": ["Right atrium of heart", "Atrium_R"],
    "aorta_blood": ["Ascending aorta", "AO", "A_Aorta", "A_Aorta_Asc"],
    "pulmonary_blood": ["pulmonary_artery", "Pulmonary trunk", "A_Pulmonary"],
    "left_atrial_appendage": ["atrial_appendage_left", "LAA"],
    "inferior_vena_cava": ["inferior_vena_cava", "IVC", "V_Venacava_I"],
    "rv_blood": ["SAX_RV_OUTLET", "OUTLET_RV_FREEWALL", "RV free wall"],
    None: [
        "Heart",
        "ventricle",
        "Muscle",
        "Lt Lung",
        "descending aorta",
        "Segment_1",
    ],
}


@pytest.mark.parametrize(("region", "name"), [(region, name) for region, names in NAMES.items() for name in names])
def test_names_mean_what_people_mean(region, name):
    assert structure_named(name, HEART) == (region and (region,))


def test_schemes_are_spelt_freely_and_can_be_amended():
    assert Scheme.parse("M&Ms", HEART).of_value(1) == Scheme.parse(" ACDC ", HEART).of_value(3) == ("lv_blood",)
    amended = Scheme.parse("MM-WHS, 9 = Left atrium; 820=ignore", HEART)
    assert [amended.of_value(value) for value in (205, 9, 820, 7)] == [("lv_wall",), ("la_blood",), (), None]


@pytest.mark.parametrize(
    ("text", "cause"), [("mmwsh", "not a label scheme"), ("1=liver", "not a region"), ("1=lv,1=rv", "twice")]
)
def test_a_wrong_scheme_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Scheme.parse(text, HEART)


def resolved(labels, scheme=None):
    return [entry.structure for entry in Account(Scheme.parse(scheme, HEART)).resolve(labels)]


@pytest.mark.parametrize(
    ("names", "regions"),
    [
        (["Heart", "Ventricle_L", "Muscle", "Rectal wall"], [None, "lv_blood", None, None]),
        (["LV_ED_mean", "p1_RV_smoothed", "LV_scar", "PTV_LA"], ["lv_blood", "rv_blood", None, None]),
        (["LV", "V_Pulmonary", "RA_lead", "o\u0302la\u0308"], ["lv_blood", None, None, None]),
        (["LV old", "LV", "RV_INSERT", "APEX_EPI_POINT"], [None, "lv_blood", None, None]),
    ],
)
def test_a_parts_name_counts_among_other_words_unless_they_change_its_meaning(names, regions):
    structures = resolved([Label((name,), None, "segment") for name in names])
    assert structures == [(region,) if region else () for region in regions]


def test_an_outline_called_heart_is_no_chamber_whatever_its_number():
    with pytest.raises(InputError, match="the heart as a whole"):
        resolved([Label(("Heart",), 1, "33 contours")], "ukbb")


def test_two_phases_of_one_chamber_are_not_joined_and_the_hint_settles_it():
    phases = [Label((name,), None, "segment") for name in ("LV_ED", "LV_ES")]
    with pytest.raises(InputError, match="such as LV_ES=ignore"):
        resolved(phases)
    assert resolved(phases, "LV_ES=ignore") == [("lv_blood",), ()]


def test_a_workbook_reads_as_its_text_does(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes come first"])
    sheet = workbook.create_sheet()
    for row in (
        ["Cohort"],
        [],
        ["ID", "File", "Weight", "Scanned"],
        [7, "a.nii", 70.5, date(2020, 1, 31)],
        [],
        ["é", "b.nii"],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    workbook.save(tmp_path / "list.XLSX")
    subjects = find_subjects([tmp_path / "list.XLSX"], NO_SCHEME)
    assert [(subject.id, subject.covariates) for subject in subjects] == [
        ("007", {"weight": 70.5, "scanned": "2020-01-31"}),
        ("é", {}),
    ]
    (tmp_path / "list.XLSX").write_text("id,file")
    with pytest.raises(InputError, match="not an Excel workbook"):
        find_subjects([tmp_path / "list.XLSX"], NO_SCHEME)


def test_other_organs_are_ignored_but_unexplained_numbers_are_listed():
    named = [Label(("LV",), 1, "9 ml"), Label(("liver",), 2, "9 ml")]
    assert resolved(named) == [("lv_blood",), ()]
    with pytest.raises(InputError, match=r"Segment_3 \(7 ml\)"):
        resolved([*named, Label(("Segment_3",), 3, "7 ml")])
    with pytest.raises(InputError, match=r"are: 4 \(2 ml\)\."):
        resolved([Label((), 3, "90 ml"), Label((), 4, "2 ml")], "acdc")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["a.nii.gz", "b.c.NRRD", "notes.txt", ".hidden.nii", "m.mhd", "m.raw"], {"a": 1, "b.c": 1, "m": 1}),
        (["la_003_0.nii.gz", "la_004_0.nii.gz"], {"la_003_0": 1, "la_004_0": 1}),
        (["heart_myocardium.nii.gz", "aorta.nii.gz", "liver.nii.gz", "ct.nii.gz"], {"root": 2}),
        (["p1/segmentations/aorta.nii", "p1/segmentations/LV.nii", "p2/segmentations/aorta.nii"], {"p1": 2, "p2": 1}),
        (["p1/seg.nii", "p2/seg.nii"], {"p1": 1, "p2": 1}),
        (["p1_LV.stl", "p1_right_ventricle.stl", "p2_LV.stl", "p2_RV.stl"], {"p1": 2, "p2": 2}),
        (
            ["p1_LV_smoothed.stl", "p1_RV_final.stl", "p2_LV_ED_mean.stl", "p2_RV_ED_mean.stl"],
            {"p1": 2, "p2_ED": 2},
        ),
        (["LV.stl", "RV_smoothed.stl", "LA_1.stl", "LV_scar.stl", "descending_aorta.stl"], {"root": 3}),
        (["LV_ED.stl", "RV_ED.stl", "LV_ES.stl", "RV_ES.stl"], {"root_ED": 2, "root_ES": 2}),
        (["p_LV (1).stl", "p_RV_repaired.stl", "p_LVmyo - Copy.stl"], {"p": 3}),
        (["Model_1_LV.vtk", "Model_2_RV.vtk"], {"root": 2}),
        (["LV_001.stl", "RV_002.stl"], {"LV_001": 1, "RV_002": 1}),
        (["p_LV.stl", "p_RV.stl", "p_LV_smoothed.stl"], {"p": 2, "p_LV_smoothed": 1}),
        (["dataset.json", "imagesTr/a_0000.nii.gz", "labelsTr/a.nii.gz"], {"a": 1}),
        (["p1/LV_1.mrk.json", "p1/LV_2.mrk.json", "p1/RV slice 1.mrk.json"], {"p1": 3}),
        (["sub-01/anat/sub-01_seg.nii", "sub-02/ses-1/anat/sub-02_seg.nii"], {"sub-01_seg": 1, "sub-02_seg": 1}),
        (
            ["ann/ann_ED.nii", "ann/ann_ES.nii", "bo/bo_ED.nii", "bo/bo_ES.nii"],
            {f"{a}_{b}": 1 for a in ("ann", "bo") for b in ("ED", "ES")},
        ),
        (["A7/A7_1.nii", "A7/A7_2.nii", "B3/scans/x.nii"], {"A7_1": 1, "A7_2": 1, "x": 1}),
    ],
)
def test_folders_are_read_as_people_lay_them_out(tmp_path, files, expected):
    for name in files:
        (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "root" / name).touch()
    subjects = find_subjects([tmp_path / "root"], NO_SCHEME)
    assert {subject.id: len(subject.files) for subject in subjects} == expected
    assert len({subject.source for subject in subjects}) == 1


def test_sites_are_sources_and_a_patients_folder_is_none_even_alone(tmp_path):
    for name in ("site1/a.nii", "site1/b.nii", "site2/c.nii", "site2/d.nii", "bids/sub-049/anat/e.nii"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    sources = [own.source for own in find_subjects([tmp_path / "site1", tmp_path / "site2"], NO_SCHEME)]
    assert sources == [str(tmp_path / site) for site in ("site1", "site1", "site2", "site2")]
    assert find_subjects([tmp_path / "bids/sub-049/anat/e.nii"], NO_SCHEME)[0].source == str(tmp_path / "bids")


@pytest.mark.posix
def test_every_file_of_a_folder_is_used_or_listed(label_maps, cohort, tmp_path):
    root, passed = tmp_path / "in", {}
    cohort.save(root / "drawn")
    for name, index in (("in/alice.nii.gz", 0), ("in/p2.nii.gz", 1), ("elsewhere/p3.nii.gz", 2)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(label_maps / f"s{index}.nii.gz", tmp_path / name)
    for name in ("LV_mask.nii.gz", "liver.nii.gz", "more.zip", "notes.txt", ".DS_Store"):
        (root / name).touch()
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "loop").symlink_to(root)
    (tmp_path / "elsewhere" / "study.json").write_text('{"of": "another program"}')
    subjects = find_subjects([root], NO_SCHEME, lambda path, reason: passed.update({path.name: reason}))
    assert sorted(subject.id for subject in subjects) == ["LV_mask", "alice", "p2", "p3"]
    assert set(passed) == {"drawn", "liver.nii.gz", "more.zip", "notes.txt", ".DS_Store", "loop", "study.json"}
    assert "unpack" in passed["more.zip"]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("a.mhd", "ElementDataFile = v1.bin"),
        ("a.NHDR", "data file: v%d.bin 1 1 1"),
        ("a.mhd", "ElementDataFile = LIST\nv1.bin"),
    ],
)
def test_the_data_behind_a_header_count_as_its_contents(tmp_path, header, line):
    (tmp_path / header).write_text(f"NDims = 3\n{line}\n")
    fingerprints, passed = set(), []
    for voxels in (b"1", b"2"):
        (tmp_path / "v1.bin").write_bytes(voxels)
        fingerprints.add(find_subjects([tmp_path], NO_SCHEME, lambda *own: passed.append(own))[0].fingerprint())
    assert (len(fingerprints), passed) == (2, [])


def test_codes_stay_as_typed_and_quantities_become_numbers(tmp_path):
    text = (
        "file,mrn,code,weight,age,big,note\n"
        'a.nii,004471230,01.10,95.5 kg,061Y,12345678901234567891,"two\nlines"\n'
        'b.nii,4471231,1.1,70,8,1,5" tall\n'
    )
    first, second = (covariates for *_, covariates in read_manifest(tmp_path, text))
    assert list(first.values()) == ["004471230", "01.10", 95.5, 61, 12345678901234567891, "two\nlines"]
    assert list(second.values()) == ["4471231", "1.1", 70, 8, 1, '5" tall']


def read_manifest(folder, text):
    (folder / "list.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    subjects = find_subjects([folder / "list.csv"], Scheme.parse("mmwhs", HEART))
    return [(s.id, s.place.relative_to(folder).as_posix(), s.scheme.of_value(1), s.covariates) for s in subjects]


@pytest.mark.parametrize(
    "text",
    [
        "id,file,labels,weight\n007,in/a.nii,acdc,70.5\né,b.nii,,n/a\n",
        "\ufeffID;File;Labels;Weight\r\n007;in\\a.nii;ACDC;70,5\r\n;;;\r\né;b.nii;;\r\n",
        "Cohort of 2026\n\nid\tfile\tlabels\tweight\t\n007\tin/a.nii\t1=rv,2=myo\t70.5\t\n\né\tb.nii\n",
        'sep=,\n weight , "file",id ,labels\n"70,5", in/a.nii ,007,"1=rv,3=lv"\n,b.nii,é,',
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read_manifest(tmp_path, text) == [
        ("007", "in/a.nii", ("rv_blood",), {"weight": 70.5}),
        ("é", "b.nii", None, {}),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,path\na,a.nii\n", "no row names the columns file"),
        ("id,file\n", "lists no subjects"),
        ("id,file\na,\n", "line 2: the file is missing"),
        ("id,file\na,a.nii\nA,b.nii\n", "share the id"),
        ("id,file,labels\na,a.nii,1=lv,2=rv\n", "line 2 has more cells"),
        ("id,file,labels\na,a.nii,acdx\n", "line 2: 'acdx'"),
        ("id;file;dose\na;a.nii;1,234\n", "decimals or thousands"),
        ("id;file;dose\na;a.nii;70,5\nb;b.nii;1.200\n", "decimals or thousands"),
        ("id,file,kg\na,a.nii,70\nb,b.nii,81\nc,c.nii,about 60\n", "line 4: 'about 60'"),
        ("id,file,w\na,a.nii,70 kg\nb,b.nii,150 lb\n", "line 3: '150 lb' is not in kg"),
        ('id,file,x\na,a.nii,"tall\nb,b.nii,\nc,c.nii,\n', "line 2 opens a quote"),
        ('id,file,x\na,a.nii,"tall\nb,b.nii\nc,c.nii,"short"\n', "line 2 opens a quote"),
        ('id,file,x\na,a.nii,"\nb,b.nii,"\nc,c.nii,\n', "line 2 opens a quote"),
        ('id,file,x,y\na,a.nii,"tall,7', "line 2 opens a quote"),
        ("id,file\né,a.nii\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path, text)


@given(body=st.text('ab,;"\n\t\r.0=\\', max_size=40))
def test_any_manifest_gives_subjects_or_one_line(tmp_path_factory, body):
    path = tmp_path_factory.mktemp("fuzz") / "list.csv"
    path.write_text(f"id,file,labels,x\n{body}")
    try:
        assert all(subject.files for subject in find_subjects([path], NO_SCHEME))
    except InputError as error:
        assert "\n" not in explain(error)
