"""Writing one heart in the chosen format, with whatever the hearts of an export can share made only once."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.mesh import RegionMesh
from ..geometry.similarity import mirror_image
from ..meshing.volume.domain import Domain
from .manifest import HeartEntry
from .options import FORMATS, Options

if TYPE_CHECKING:
    from ..meshing.volume.mesher import Mesher, MeshFigures

_TO_MIRRORED_SCAN = np.diag([*mirror_image(np.ones(3)), 1]).tolist()


class WrittenHeart(NamedTuple):
    entry: HeartEntry
    surfaces: list[str]  # the named surfaces of its volume mesh, if it has one


class HeartWriter:
    """`template_file` is read only if the options ask for an edge length."""

    def __init__(self, atlas: Atlas, options: Options, template_file: Path) -> None:
        self.atlas = atlas
        self._options = options
        self._format = FORMATS[options.format]
        self._domain = Domain(atlas.anatomy, options.tissue, options.extent)
        module_name, _, function_name = self._format.writer.partition(".")
        module = import_module(f".{module_name}", __package__)
        self._write_files = getattr(module, function_name)
        self._mesher = self._new_mesher(template_file) if self._format.is_solid else None

    def write(self, place: Path, heart: RegionMesh) -> WrittenHeart:
        """`place` is the heart's path without a suffix. For a solver, the heart of a mirrored scan is turned back."""
        scan_mirrored = self.atlas.is_mirrored(heart)
        if scan_mirrored and self._format.is_for_solvers:
            true_heart = self.atlas.placed(self.atlas.unmirrored(heart))
            entry, surfaces = self._write_as_it_lies(place, true_heart)
            entry = replace(entry, mirrored=False, scan_mirrored=True, to_scan=_TO_MIRRORED_SCAN)
        else:
            entry, surfaces = self._write_as_it_lies(place, heart)
            entry = replace(entry, mirrored=scan_mirrored, scan_mirrored=scan_mirrored)
        return WrittenHeart(entry, surfaces)

    def _write_as_it_lies(self, place: Path, heart: RegionMesh) -> WrittenHeart:
        if self._mesher is None:
            entry = self._write_files(place, heart, self._domain, self._options)
            return WrittenHeart(entry or HeartEntry(), surfaces=[])
        mesh, figures = self._mesher(heart)
        self._write_files(place, mesh, self._domain)
        return WrittenHeart(_entry_of(figures), surfaces=list(mesh.surfaces))

    def _new_mesher(self, template_file: Path) -> "Mesher":
        # These are slow to import, and only solids need them.
        from ..meshing.volume.mesher import Mesher
        from ..meshing.volume.template import Template

        options = self._options
        template = Template.load(self.atlas, template_file) if options.edge_mm else Template(self.atlas)
        return Mesher(template, self._domain, options.helix_deg, quadratic=options.order == 2)


def _entry_of(figures: "MeshFigures") -> HeartEntry:
    return HeartEntry(
        means=figures.means,
        nodes=figures.nodes,
        elements=figures.elements,
        least_scaled_jacobian=figures.quality.least_scaled_jacobian,
        good_share=figures.quality.good_share,
        volume_error=figures.quality.volume_error,
        median_edge_mm=figures.quality.median_edge_mm,
        shares_connectivity=figures.shares_connectivity,
    )
