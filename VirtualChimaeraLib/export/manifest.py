"""What an export's manifest.json says. The fields of these records are the file's keys, in order."""

from dataclasses import dataclass
from pathlib import Path

from ..runtime.archive import write_description
from ..runtime.records import Json, optional, to_json

MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True, kw_only=True)
class HeartEntry:
    """The figures of one heart that was written. Those that its format lacks are left out of the file."""

    # A volume mesh has these. They are explained in meshing/volume/mesher.py.
    means: str | None = optional()
    nodes: int | None = optional()
    elements: int | None = optional()
    least_scaled_jacobian: float | None = optional()
    good_share: float | None = optional()
    volume_error: float | None = optional()
    median_edge_mm: float | None = optional()
    shares_connectivity: bool | None = optional()

    # A label map on the user's grid has this: the least share of any region that the grid holds.
    least_share_on_grid: float | None = optional()

    mirrored: bool = False  # whether the files hold a mirror image of the true heart
    scan_mirrored: bool = False  # whether the heart's scan is a mirror image
    to_scan: list[list[float]] | None = optional()  # (4, 4), from a heart that was turned back to its scan


@dataclass(frozen=True, kw_only=True)
class Manifest:
    version: str  # of the program that wrote it
    export_format: str
    length_unit: str
    coordinate_system: str = "LPS"
    options: dict[str, Json]  # those that the format takes
    regions: dict[str, int]  # the tag of each region
    surfaces: list[str] | None = optional()  # of volume meshes
    angle_units: dict[str, str] | None = optional()  # of volume meshes
    hearts: dict[str, HeartEntry]
    failed: dict[str, str]  # why each of the other hearts was not written

    def save(self, folder: Path) -> None:
        write_description(folder / MANIFEST_FILE, "export", to_json(self))
