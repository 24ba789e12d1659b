"""A subject that is one label map, or a mask for each part."""

from pathlib import Path

import numpy as np

from ..geometry.grid import Grid
from ..runtime.errors import InputError, blaming
from .account import Account, Entry
from .evidence import Evidence
from .filled import Filled, evidence_of_filled
from .images import CroppedMask, LabelImage, read_image
from .kinds import stem_of
from .label import Label
from .resolving import LEAST_WHOLE_HEART_ML, is_whole_heart, whole_heart_error
from .schemes import Meaning, Scheme
from .subject_files import Files
from .vocabulary import names_lesion

_MASK_VALUES = (1, 255)  # these say only "inside", where another value is some scheme's


def read_label_map(path: Path, account: Account) -> Evidence:
    image = _read(path, account)
    found: dict[tuple[int, int], CroppedMask] = {}
    for layer in range(len(image.layers)):
        for value, cropped in image.labels(layer).items():
            found[layer, value] = cropped
    if not found:
        raise InputError("it is empty: every voxel is 0. Check that the segmentation was saved.")

    scheme = account.scheme
    is_plain_mask = len(found) == 1 and not image.names
    labels = []
    for (layer, value), cropped in found.items():
        volume_ml = _volume_ml(cropped, image.grid)
        by_file_name = _label_by_file_name(stem_of(path), value, volume_ml, scheme) if is_plain_mask else None
        is_unique = len(image.layers) == 1  # each of several layers may use the same value
        names = _names_of(layer, value, image, scheme)
        labels.append(by_file_name or Label.measured(names, value if is_unique else None, volume_ml))

    entries = list(zip(account.resolve(labels), found.values(), strict=True))
    if len(image.layers) == 1:
        _join_lesions_to_wall(account)
    return evidence_of_filled(
        [Filled(entry, *cropped) for entry, cropped in entries if entry.structure], image.grid, account
    )


def read_masks(files: Files, account: Account) -> Evidence:
    """Each file is the mask of the part that it is named after."""
    labels = []
    masks = []
    grids = []
    unread = []
    for path, part in files.items():
        if account.scheme.of_names(part) == ():
            unread.append(Entry(Label((part,), None, "mask", path.name), Meaning.stated(()), None))
            continue
        with blaming(part):
            image = _read(path, account)
            cropped = _only_mask(image)
        if cropped is None:
            unread.append(Entry(Label.measured((part,), None, 0, path.name), Meaning((), "it is empty"), 0))
        else:
            names = account.scheme.names_of_file(stem_of(path), part)
            labels.append(Label.measured(names, None, _volume_ml(cropped, image.grid), path.name))
            masks.append(cropped)
            grids.append(image.grid)
    if not masks:
        raise InputError("all its masks are empty. Check that the segmentation was saved.")

    entries = zip(account.resolve(labels), masks, strict=True)
    filled = [Filled(entry, *cropped) for entry, cropped in entries if entry.structure]
    account.entries += unread
    for label, grid in zip(labels, grids, strict=True):
        if not grid.matches(grids[0]):
            raise InputError(f"the voxels of {label} are not those of {labels[0]}. Resample the masks to one grid.")
    return evidence_of_filled(filled, grids[0], account)


def _join_lesions_to_wall(account: Account) -> None:
    """A voxel has one label, so a label for scar takes its voxels out of the myocardium's."""
    wall = tuple(account.scheme.anatomy.solver.ventricles)[:1]
    if not wall or not any(entry.structure == wall for entry in account.entries):
        return
    for entry in account.entries:
        is_unused = not entry.structure and entry.meaning != Meaning.stated(())
        if is_unused and entry.label.names and names_lesion(entry.label.names[0]):
            entry.meaning = Meaning(wall, "diseased muscle is part of the wall")


def _read(path: Path, account: Account) -> LabelImage:
    image = read_image(path)
    account.has_blank_header = image.has_blank_header
    if image.note:
        account.note(image.note)
    account.doubt = account.doubt or image.doubt
    return image


def _volume_ml(cropped: CroppedMask, grid: Grid) -> float:
    return float(np.count_nonzero(cropped.mask) * grid.voxel_ml)


def _names_of(layer: int, value: int, image: LabelImage, scheme: Scheme) -> tuple[str, ...]:
    """The names in a file come before a scheme's numbers, and those before a table's names."""
    stated = scheme.of_value(value)
    if (layer, value) in image.names:
        is_set_aside = stated == () and not image.is_segmentation
        return () if is_set_aside else image.names[layer, value]
    if stated is None and value in scheme.label_names:
        return (scheme.label_names[value],)
    return ()


def _label_by_file_name(name: str, value: int, volume_ml: float, scheme: Scheme) -> Label | None:
    """A lone mask is the part that it is named after, whatever a scheme for label maps says of the number 1.

    A list that gives a region to that number alone is about this very mask, though.
    """
    split = scheme.split(name)
    label = Label.measured(scheme.names_of_file(name, split.part if split else ""), None, volume_ml)
    if not split and label.names_whole_heart and volume_ml >= LEAST_WHOLE_HEART_ML:
        raise whole_heart_error(label)
    is_stated = scheme.of_value(value) is not None
    is_about_this_mask = value not in _MASK_VALUES or scheme.numbers in ([value], [])
    if is_stated and is_about_this_mask:
        return None
    return label if split or is_whole_heart(label) else None


def _only_mask(image: LabelImage) -> CroppedMask | None:
    masks = list(image.labels().values())
    if len(masks) > 1:
        raise InputError(f"it is named after one part but holds {len(masks)} labels. Rename it, or make it a mask.")
    return masks[0] if masks else None
