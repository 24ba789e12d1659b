"""Showing cohorts and fits in the scene. None of it needs a worker or an installed package."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib import Cohort, InputError, Study, load_cohort
from VirtualChimaeraLib.frontend import Anatomy, Points, RegionMesh, Similarity

from .results import Results
from .scene import hearts, nodes, segmentations, views
from .scene.hearts import ShownHeart
from .settings import Settings
from .stage import INPUT_SLOT, Stage

MOST_SIDE_BY_SIDE = 12
_FIT_SLOT = "fit"


class Viewer:
    """Chooses what goes on the stage: some hearts of the current cohort, one subject's fit, or a preview."""

    def __init__(self, settings: Settings, results: Results) -> None:
        self._settings = settings
        self._results = results
        self.stage = Stage(settings)
        self.shown_heart = ""  # the id of the cohort's first heart on view
        self.shown_subject = ""  # the id of the subject whose fit is on view

    def forget(self) -> None:
        """The scene has changed."""
        self.stage.hearts = []
        self.shown_heart = ""
        self.shown_subject = ""

    def restore(self) -> None:
        """Take up the hearts of a scene that was opened, and leave its camera as it was saved."""
        if self.stage.hearts:
            return
        if nodes.in_slot(_slot_at(0)):
            cohort = self._results.require_cohort()
            self.shown_heart = cohort.ids[_position_of(self._settings.heart, cohort)]
            self.show(heart=self.shown_heart)
        elif nodes.in_slot(_FIT_SLOT):
            self.show_fit(self._settings.fit_subject, is_new_view=False)
        if self.stage.hearts:
            views.put_backdrop_behind(self.stage.hearts[0].placed.points)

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

        # Stepping through a cohort leaves the camera where the user put it.
        is_new_view = cohort is not None or not self.shown_heart or count != settings.side_by_side
        subject_id = self._completed_subject(shown, heart_ids[0]) or settings.over_subject
        anatomy = shown.atlas.anatomy
        gallery = [self._placed(position, name, shown[name], anatomy) for position, name in enumerate(heart_ids)]
        models = self._present(gallery, subject_id, is_new_view=is_new_view)
        self.shown_heart = heart_ids[0]
        settings.update(cohort=self._results.adopt_cohort(shown), heart=first, side_by_side=count)
        return models

    def show_first(self, name: str, mesh: RegionMesh, anatomy: Anatomy) -> None:
        """Show a heart where it will lie once its cohort is finished."""
        self._present([self._placed(0, name, mesh, anatomy)], self._settings.over_subject, is_new_view=True)

    def show_alone(self, slot: str, name: str, mesh: RegionMesh, anatomy: Anatomy) -> list[Any]:
        """Show a heart where it lies, in place of all else that the module shows."""
        is_new_view = [heart.slot for heart in self.stage.hearts] != [slot]
        return self._present([ShownHeart(slot, name, mesh, anatomy)], "", is_new_view=is_new_view)

    def show_fit(self, subject_id: str, *, is_new_view: bool = True) -> list[Any]:
        study = self._results.require_study()
        anatomy = study.atlas.anatomy
        guessed_parts = set(anatomy.parts) - set(study[subject_id].parts)
        fit = ShownHeart(_FIT_SLOT, f"{subject_id} fit", study.heart(subject_id), anatomy, guessed_parts=guessed_parts)
        models = self._present([fit], subject_id, is_new_view=is_new_view)
        self.shown_subject = subject_id
        self._settings.update(fit_subject=subject_id)
        return models

    def redraw(self, *, is_new_view: bool = False, **changes: bool) -> list[Any]:
        """Draw what is on view again, with other settings."""
        self._settings.update(**changes)
        if self.stage.hearts:
            return self.stage.draw(is_new_view=is_new_view)
        if self._results.cohort is not None:  # as in a scene that was just opened
            return self.show(heart=self._settings.heart)
        return []

    def frame_again(self) -> None:
        """For views whose sizes have changed."""
        if self.stage.hearts:
            self.stage.frame()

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
            self._settings.update(over_subject="", over_point=views.centre_of(target), over_volume=target.GetID())
        return self.show(cohort, self._settings.heart)

    def to_segmentation(self, heart: int | str | None, reference: Any) -> Any:
        cohort = self._results.require_cohort()
        if heart is None:
            heart = self._settings.heart
        name = heart if isinstance(heart, str) else cohort.ids[heart]
        placed = self._placed(0, name, cohort[heart], cohort.atlas.anatomy).placed
        with slicer.util.RenderBlocker():
            self._present([], self._settings.over_subject, is_new_view=False)  # it takes the models' place
            node = segmentations.segmentation_of(placed, cohort.atlas.anatomy, name, reference)
        self._settings.changed()
        return node

    def clear_if_absent(self, subject_ids: set[str]) -> None:
        """Take away what is shown if it names a subject that is not among these."""
        named = {self.shown_subject, self._settings.over_subject} - {""}
        if not named <= subject_ids:
            self._present([], "", is_new_view=False)

    def _present(self, gallery: list[ShownHeart], subject_id: str, *, is_new_view: bool) -> list[Any]:
        """Show some hearts and, if a subject is named, its input."""
        study = self._results.study
        self.forget()
        with slicer.util.RenderBlocker():
            segmentations.hide_others(set() if study is None else set(study.ids))
            if subject_id and study is not None:
                self._show_input(study, subject_id, is_new_view=is_new_view)
            else:
                self._show_no_input(is_new_view=is_new_view)
            self.stage.hearts = gallery
            return self.stage.draw(is_new_view=is_new_view)

    def _placed(self, position: int, name: str, mesh: RegionMesh, anatomy: Anatomy) -> ShownHeart:
        return ShownHeart(_slot_at(position), name, mesh, anatomy, self._placement(mesh))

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

    def _show_input(self, study: Study, subject_id: str, *, is_new_view: bool) -> None:
        name = f"{subject_id} input"
        if not is_new_view and segmentations.is_shown(INPUT_SLOT, name):
            return
        segmentations.show_outline(INPUT_SLOT, name, study.outline(subject_id), study.atlas.anatomy)
        views.show_behind(views.scan_volume(self._settings.images.get(subject_id, "")))  # never another person's
        if study[subject_id].has_fit:
            _points, observed = study.positions(study[subject_id])
            self.stage.focus = study.heart(subject_id).points[observed].mean(axis=0)

    def _show_no_input(self, *, is_new_view: bool) -> None:
        settings = self._settings
        nodes.remove(INPUT_SLOT)
        self.stage.focus = None
        if not settings.over_point:
            views.hide_scans(set(settings.images.values()))
        elif is_new_view:
            views.show_behind(slicer.mrmlScene.GetNodeByID(settings.over_volume))


def _slot_at(position: int) -> str:
    return f"heart {position}"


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
