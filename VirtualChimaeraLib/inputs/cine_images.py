"""Where and when each DICOM image in a folder was taken. No pixel is read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..runtime.errors import InputError
from .dicom import FramePlane, frame_field, parsing, plane_of, read_dataset
from .kinds import SCAN_SLICE, why_unusable

type ImageKey = tuple[str, int]  # a file's SOP instance UID, and the number of the frame in it


class CineImage(NamedTuple):
    plane: FramePlane
    slice: int  # the same for the frames of one series that lie in one place
    phase: float  # its share of the way through those frames
    is_cine: bool  # whether there are several


class _Frame(NamedTuple):
    order: tuple[float, int, int]  # in time
    key: ImageKey
    plane: FramePlane
    series: str


def cine_images_under(folder: Path) -> dict[ImageKey, CineImage]:
    frames_by_slice = defaultdict[tuple[object, ...], dict[ImageKey, _Frame]](dict)
    for file in sorted(folder.rglob("*")):
        with suppress(InputError, OSError):  # a contour whose image is unreadable is reported later
            for frame in _frames_in(file):
                place = (frame.series, *frame.plane.origin.round(1), *frame.plane.normal.round(2))
                frames_by_slice[place][frame.key] = frame

    images = {}
    for number, frames in enumerate(frames_by_slice.values()):
        for rank, frame in enumerate(sorted(frames.values(), key=lambda frame: frame.order)):
            images[frame.key] = CineImage(frame.plane, number, phase=rank / len(frames), is_cine=len(frames) > 1)
    return images


def _frames_in(file: Path) -> Iterator[_Frame]:
    if why_unusable(file) != SCAN_SLICE:
        return
    dataset = read_dataset(file, header_only=True)
    with parsing():
        for number in range(int(dataset.get("NumberOfFrames") or 1)):
            plane = plane_of(dataset, number)
            delay_ms = frame_field(dataset, number, "CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime")
            order = (
                float(delay_ms or dataset.get("TriggerTime") or 0),
                int(dataset.get("InstanceNumber") or 0),
                number,
            )
            if plane:
                yield _Frame(order, (str(dataset.SOPInstanceUID), number), plane, str(dataset.get("SeriesInstanceUID")))
