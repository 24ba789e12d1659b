"""The part of the logic that shows hearts. None of it needs a worker or an installed package."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib.anatomy.description import Anatomy
from VirtualChimaeraLib.geometry.mesh import RegionMesh
from VirtualChimaeraLib.geometry.similarity import Similarity
from VirtualChimaeraLib.runtime.errors import InputError
from VirtualChimaeraLib.store.cohort import Cohort, load_cohort
from VirtualChimaeraLib.store.study import Study

from .scene import hearts, segmentations, views
from .work import Work, required

MOST_SIDE_BY_SIDE = 12
_GALLERY_PITCH = 3.7  # in radii of the atlas


class Viewing(Work):
    _fit_shown = ""

    def _cohort(self) -> Cohort:
        return required(self.cohort, _("There is no cohort. Generate or open one."))

    def _study(self) -> Study:
        return required(self.study, _("There is no study. Register subjects, or open one."))

    def show(
        self, cohort: Cohort | str | Path | None = None, heart: int | str = 0, *, count: int | None = None
    ) -> list[Any]:
        """Show one heart of a cohort, or `count` from there on side by side. Returns the model nodes."""
        is_new = cohort is not None
        shown = self._cohort() if cohort is None else load_cohort(cohort)
        count = self.settings.side_by_side if count is None else count
        if not 1 <= count <= MOST_SIDE_BY_SIDE:
            raise InputError(_("Show 1 to {most} hearts at a time.").format(most=MOST_SIDE_BY_SIDE))
        shown.file_of(heart)
        first = shown.ids.index(heart) if isinstance(heart, str) else heart % len(shown)
        names, models, centres = shown.ids[first : first + count], [], []
        columns = math.ceil(math.sqrt(2 * len(names) - 1))
        for index, name in enumerate(names):
            mesh = shown[name]
            row, column = divmod(index, columns)
            aside = Similarity(np.eye(3), np.array([[column, 0, -row]]) * _GALLERY_PITCH * shown.atlas.radius_mm)
            placement = self._placement(mesh).then(aside)
            models += self._draw(f"heart {index}", name, mesh, shown.atlas.anatomy, placement)
            centres.append(placement(mesh.points.mean(axis=0, keepdims=True)))
        subject_id = self._completed_subject(shown, names[0]) or self.settings.over_subject
        hearts.keep_only({f"heart {index}" for index in range(len(names))} | ({"input"} if subject_id else set()))
        if subject_id and self.study and not segmentations.is_shown("input", f"{subject_id} input"):
            self._show_input(self.study, subject_id)
        if is_new or self._fit_shown or count != self.settings.side_by_side:
            views.look_at(centres[0])
        self._fit_shown = ""
        self.settings.update(cohort=self._adopt(shown), heart=first, side_by_side=count)
        return models

    def _completed_subject(self, cohort: Cohort, heart_id: str) -> str:
        """The subject of the current study that this heart completes, if any."""
        if "completed_from" not in cohort.provenance or not self.study:
            return ""
        return next((s.id for s in self.study.subjects if s.id in (heart_id, heart_id.rpartition("~")[0])), "")

    def _draw(self, slot: str, name: str, mesh: RegionMesh, anatomy: Anatomy, placement: Similarity) -> list[Any]:
        return hearts.show_heart(
            slot, name, mesh, anatomy, placement, walls=self.settings.walls, blood=self.settings.blood
        )

    def _redraw(self) -> list[Any]:
        if self._fit_shown and self.study:
            return self.show_fit(self._fit_shown)
        return self.show(heart=self.settings.heart) if self.cohort else []

    def set_visible(self, *, walls: bool = True, blood: bool = False) -> list[Any]:
        """Show or hide the walls and the blood pools. Returns the model nodes."""
        self.settings.update(walls=walls, blood=blood)
        return self._redraw()

    def place_over(self, target: Any) -> list[Any]:
        """Lay the cohort's hearts over a subject of the study (by id) or the centre of a volume node; None undoes it.

        A heart is only turned and moved, never resized, and exports are not affected.
        """
        cohort = self._cohort()
        if isinstance(target, str):
            study = self._study()
            study.check_atlas(cohort)
            study.heart(target)  # refuses a subject without a fit
        elif target is not None:
            slicer.util.setSliceViewerLayers(background=target)
        point = [] if target is None or isinstance(target, str) else views.centre_of(target).tolist()
        self.settings.update(over_subject=target if isinstance(target, str) else "", over_point=point)
        return self.show(cohort, self.settings.heart)

    def _placement(self, mesh: RegionMesh) -> Similarity:
        if hearts.UNCERTAINTY in mesh.point_arrays:  # a completion lies over its own subject
            return hearts.IN_PLACE
        if self.settings.over_point:
            return Similarity(np.eye(3), self.settings.over_point - mesh.points.mean(axis=0, keepdims=True))
        if not (self.settings.over_subject and self.study):
            return hearts.IN_PLACE
        subject = self.study[self.settings.over_subject]
        points, observed = self.study.positions(subject)
        if len(points) != len(mesh.points):
            return hearts.IN_PLACE
        flip = Similarity(np.diag([-1.0 if subject.mirrored else 1.0, 1, 1]), np.zeros((1, 3)))
        return Similarity.between(mesh.points[observed], points[observed], rigid=True).then(flip)

    def show_fit(self, subject_id: str) -> list[Any]:
        """Show a subject's fit over its segmentation and, if it is known, its scan. Returns the fit's model nodes."""
        study = self._study()
        mesh = study.heart(subject_id)
        models = self._draw("fit", f"{subject_id} fit", mesh, study.atlas.anatomy, hearts.IN_PLACE)
        hearts.keep_only({"fit"})
        self._show_input(study, subject_id)
        views.look_at(mesh.points[study.positions(study[subject_id])[1]])
        self._fit_shown = subject_id
        return models

    def _show_input(self, study: Study, subject_id: str) -> None:
        segmentations.show_outline("input", f"{subject_id} input", study.outline(subject_id), study.atlas.anatomy)
        if scan := self.settings.images.get(subject_id):
            views.show_scan(scan)

    def to_segmentation(self, heart: int | str | None = None, *, reference: Any = None) -> Any:
        """A new segmentation node of a heart (by default the one shown), where it is placed."""
        cohort = self._cohort()
        heart = self.settings.heart if heart is None else heart
        mesh = cohort[heart]
        placement = self._placement(mesh)
        placed = mesh.moved_to(placement(mesh.points))
        placed = placed.turned_inside_out() if np.linalg.det(placement.matrix) < 0 else placed
        name = heart if isinstance(heart, str) else cohort.ids[heart]
        return segmentations.segmentation_of(placed, cohort.atlas.anatomy, name, reference)
