"""DICOM structure sets and segmentations of a known heart, with identifiers that must not leak."""

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from Testing.synthetic import outlines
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


def write_structure_set(path, heart, heights):
    def contours(region):
        lines = (line for z in heights for line in outlines(heart, [region], (0, 0, z), (0, 0, 1)))
        return [
            item(ContourGeometricType="CLOSED_PLANAR", ContourData=line.round(3).ravel().tolist()) for line in lines
        ]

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


def write_segmentation(path, heart):
    box = Grid.around(heart.points, 1.5, 5)
    grid = Grid(box.shape[::-1], box.origin, box.steps[::-1])  # slices, rows, columns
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
        for index in range(grid.shape[0])
    ]
    regions = rasterise(heart, grid)
    segments = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Organ, codes.SCT.Heart, "MANUAL")
        for number, name in enumerate(NAMES.values(), start=1)
    ]
    masks = np.stack([regions == heart.regions.index(region) for region in NAMES], axis=-1)
    highdicom.seg.Segmentation(
        scan, masks, "BINARY", segments, generate_uid(), 1, generate_uid(), 1, "-", "-", "0", "0"
    ).save_as(path)
    return path
