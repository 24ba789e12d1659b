"""Contours from a cvi42 workspace (.cvi42wsx), which are in pixels of the DICOM images that they were drawn on.

The layout follows the public readers of UK Biobank's and Auckland's pipelines. It is untried on a real workspace.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from ..runtime.arrays import Matrix, Points
from ..runtime.errors import InputError
from ..runtime.tables import read_text
from .account import Account
from .cine_images import CineImage, cine_images_under
from .contours import Contour, evidence_of_contours
from .evidence import Evidence
from .label import Label

_NAMES = {
    "endocardial": "LV",
    "epicardial": "LV epicardium",
    "rvendocardial": "RV",
    "rvepicardial": "RV epicardium",
    "la": "LA",
    "ra": "RA",
}
_CONTOUR_NAME = re.compile(r"[sl]a(?P<part>[a-z]+?)(Open)?Contour\d*")  # "sa" and "la" are the short and long axes
_FRAME_KEY = re.compile(r"(?P<uid>.*?)(multi(?P<frame>\d+))?")  # an image's key; the ending is for a multi-frame file
_LEAST_PLACED = 0.75  # of the contours
_SAME_PHASE = 0.1  # of the cycle


class _Drawn(NamedTuple):
    """One contour on one image."""

    name: str
    image: CineImage
    points: Points


def read_workspace(path: Path, image_folder: Path, account: Account) -> Evidence:
    """The contours of end-diastole."""
    found = list(_contours_in(path))
    if not found:
        raise InputError("it holds no contours. Export the workspace again, after drawing them.")
    names = list(dict.fromkeys(name for name, _, _ in found))
    labels = [Label((name, _plain_name(name)), None, "contours") for name in names]
    structures = {name: entry.structure for name, entry in zip(names, account.resolve(labels), strict=True)}

    wanted = [(name, key, pixels) for name, key, pixels in found if structures[name]]
    drawn = _placed(wanted, cine_images_under(image_folder), account)
    chosen = _at_end_diastole(drawn)
    account.note(f"{len(chosen)} of its {len(drawn)} contours are used, as those of its fullest phase")
    used_names = {contour.name for contour in chosen}
    for entry in account.entries:
        if entry.structure and entry.label.names[0] not in used_names:
            account.retake(entry, (), "it is not drawn at that phase")
    return evidence_of_contours([Contour(structures[contour.name], contour.points) for contour in chosen])


def _plain_name(name: str) -> str:
    match = _CONTOUR_NAME.fullmatch(name)
    return _NAMES.get(match["part"], "") if match else ""


def _contours_in(path: Path) -> Iterator[tuple[str, str, Matrix]]:
    """Each contour's name, its image's key, and its points as rows and columns of pixels."""
    try:
        root = ElementTree.fromstring(read_text(path))
        for states in (element for element in root.iter() if _key_of(element) == "ImageStates"):
            for image in states:
                for contour in _items_of(image).get("Contours", []):
                    pixels = _pixels_of(contour)
                    if len(pixels):
                        yield _key_of(contour), _key_of(image), pixels
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError("it is not a cvi42 workspace, or it is cut short. Export it again as XML.") from error


def _key_of(element: ElementTree.Element) -> str:
    """The attribute Hash:key, whatever address that prefix stands for."""
    return next((value for name, value in element.attrib.items() if name.endswith("}key")), "")


def _items_of(element: ElementTree.Element) -> dict[str, ElementTree.Element]:
    return {_key_of(child): child for child in element}


def _pixels_of(contour: ElementTree.Element) -> Matrix:
    items = _items_of(contour)
    points = [[point.findtext(".//{*}y", ""), point.findtext(".//{*}x", "")] for point in items.get("Points", [])]
    if not points:
        return np.zeros((0, 2))
    return np.array(points, float) / float(items["SubpixelResolution"].text or "")


def _placed(
    contours: list[tuple[str, str, Matrix]], images: dict[tuple[str, int], CineImage], account: Account
) -> list[_Drawn]:
    drawn = []
    for name, key, pixels in contours:
        match = _FRAME_KEY.fullmatch(key)
        image = images.get((match["uid"], int(match["frame"] or 0))) if match else None
        if image:
            drawn.append(_Drawn(name, image, image.plane.origin + pixels @ image.plane.steps))
    if len(drawn) < _LEAST_PLACED * len(contours):  # the rest may well be end-diastole
        raise InputError(
            f"the DICOM images for {len(contours) - len(drawn)} of its {len(contours)} contours are not in its folder. "
            "Put them there, or name their folder in a manifest's image column."
        )
    if len(drawn) < len(contours):
        account.note(f"{len(contours) - len(drawn)} contours are passed over, since their DICOM images are missing")
    return drawn


def _at_end_diastole(drawn: list[_Drawn]) -> list[_Drawn]:
    """For each name in each slice, the contour that is nearest to the phase at which the outlines are largest."""
    # Late enhancement and maps are outlined under the same names, at phases of their own.
    drawn = [contour for contour in drawn if contour.image.is_cine] or drawn
    phase = _largest_phase(drawn)

    def lag(contour: _Drawn) -> float:
        difference = abs(contour.image.phase - phase)
        return min(difference, 1 - difference)

    nearest: dict[tuple[str, int], _Drawn] = {}
    for contour in sorted(drawn, key=lag):
        if lag(contour) <= _SAME_PHASE:
            nearest.setdefault((contour.name, contour.image.slice), contour)
    return list(nearest.values())


def _largest_phase(drawn: list[_Drawn]) -> float:
    """The blood of one ventricle decides, if it is outlined. An atrium is smallest when the ventricles are largest."""
    left, right = ([contour for contour in drawn if _plain_name(contour.name) == name] for name in ("LV", "RV"))
    areas = defaultdict[float, float](float)
    for contour in left or right or drawn:
        centred = contour.points - contour.points.mean(axis=0)
        areas[contour.image.phase] += float(np.linalg.norm(np.cross(centred, np.roll(centred, 1, axis=0)).sum(axis=0)))
    has_only_atria = all(_plain_name(contour.name) in ("LA", "RA") for contour in drawn)
    return (min if has_only_atria else max)(areas, key=areas.__getitem__)
