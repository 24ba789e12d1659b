"""Reading one subject, whatever its files are."""

from pathlib import Path

from ..anatomy.atlas import Atlas
from ..runtime.errors import InputError
from .account import Account
from .contours import Contour, evidence_of_contours
from .cvi42 import read_workspace
from .dicom import parsing, read_dataset
from .dicom_segments import read_segments
from .enclosing import with_walls_widened
from .evidence import Evidence
from .guide_points import read_guide_points
from .kinds import Kind, data_files_of, kind_of, stem_of, why_unusable
from .label import Label
from .label_maps import read_label_map, read_masks
from .markups import read_markups
from .meshes import Placement, read_meshes
from .structure_sets import read_structure_set
from .subject_files import Files, SubjectFiles


def read_subject(subject: SubjectFiles, atlas: Atlas | None, account: Account | None = None) -> Evidence | Placement:
    """Errors say what is wrong and name no path, so that a study can keep them.

    `account` hears what became of each label. Without an atlas, labels are taken at their word, to build one from.
    """
    account = account or Account(subject.scheme)
    account.may_retake = atlas is not None
    found = _read(subject, atlas, account)
    if isinstance(found, Evidence) and account.may_retake:
        return with_walls_widened(found, account)
    return found


def _read(subject: SubjectFiles, atlas: Atlas | None, account: Account) -> Evidence | Placement:
    files = subject.files
    path = subject.first_file
    _check_present(files)
    kinds = {kind_of(file) for file in files}
    if len(kinds) > 1:
        raise InputError("its files are of several kinds. Give a subject as masks, as surfaces or as curves.")
    match kinds.pop():
        case Kind.IMAGE if len(files) == 1:
            return read_label_map(path, account)
        case Kind.IMAGE:
            return read_masks(files, account)
        case Kind.SURFACE:
            return read_meshes(files, atlas, account)
        case Kind.MARKUPS:
            return _from_markups(files, account)
        case Kind.GUIDE_POINTS:
            return evidence_of_contours(read_guide_points(files, account))
        case Kind.DICOM if len(files) == 1:
            return _from_dicom(path, account)
        case Kind.CVI42 if len(files) == 1:
            has_image_folder = subject.image is not None and subject.image.is_dir()
            return read_workspace(path, subject.image if subject.image and has_image_folder else path.parent, account)
    raise InputError(f"it is {why_unusable(path)}. Give a label map, a mesh, contours, or a DICOM RTSTRUCT or SEG.")


def _check_present(files: Files) -> None:
    if not all(path.is_file() for path in files):
        raise InputError("there is no such file. Check the path.")
    for path in files:
        if not all(data_file.is_file() for data_file in data_files_of(path)):
            raise InputError("the data file that its header names is missing. Put it beside the header.")


def _from_dicom(path: Path, account: Account) -> Evidence:
    dataset = read_dataset(path)
    with parsing():
        modality = dataset.get("Modality")
    if modality == "RTSTRUCT":
        return read_structure_set(dataset, account)
    if modality == "SEG":
        return read_segments(dataset, account)
    raise InputError("it is neither a DICOM structure set (RTSTRUCT) nor a segmentation (SEG). Give one of those.")


def _from_markups(files: Files, account: Account) -> Evidence:
    labels = []
    curves = []
    for path, part in files.items():
        for markup in read_markups(path):
            names = (part, markup.name) if part else (markup.name or stem_of(path),)
            labels.append(Label(names, value=None, size="curve", file=path.name))
            curves.append(markup.points)
    entries = zip(account.resolve(labels), curves, strict=True)
    return evidence_of_contours([Contour(entry.structure, points) for entry, points in entries if entry.structure])
