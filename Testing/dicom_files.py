"""DICOM structure sets and segmentations of a known heart, with identifiers that must not leak."""

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, MRImageStorage, RTStructureSetStorage, generate_uid

from Testing.synthetic import GUIDE_TYPES, cine_planes, outlines
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.rasterise import rasterise

SECRETS = {
    "PatientName": "Synthetic^Secret",
    "PatientID": "MRN-88442211",
    "PatientBirthDate": "19470321",
    "StudyDate": "20190817",
}
NAMES = {
    "lv_blood": "Ventricle_L",
    "rv_blood": "Ventricle_R",
    "la_blood": "Atrium_L",
    "ra_blood": "Atrium_R",
    "lv_wall": "Myocardium",
}


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def instance(storage, **values):
    dataset = item(SOPClassUID=storage, SOPInstanceUID=generate_uid(), **SECRETS, **values)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset


def contour(points, kind="CLOSED_PLANAR"):
    return item(ContourGeometricType=kind, ContourData=np.round(points, 3).ravel().tolist())


def write_structure_set(path, heart, heights, strays=()):
    """`strays` are further contours of the LV."""

    def contours(region):
        lines = (line for z in heights for line in outlines(heart, [region], (0, 0, z), (0, 0, 1)))
        return [*map(contour, lines), *(strays if region == "lv_blood" else ())]

    instance(
        RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name in enumerate([*NAMES.values(), "BODY"])],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=contours(region))
            for n, region in enumerate([*NAMES, "outside"])
        ],
    ).save_as(path, enforce_file_format=True)
    return path


def write_segmentation(path, heart, slices=range(1000), kind="BINARY"):
    box = Grid.around(heart.points, 1.5, 5)
    grid = Grid(box.shape[::-1], box.origin, box.steps[::-1])  # slices, rows, columns
    slices = [index for index in slices if index < grid.shape[0]]
    series = {f"{name}UID": generate_uid() for name in ("StudyInstance", "SeriesInstance", "FrameOfReference")}
    blank = dict.fromkeys(("PatientSex", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"), "")
    geometry = {"Rows": grid.shape[1], "Columns": grid.shape[2], "PixelSpacing": [1.5, 1.5], "SliceThickness": 1.5}
    scan = [
        instance(
            CTImageStorage,
            Modality="CT",
            ImagePositionPatient=(grid.origin + index * grid.steps[0]).round(4).tolist(),
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            **series | blank | geometry,
        )
        for index in slices
    ]
    regions = rasterise(heart, grid)
    segments = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Organ, codes.SCT.Heart, "MANUAL")
        for number, name in enumerate(NAMES.values(), start=1)
    ]
    masks = np.stack([regions == heart.regions.index(region) for region in NAMES], axis=-1)[slices]
    highdicom.seg.Segmentation(
        scan, masks, kind, segments, generate_uid(), 1, generate_uid(), 1, "-", "-", "0", "0"
    ).save_as(path)
    return path


CVI42_NAMES = {
    "LV_ENDOCARDIAL": "saendocardialContour",
    "LV_EPICARDIAL": "saepicardialContour",
    "RV_ENDOCARDIAL": "sarvendocardialContour",
    "LA": "lalaContour",
    "RA": "laraContour",
}


def write_cvi42_workspace(folder, heart):
    """Three frames a slice, of which the second is `heart`, the third is smaller, and the first has no contours."""
    (folder / "dicom").mkdir(parents=True)
    centre = heart.points.mean(axis=0)
    frames = [None, heart, heart.moved_to(centre + 0.8 * (heart.points - centre))]
    spacing_mm = np.array([1.2, 1.7])  # between rows, and between columns
    states = []
    for number, (point, normal) in enumerate(cine_planes(heart)):
        along_row, down_column = np.linalg.svd([normal])[2][1:]
        origin = point - 150 * (along_row + down_column)
        series = generate_uid()
        for time, shape in enumerate(frames):
            image = instance(
                MRImageStorage,
                SeriesInstanceUID=series,
                TriggerTime=300 * time,
                PixelSpacing=spacing_mm.tolist(),
                ImagePositionPatient=origin.round(4).tolist(),
                ImageOrientationPatient=np.round([*along_row, *down_column], 6).tolist(),
            )
            image.save_as(folder / "dicom" / f"{number}-{-time % 3}", enforce_file_format=True)
            contours = [_hashed("saReferencePoint", "")]
            for name, regions in GUIDE_TYPES.items() if shape else ():
                for line in sorted(outlines(shape, regions, point, normal), key=len)[-1:]:
                    subpixels = 4 * (line - origin) @ np.transpose([along_row, down_column]) / spacing_mm[::-1]
                    xml = "<List:item><Point:x>{:.0f}</Point:x><Point:y>{:.0f}</Point:y></List:item>"
                    points = _hashed("Points", "".join(xml.format(*subpixel) for subpixel in subpixels))
                    contours.append(_hashed(CVI42_NAMES[name], points + _hashed("SubpixelResolution", 4)))
            states.append(_hashed(image.SOPInstanceUID, _hashed("Contours", "".join(contours))))
    prefixes = " ".join(f'xmlns:{prefix}="urn:{prefix}"' for prefix in ("Hash", "List", "Point"))
    workspace = f'<Workspace xmlns="urn:cvi42" {prefixes}>{_hashed("ImageStates", "".join(states))}</Workspace>'
    (folder / "case.cvi42wsx").write_text(workspace)
    return folder


def _hashed(key, contents):
    return f'<Hash:item Hash:key="{key}">{contents}</Hash:item>'
