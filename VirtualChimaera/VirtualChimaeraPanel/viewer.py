"""Showing cohorts and fits in the scene. None of it needs a worker or an installed package."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib import Cohort, InputError, Study, load_cohort
from VirtualChimaeraLib.frontend import Anatomy, Points, RegionMesh, Similarity

from .results import Results
from .scene import hearts, segmentations, views
from .settings import Settings

MOST_SIDE_BY_SIDE = 12
_GALLERY_PITCH = 3.7  # between neighbouring hearts, in radii of the atlas
_GALLERY_ASPECT = 2  # about this many columns for each row, as the 3D view is wide
_FIT_SLOT = "fit"
_INPUT_SLOT = "input"


def heart_slot(position: int) -> str:
    """The scene's folder for the heart at this position in the gallery."""
    return f"heart {position}"


class Viewer:
    """Shows either some hearts of the current cohort, or one subject's fit."""

    def __init__(self, settings: Settings, results: Results) -> None:
        self._settings = settings
        self._results = results
        self._fit_shown = ""  # the id of the subject whose fit is on view

    def show(
        self, cohort: Cohort | str | Path | None = None, heart: int | str = 0, *, count: int | None = None
    ) -> list[Any]:
        settings = self._settings
        shown = self._results.require_cohort() if cohort is None else load_cohort(cohort)
        if count is None:
            count = settings.side_by_side
        if not 1 <= count <= MOST_SIDE_BY_SIDE:
            raise InputError(_("Show 1 to {most} hearts at a time.").format(most=MOST_SIDE_BY_SIDE))
        first = _position_of(heart, shown)
        heart_ids = shown.ids[first : first + count]

        models, first_centre = self._draw_gallery(shown, heart_ids)
        slots = {heart_slot(position) for position in range(len(heart_ids))}
        subject_id = self._completed_subject(shown, heart_ids[0]) or settings.over_subject
        self._keep_with_input(slots, subject_id)

        # Stepping through a cohort leaves the camera where the user put it.
        is_new_view = cohort is not None or self._fit_shown or count != settings.side_by_side
        if is_new_view:
            views.look_at(first_centre)
        self._fit_shown = ""
        settings.update(cohort=self._results.adopt_cohort(shown), heart=first, side_by_side=count)
        return models

    def show_alone(self, slot: str, name: str, mesh: RegionMesh, anatomy: Anatomy) -> list[Any]:
        """Show a heart where it lies, in place of all else that the module shows."""
        models = self._draw(slot, name, mesh, anatomy, hearts.IN_PLACE)
        hearts.keep_only({slot})
        return models

    def show_fit(self, subject_id: str) -> list[Any]:
        study = self._results.require_study()
        mesh = study.heart(subject_id)
        models = self.show_alone(_FIT_SLOT, f"{subject_id} fit", mesh, study.atlas.anatomy)
        self._show_input(study, subject_id)
        _points, observed = study.positions(study[subject_id])
        views.look_at(mesh.points[observed])
        self._fit_shown = subject_id
        return models

    def set_visible(self, *, walls: bool, blood: bool) -> list[Any]:
        self._settings.update(walls=walls, blood=blood)
        if self._fit_shown and self._results.study is not None:
            return self.show_fit(self._fit_shown)
        if self._results.cohort is not None:
            return self.show(heart=self._settings.heart)
        return []

    def place_over(self, target: Any) -> list[Any]:
        cohort = self._results.require_cohort()
        if target is None:
            self._settings.update(over_subject="", over_point=[])
        elif isinstance(target, str):
            study = self._results.require_study()
            study.check_atlas(cohort)
            study.heart(target)  # refuses a subject without a fit
            self._settings.update(over_subject=target, over_point=[])
        else:
            slicer.util.setSliceViewerLayers(background=target)
            self._settings.update(over_subject="", over_point=views.centre_of(target))
        return self.show(cohort, self._settings.heart)

    def to_segmentation(self, heart: int | str | None, reference: Any) -> Any:
        cohort = self._results.require_cohort()
        if heart is None:
            heart = self._settings.heart
        mesh = cohort[heart]
        placement = self._placement(mesh)
        placed = mesh.moved_to(placement(mesh.points))
        is_mirrored = np.linalg.det(placement.matrix) < 0
        if is_mirrored:
            placed = placed.turned_inside_out()
        name = heart if isinstance(heart, str) else cohort.ids[heart]
        return segmentations.segmentation_of(placed, cohort.atlas.anatomy, name, reference)

    def clear_if_absent(self, subject_ids: set[str]) -> None:
        """Take away what is shown if it names a subject that is not among these."""
        named = {self._fit_shown, self._settings.over_subject} - {""}
        if not named <= subject_ids:
            self._fit_shown = ""
            hearts.keep_only(set())

    def _draw(self, slot: str, name: str, mesh: RegionMesh, anatomy: Anatomy, placement: Similarity) -> list[Any]:
        settings = self._settings
        return hearts.show_heart(slot, name, mesh, anatomy, placement, walls=settings.walls, blood=settings.blood)

    def _draw_gallery(self, cohort: Cohort, heart_ids: list[str]) -> tuple[list[Any], Points]:
        """Draw hearts in rows, as seen from the front. Returns their model nodes, and the centre of the first."""
        columns = math.ceil(math.sqrt(_GALLERY_ASPECT * len(heart_ids) - 1))
        models = []
        centres = []
        for position, heart_id in enumerate(heart_ids):
            mesh = cohort[heart_id]
            row, column = divmod(position, columns)
            offset = np.array([[column, 0, -row]]) * _GALLERY_PITCH * cohort.atlas.radius_mm
            placement = self._placement(mesh).then(_shift_by(offset))
            models += self._draw(heart_slot(position), heart_id, mesh, cohort.atlas.anatomy, placement)
            centres.append(placement(_centre_of(mesh)))
        return models, centres[0]

    def _placement(self, mesh: RegionMesh) -> Similarity:
        """The map that lays a heart over the chosen point or subject."""
        settings = self._settings
        if hearts.UNCERTAINTY in mesh.point_arrays:  # a completion lies over its subject already
            return hearts.IN_PLACE
        if settings.over_point:
            return _shift_by(settings.over_point - _centre_of(mesh))
        if settings.over_subject and self._results.study is not None:
            return _onto_subject(mesh, self._results.study, settings.over_subject)
        return hearts.IN_PLACE

    def _completed_subject(self, cohort: Cohort, heart_id: str) -> str:
        """The subject of the current study that this heart completes, or ""."""
        if cohort.info.completed_from is None or self._results.study is None:
            return ""
        without_number = heart_id.rpartition("~")[0]  # an alternative's id ends in "~" and a number
        for subject in self._results.study.subjects:
            if subject.id in (heart_id, without_number):
                return subject.id
        return ""

    def _keep_with_input(self, slots: set[str], subject_id: str) -> None:
        """Remove all but these folders and, if a subject is named, its input."""
        if not subject_id:
            hearts.keep_only(slots)
            return
        hearts.keep_only(slots | {_INPUT_SLOT})
        study = self._results.study
        if study is not None and not segmentations.is_shown(_INPUT_SLOT, _input_name(subject_id)):
            self._show_input(study, subject_id)

    def _show_input(self, study: Study, subject_id: str) -> None:
        outline = study.outline(subject_id)
        segmentations.show_outline(_INPUT_SLOT, _input_name(subject_id), outline, study.atlas.anatomy)
        if scan := self._settings.images.get(subject_id):
            views.show_scan(scan)


def _input_name(subject_id: str) -> str:
    return f"{subject_id} input"


def _position_of(heart: int | str, cohort: Cohort) -> int:
    cohort.file_of(heart)  # refuses a heart that the cohort lacks
    if isinstance(heart, str):
        return cohort.ids.index(heart)
    return heart % len(cohort)


def _centre_of(mesh: RegionMesh) -> Points:
    return mesh.points.mean(axis=0, keepdims=True)


def _shift_by(offset: Points) -> Similarity:
    return Similarity(np.eye(3), offset)


def _onto_subject(mesh: RegionMesh, study: Study, subject_id: str) -> Similarity:
    """Turn and move a heart onto what a subject shows, and mirror it if that subject's scan is mirrored."""
    subject = study[subject_id]
    points, observed = study.positions(subject)
    if len(points) != len(mesh.points):  # the study is on another atlas
        return hearts.IN_PLACE
    onto_fit = Similarity.between(mesh.points[observed], points[observed], rigid=True)
    left_right = -1.0 if subject.mirrored else 1.0
    into_scan = Similarity(np.diag([left_right, 1, 1]), np.zeros((1, 3)))
    return onto_fit.then(into_scan)
