"""One shape of a study or a cohort, which knows its atlas."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.mesh import RegionMesh
from ..geometry.vtk_xml import write_mesh
from ..runtime.arrays import Point
from ..runtime.errors import InputError, extra
from ..runtime.names import ByName

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData


@dataclass(frozen=True, eq=False, repr=False)
class Heart(RegionMesh):
    """One welded triangle mesh, in millimetres and LPS. `cohort[0]` and `study.heart(id)` give one.

    Attributes:
        id: Its id in its study or cohort.
        points: The (V, 3) positions. Vertex i is the same place in every heart of an atlas.
        triangles: The (F, 3) indices of each triangle's vertices.
        regions: The names of the regions, by id. The first is "outside".
        inside: The id of the region behind each triangle.
        outside: The id of the region that each triangle faces.
        point_arrays: Further values at each vertex, such as `observed` or `uncertainty_mm`.

    Examples:
        >>> heart = cohort[0]
        >>> lining = heart.points[heart.boundary(["lv_blood"])]
    """

    id: str = field(kw_only=True)
    atlas: Atlas = field(kw_only=True)

    @cached_property
    def measurements(self) -> dict[str, float]:
        """Its measurements by name. A subject's fit has only those whose surfaces the subject showed.

        Examples:
            >>> volume_ml = heart.measurements["lv_volume_ml"]
        """
        from ..anatomy.measurements import ruler_of  # showing a heart should not wait for libigl

        ruler = ruler_of(self.atlas)
        observed = self.point_arrays.get("observed")
        names = None if observed is None else ruler.shown_by(observed.astype(bool))
        return ByName(ruler.measure(self.points, names))

    @cached_property
    def landmarks(self) -> dict[str, Point]:
        """The positions of the named landmarks of its anatomy.

        Examples:
            >>> apex = heart.landmarks["lv_apex"]
        """
        from ..anatomy.points import landmarks_on

        return ByName(landmarks_on(self.atlas, self.points))

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write it as a heart file, and return that file's path. Its cohort's `export` writes other formats.

        Args:
            path: A file whose name ends in `.vtp`.
            overwrite: Whether to replace a file that is there.

        Examples:
            >>> file = heart.save("heart.vtp")
        """
        file = Path(path)
        if file.suffix.lower() != ".vtp":
            raise InputError(f"{file}: a heart is saved as .vtp. For other formats, use cohort[:1].export.")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: already exists. Choose another file, or ask to overwrite it.")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_mesh(file, self)
        return file

    def to_vtk(self) -> "vtkPolyData":
        """A copy as VTK's polydata, with the arrays of a heart file.

        Examples:
            >>> polydata = heart.to_vtk()
        """
        from ..geometry.polydata import mesh_to_polydata  # training opens studies too, on hosts without VTK

        return mesh_to_polydata(self)

    def to_pyvista(self) -> Any:
        """A copy as a `pyvista.PolyData`, with the arrays of a heart file. It needs the `notebook` extra.

        Examples:
            >>> surface = heart.to_pyvista()
        """
        return extra("pyvista", "notebook", "to_pyvista").wrap(self.to_vtk())

    def __repr__(self) -> str:
        return f"<Heart {self.id!r}: {len(self.points):,} vertices, {len(self.regions) - 1} regions>"

    def _repr_html_(self) -> str:
        from ..pictures.html import summary_html
        from ..pictures.shaded import gallery

        volumes = self.atlas.anatomy.volume_names.values()
        rows = [{name: self.measurements[name] for name in volumes if name in self.measurements}]
        return summary_html(repr(self), gallery({self.id: self}, self.atlas.anatomy), rows)


def read_heart(file: Path, atlas: Atlas, heart_id: str = "") -> Heart:
    """A heart file that must be on `atlas`."""
    from ..geometry.polydata import read_mesh  # training opens studies too, on hosts without VTK

    mesh = read_mesh(file)
    if not _is_placement(mesh, atlas):
        raise InputError(f"{file}: it has been changed, and is no longer on its atlas. Restore it, or make it again.")
    return Heart(**vars(mesh), id=heart_id or file.stem, atlas=atlas)


def _is_placement(mesh: RegionMesh, atlas: Atlas) -> bool:
    expected = atlas.mesh.turned_inside_out() if atlas.is_mirrored(mesh) else atlas.mesh
    return (
        mesh.points.shape == expected.points.shape
        and mesh.regions == expected.regions
        and bool(np.isfinite(mesh.points).all())
        and np.array_equal(mesh.triangles, expected.triangles)
        and np.array_equal(mesh.inside, expected.inside)
        and np.array_equal(mesh.outside, expected.outside)
    )
