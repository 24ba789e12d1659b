"""Each format, read back by other code than wrote it, and held to its own conventions."""

import json
import re
import shutil
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
import SimpleITK as sitk
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.geometry.topology import is_closed
from VirtualChimaeraLib.geometry.vtk_xml import write_mesh
from VirtualChimaeraLib.inputs.images import read_image
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.runtime.tables import read_table

HEART = "heart_00000"
CAVITY = ("lv_endocardium", "mitral_valve_lv", "aortic_valve_lv")


@pytest.fixture(scope="module")
def one():
    return vc.load_model().generate(1, seed=7, progress=silent)


@pytest.fixture
def export(one, tmp_path):
    return lambda format, **options: one.export(tmp_path / format, format=format, progress=silent, **options) / "hearts"


def manifest_of(hearts):
    return json.loads((hearts.parent / "manifest.json").read_text())


def inside_ml(points, triangles):
    assert is_closed(triangles)
    return np.linalg.det(points[triangles].astype(float)).sum() / 6000


def filled_ml(points, tetrahedra):
    volumes = np.linalg.det(points[tetrahedra[:, 1:4]] - points[tetrahedra[:, :1]]) / 6000
    assert volumes.min() > 0
    return volumes.sum()


def assert_is_the_lv(heart, points, wall, cavity):
    assert filled_ml(points, wall) == pytest.approx(heart.volumes_ml()["lv_wall"], rel=0.002)
    assert -inside_ml(points, cavity[:, :3]) == pytest.approx(heart.volumes_ml()["lv_blood"], rel=0.002)
    assert np.abs(points[wall].min(axis=(0, 1)) - heart.points[heart.vertices_of(["lv_wall"])].min(axis=0)).max() < 0.5


def read_with_vtk(path):
    reader = vtk.vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput()
    cells = data.GetPolys() if path.suffix == ".vtp" else data.GetCells()
    arrays = {
        own.GetArrayName(i): vtk_to_numpy(own.GetArray(i)).copy()
        for own in (data.GetPointData(), data.GetCellData())
        for i in range(own.GetNumberOfArrays())
    }
    nodes = vtk_to_numpy(cells.GetConnectivityArray()).reshape(data.GetNumberOfCells(), -1).copy()
    return vtk_to_numpy(data.GetPoints().GetData()).astype(float), nodes, arrays


@pytest.mark.filterwarnings("ignore:overflow")  # meshio's, in telling binary STL from text
@pytest.mark.parametrize("format", ["stl", "ply", "obj"])
def test_surfaces_by_region_are_closed_and_exact(export, one, format):
    files = sorted(export(format, extent="left", tissue="blood").glob(f"{HEART}/*"))
    assert [file.stem for file in files] == ["aorta_blood", "aortic_valve", "la_blood", "lv_blood", "mitral_valve"]
    mesh = meshio.read(files[3])
    assert inside_ml(mesh.points, mesh.cells[0].data) == pytest.approx(one[0].volumes_ml()["lv_blood"])
    assert set(map(tuple, mesh.points.astype("f4"))) == set(map(tuple, one[0].points[one[0].vertices_of(["lv_blood"])]))


@pytest.mark.parametrize(("order", "kinds"), [(1, ("tetra", "triangle")), (2, ("tetra10", "triangle6"))])
def test_vtu_has_tags_directions_and_named_surfaces(export, one, order, kinds):
    hearts = export("vtu", order=order)
    mesh, skin = meshio.read(hearts / f"{HEART}.vtu"), meshio.read(hearts / "surfaces" / f"{HEART}.vtu")
    assert (mesh.cells[0].type, skin.cells[0].type) == kinds
    assert set(mesh.point_data) == {"transmural", "apicobasal", "rotational"}
    assert set(mesh.cell_data) == {"region", "fibre", "sheet"}
    manifest = manifest_of(hearts)
    assert {name: tag.item() for name, tag in mesh.field_data.items()} == manifest["regions"]
    assert list(skin.field_data) == manifest["surfaces"]
    assert manifest["hearts"][HEART]["shares_connectivity"]
    faces = skin.point_data["node"][skin.cells[0].data]
    assert (faces[:, :, None] == mesh.cells[0].data[skin.cell_data["element"][0]][:, None]).any(axis=2).all()
    cavity = faces[np.isin(skin.cell_data["surface"][0], [skin.field_data[name] for name in CAVITY])]
    wall = mesh.cells[0].data[mesh.cell_data["region"][0] == mesh.field_data["lv_wall"]]
    assert_is_the_lv(one[0], mesh.points.astype(float), wall, cavity)


def test_opencarp_is_in_micrometres_and_counts_from_zero(export, one):
    hearts = export("opencarp", tissue="both")
    tags = manifest_of(hearts)["regions"]
    assert manifest_of(hearts)["length_unit"] == "um"

    def table(name, skip=1, **options):
        rows = np.loadtxt(hearts / HEART / name, skiprows=skip, **options)
        return (hearts / HEART / name).read_text().split(maxsplit=2)[:skip], rows

    (count,), points = table("heart.pts")
    assert int(count) == len(points)
    (count,), elements = table("heart.elem", dtype=str)
    assert (int(count), set(elements[:, 0])) == (len(elements), {"Tt"})
    elements = elements[:, 1:].astype(int)
    assert (elements[:, :4].min(), elements[:, :4].max()) == (0, len(points) - 1)
    cavity = np.concatenate([table(f"{name}.surf", usecols=(1, 2, 3), dtype=int)[1] for name in CAVITY])
    assert_is_the_lv(one[0], points / 1000, elements[elements[:, 4] == tags["lv_wall"], :4], cavity)
    header, vertices = table("lv_endocardium.vtx", skip=2, dtype=int)
    assert header == [str(len(vertices)), "extra"]
    assert not np.loadtxt(hearts / HEART / "transmural.dat")[vertices].any()
    header, directions = table("heart.lon")
    is_tissue = ~np.isin(elements[:, 4], [tag for name, tag in tags.items() if name.endswith("blood")])
    assert header == ["2"]
    np.testing.assert_allclose(np.linalg.norm(directions.reshape(-1, 2, 3), axis=2).T, [is_tissue] * 2, atol=1e-5)


@pytest.mark.parametrize(("order", "suffix"), [(1, "vtp"), (2, "vtu")])
def test_svmultiphysics_ids_are_int32_from_one_and_lead_to_the_right_nodes(export, one, order, suffix):
    folder = export("svmultiphysics", order=order, extent="ventricles") / HEART / "mesh-complete"
    points, elements, arrays = read_with_vtk(folder / "mesh-complete.mesh.vtu")
    assert np.array_equal(arrays["GlobalNodeID"], np.arange(len(points)) + 1)
    assert np.array_equal(arrays["GlobalElementID"], np.arange(len(elements)) + 1)
    cavity = []
    for name in CAVITY:
        own_points, faces, own = read_with_vtk(folder / "mesh-surfaces" / f"{name}.{suffix}")
        assert {values.dtype for values in own.values()} == {np.dtype(np.int32)}
        assert np.array_equal(own_points, points[own["GlobalNodeID"] - 1])
        cavity.append(own["GlobalNodeID"][faces] - 1)
        assert (cavity[-1][:, :, None] == elements[own["GlobalElementID"] - 1][:, None]).any(axis=2).all()
    assert_is_the_lv(one[0], points, elements[arrays["ModelRegionID"] == 1], np.concatenate(cavity))
    fibres = read_with_vtk(folder / "fibres.vtu")[2]["FIB_DIR"]
    assert (fibres.dtype, fibres.shape) == (np.float64, (len(elements), 3))


@pytest.mark.parametrize(("order", "kinds"), [(1, ("tet4", "tri3")), (2, ("tet10", "tri6"))])
def test_febio_has_its_sections_in_order_with_local_ids_for_axes(export, one, order, kinds):
    root = ElementTree.parse(export("febio", order=order, extent="ventricles") / f"{HEART}.feb").getroot()
    assert [child.tag for child in root] == ["Module", "Material", "Mesh", "MeshDomains", "MeshData"]

    def rows(path, kind=int):
        return np.array([item.text.split(",") for item in root.findall(path)]).astype(kind)

    wall = rows(f"Mesh/Elements[@name='lv_wall'][@type='{kinds[0]}']/elem") - 1
    cavity = np.concatenate([rows(f"Mesh/Surface[@name='{name}']/{kinds[1]}") for name in CAVITY]) - 1
    assert_is_the_lv(one[0], rows("Mesh/Nodes/node", float), wall, cavity)
    ids = [int(item.get("id")) for item in root.findall("Mesh/Elements/elem")]
    assert ids == list(range(1, len(ids) + 1))  # it refuses ids that do not rise
    assert [item.get("mat") for item in root.find("MeshDomains")] == [m.get("name") for m in root.find("Material")]
    right = root.findall("MeshData/ElementData[@elem_set='rv_wall'][@type='mat_axis']/elem")
    assert [int(item.get("lid")) for item in right] == [*range(1, len(rows("Mesh/Elements[@name='rv_wall']/elem")) + 1)]


def test_abaqus_faces_are_numbered_as_its_manual_has_them(export, one):
    text = (export("abaqus", extent="ventricles") / f"{HEART}.inp").read_text()
    cards = {card.partition("\n")[0]: card.splitlines()[1:] for card in text.split("\n*")}
    assert max(line.count(",") for line in text.splitlines()) < 16
    points = np.loadtxt(cards["NODE, NSET=all_nodes"], delimiter=",")[:, 1:]
    elements = np.loadtxt(cards["ELEMENT, TYPE=C3D4, ELSET=all_elements"], int, delimiter=",")[:, 1:] - 1
    first, last, _ = map(int, cards["ELSET, ELSET=lv_wall, GENERATE"][0].split(","))
    inward = {"S1": [0, 1, 2], "S2": [0, 3, 1], "S3": [1, 3, 2], "S4": [2, 3, 0]}
    entries = [line.split(", ") for name in CAVITY for line in cards[f"SURFACE, NAME={name}, TYPE=ELEMENT"]]
    cavity = np.array([elements[int(number) - 1, inward[side][::-1]] for number, side in entries])
    assert_is_the_lv(one[0], points, elements[first - 1 : last], cavity)
    assert cards["ORIENTATION, NAME=fibres"] == ["fibre_axes"]


@pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
@pytest.mark.slow
def test_calculix_inflates_a_heart_in_the_example_trial(tmp_path):
    from Examples.inflation_trial import run_trial

    assert 2 < run_trial(tmp_path, 1)[HEART] < 20
    assert (tmp_path / "growth.png").is_file()


@pytest.mark.parametrize(
    ("extent", "openings"),
    [
        ("left", {"outlet_aorta", "inlet_left_superior_pulmonary_vein"}),
        ("ventricles", {"inlet_mitral_valve_la", "outlet_aortic_valve_aorta"}),
    ],
)
def test_openfoam_gets_one_closed_surface_in_metres_with_open_valves(export, one, extent, openings):
    hearts = export("openfoam", extent=extent)
    text = (hearts / HEART / "constant/triSurface/blood.stl").read_text()
    names = re.findall(r"^solid (\w+)", text, re.MULTILINE)
    assert openings | {"wall_lv_endocardium"} <= set(names)
    assert not [name for name in names if name.endswith("valve_lv") or name == "inlet_left_atrial_appendage"]
    corners = np.array(re.findall(r"vertex (\S+) (\S+) (\S+)", text), float)
    points, triangles = np.unique(corners, axis=0, return_inverse=True)
    blood = sum(map(one[0].volumes_ml().get, manifest_of(hearts)["regions"]))
    assert inside_ml(1000 * points, triangles.reshape(-1, 3)) == pytest.approx(blood, rel=1e-5)


@pytest.mark.parametrize(("format", "suffix"), [("nifti", "nii.gz"), ("seg.nrrd", "seg.nrrd")])
def test_label_maps_lie_on_an_oblique_image_and_where_the_heart_is(export, one, tmp_path, format, suffix):
    scan = sitk.Image([90, 110, 70], sitk.sitkFloat32)
    scan.SetSpacing([2.0, 1.8, 2.5])
    scan.SetDirection([0, 0.6, 0.8, 0, 0.8, -0.6, 1, 0, 0])
    scan.SetOrigin(-np.array(scan.TransformIndexToPhysicalPoint([45, 55, 35])))
    sitk.WriteImage(scan, tmp_path / "scan é.mha")
    hearts = export(format, grid=tmp_path / "scan é.mha")
    image, shapes = sitk.ReadImage(hearts / f"{HEART}.{suffix}"), sitk.LabelShapeStatisticsImageFilter()
    assert image.GetSize() == scan.GetSize()
    np.testing.assert_allclose(
        image.TransformIndexToPhysicalPoint([9, 8, 7]), scan.TransformIndexToPhysicalPoint([9, 8, 7]), atol=1e-3
    )
    shapes.Execute(image)
    tag, heart = manifest_of(hearts)["regions"]["la_blood"], one[0]
    assert shapes.GetPhysicalSize(tag) / 1000 == pytest.approx(heart.volumes_ml()["la_blood"], rel=0.02)
    np.testing.assert_allclose(
        shapes.GetCentroid(tag), heart.points[heart.vertices_of(["la_blood"])].mean(axis=0), atol=4
    )
    if format == "seg.nrrd":
        assert read_image(hearts / f"{HEART}.{suffix}").names[0, tag][0] == "la_blood"

    scan.SetOrigin([900, 0, 0])
    sitk.WriteImage(scan, tmp_path / "far.mha")
    with pytest.raises(vc.InputError, match="none of it lies on the grid"):
        export(format, grid=tmp_path / "far.mha", overwrite=True)
    shapes.Execute(
        sitk.ReadImage(export(format, grid=tmp_path / "far.mha", centre=True, overwrite=True) / f"{HEART}.{suffix}")
    )
    assert shapes.GetPhysicalSize(tag) / 1000 == pytest.approx(heart.volumes_ml()["la_blood"], rel=0.02)
    assert sitk.ReadImage(export(format, spacing_mm=3, overwrite=True) / f"{HEART}.{suffix}").GetSpacing() == (3, 3, 3)


@pytest.mark.slow
def test_a_chosen_edge_length_serves_a_whole_cohort_and_a_broken_heart_is_named(remesher, cohort, tmp_path, capsys):
    copy = cohort.save(tmp_path / "cohort")
    copy.file_of(1).write_bytes(b"")
    (copy.path / "cohort.csv").write_text("".join((cohort.path / "cohort.csv").read_text().splitlines(True)[:5]))
    line = f"export {copy.path} --format vtu --extent ventricles --tissue walls --edge 4.5 --out {tmp_path / 'out'}"
    assert main(line.split()) == 0
    assert "failed: heart_00001" in capsys.readouterr().err
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert (list(manifest["failed"]), len(manifest["hearts"])) == (["heart_00001"], 3)
    meshes = [meshio.read(tmp_path / "out" / "hearts" / f"{name}.vtu") for name in manifest["hearts"]]
    for name, mesh in zip(manifest["hearts"], meshes, strict=True):
        assert np.array_equal(mesh.cells[0].data, meshes[0].cells[0].data)
        wall = mesh.cells[0].data[mesh.cell_data["region"][0] == 1]
        assert filled_ml(mesh.points, wall) == pytest.approx(cohort[name].volumes_ml()["lv_wall"], rel=0.01)
        assert np.median(np.linalg.norm(np.diff(mesh.points[wall], axis=1), axis=2)) == pytest.approx(4.5, rel=0.2)


def test_a_study_exports_its_fits(study, tmp_path):
    assert main(["export", str(study.path), "--format", "ply", "--out", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("hearts/*/lv_wall.ply"))) == len(study.usable())


@pytest.mark.parametrize(
    ("format", "options", "named"),
    [
        ("step", {}, "not an export format"),
        ("opencarp", {"order": 2}, "no use for order"),
        ("stl", {"edge_mm": 2}, "no use for edge_mm"),
        ("vtu", {"edge_mm": float("nan")}, "edge_mm cannot"),
        ("vtu", {"helix_deg": (60,)}, "two angles"),
        ("vtu", {"extent": "right"}, "not an extent"),
        ("nifti", {"spacing_mm": 0.01}, "voxels"),
        ("nifti", {"grid": "absent.nii"}, "absent.nii"),
    ],
)
def test_options_that_make_no_sense_are_refused(export, tmp_path, format, options, named):
    with pytest.raises(vc.InputError, match=named):
        export(format, **options)
    assert not list(tmp_path.iterdir())


def test_overwriting_keeps_a_solvers_results_and_an_edited_dictionary(export, one, tmp_path):
    case, said = export("openfoam") / HEART, []
    (case / "100").mkdir()
    (case / "100" / "U").write_text("a week on the cluster")
    (case / "system" / "fvSolution").write_text("tuned")
    one.export(tmp_path / "openfoam", format="openfoam", extent="left", overwrite=True, progress=said.append)
    assert (case / "100" / "U").read_text() == "a week on the cluster"
    assert [(file.name, file.read_text()) for file in case.rglob("*.kept")] == [("fvSolution.kept", "tuned")]
    assert any("Kept 2 files" in update.text for update in said)


def test_solvers_get_the_true_heart_of_a_mirrored_scan_and_other_formats_lie_over_it(one, atlas, tmp_path):
    scan = atlas.placed(one[0].points, mirrored=True)
    write_mesh(tmp_path / f"{HEART}.vtp", scan)
    study = vc.register(tmp_path / f"{HEART}.vtp", progress=silent)
    for format, file in (("vtu", f"{HEART}.vtu"), ("openfoam", f"{HEART}/constant/triSurface/blood.stl")):
        ours, true = (
            own.export(tmp_path / f"{format} {type(own).__name__}", format=format, progress=silent) / "hearts"
            for own in (study, one)
        )
        assert (ours / file).read_bytes() == (true / file).read_bytes()  # the fibres' helix too
        figures = manifest_of(ours)["hearts"][HEART]
        assert (figures["mirrored"], figures["scan_mirrored"]) == (False, True)
        np.testing.assert_allclose(one[0].points @ np.array(figures["to_scan"])[:3, :3].T, scan.points)
    hearts = study.export(tmp_path / "vtp", format="vtp", progress=silent) / "hearts"
    assert np.array_equal(read_with_vtk(hearts / f"{HEART}.vtp")[0], scan.points)
    assert manifest_of(hearts)["hearts"][HEART]["mirrored"]


def test_a_grid_cuts_a_heart_off_only_when_asked(export, one, tmp_path):
    scan = sitk.Image([60, 120, 120], sitk.sitkUInt8)
    scan.SetSpacing([2, 2, 2])
    scan.SetOrigin([float(one[0].points[one[0].vertices_of(["lv_blood"]), 0].mean()), -120, -120])
    sitk.WriteImage(scan, tmp_path / "half.mha")
    with pytest.raises(vc.InputError, match=r"only \d+% of its \w+ lies on the grid"):
        export("nifti", grid=tmp_path / "half.mha")
    hearts = export("nifti", grid=tmp_path / "half.mha", crop=True)
    labels = sitk.GetArrayFromImage(sitk.ReadImage(hearts / f"{HEART}.nii.gz"))
    share = (labels == manifest_of(hearts)["regions"]["lv_blood"]).sum() * 0.008 / one[0].volumes_ml()["lv_blood"]
    assert manifest_of(hearts)["hearts"][HEART]["least_share_on_grid"] < 0.3 < share < 0.7


def test_an_edited_heart_is_checked_and_measured_and_the_table_lists_what_was_written(tmp_path):
    cohort = vc.load_model().generate(3, progress=silent)
    broken = cohort[1]
    broken.points[0] += 30
    write_mesh(cohort.file_of(1), broken)
    write_mesh(cohort.file_of(2), cohort[2].moved_to(2 * cohort[2].points))
    hearts = cohort.export(tmp_path, format="stl", progress=silent) / "hearts"
    assert "not valid" in manifest_of(hearts)["failed"][cohort.ids[1]]
    volumes = {row["id"]: float(row["lv_volume_ml"]) for row in read_table(tmp_path / "cohort.csv", ["id"]).values()}
    before = [row["lv_volume_ml"] for row in cohort.measurements.values()]
    assert volumes == pytest.approx({cohort.ids[0]: before[0], cohort.ids[2]: 8 * before[2]}, rel=1e-4)
    assert sorted(folder.name for folder in hearts.iterdir()) == list(volumes)
