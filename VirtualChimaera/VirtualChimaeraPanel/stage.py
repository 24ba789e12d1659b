"""Drawing some hearts as the settings say, and pointing the views at them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import slicer

from VirtualChimaeraLib.frontend import Plane, Points, Similarity, cardiac_planes, has_cardiac_planes

from .scene import captions, cutting, hearts, nodes, views
from .scene.hearts import ShownHeart
from .settings import Settings

INPUT_SLOT = "input"
_GALLERY_PITCH = 3.7  # between neighbouring hearts, in their radii
_CAPTION_OFFSET = np.array([-0.9, -1.75])  # across and up from a heart's centre, in its radii
_FRONT = Plane(centre=np.zeros(3), across=np.array([1.0, 0, 0]), up=np.array([0, 0, 1.0]))


class Stage:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.hearts: list[ShownHeart] = []  # each where it would lie alone
        self.focus: Points | None = None  # where the slice views cross, if not in the first heart's centre
        self._faces_cut = False

    @property
    def has_planes(self) -> bool:
        return bool(self.hearts) and has_cardiac_planes(self.hearts[0].mesh.regions)

    def draw(self, *, is_new_view: bool) -> list[Any]:
        """Returns the model nodes. A new view is also framed, and is shown even if the user hid the last one."""
        settings = self._settings
        with slicer.util.RenderBlocker():
            nodes.release_clones()
            gallery = self._in_rows()
            models: list[Any] = []
            for heart in gallery:
                drawn = hearts.show_heart(heart, walls=settings.walls, blood=settings.blood, is_first=not models)
                cutting.cut(heart.slot, drawn, self._knife_for(heart) if settings.cut_open else None)
                models += drawn
            slots = {INPUT_SLOT, *(heart.slot for heart in gallery)}
            if len(gallery) > 1:
                captions.show_captions([heart.name for heart in gallery], self._caption_places(gallery))
                slots.add(captions.SLOT)
            hearts.keep_only(slots)
            if is_new_view and gallery:
                nodes.reveal()
                self.frame()
            else:
                self._follow_planes()
        return models

    def frame(self) -> None:
        gallery = self._in_rows()
        points = np.concatenate([heart.placed.points for heart in gallery])
        is_gallery = len(gallery) > 1
        if is_gallery:
            points = np.concatenate([points, self._caption_places(gallery)])
        # Rows of hearts, and a cut, can be seen from only one side. When the cut ends, the view returns to the front.
        is_turned = is_gallery or self._settings.cut_open or self._faces_cut
        views.frame(points, self._facing() if is_turned else None)
        self._faces_cut = self._settings.cut_open
        views.centre_slices(gallery[0].placed.points, self.focus)
        self._follow_planes()

    def _follow_planes(self) -> None:
        if self._settings.cardiac_planes and self.has_planes:
            views.turn_slices(cardiac_planes(self.hearts[0].placed))

    def _knife_for(self, heart: ShownHeart) -> Plane:
        if self.has_planes:
            return cardiac_planes(heart.placed).four_chamber
        return _FRONT._replace(centre=heart.placed.points.mean(axis=0))

    def _facing(self) -> Plane:
        return self._knife_for(self.hearts[0]) if self._settings.cut_open else _FRONT

    def _in_rows(self) -> list[ShownHeart]:
        """The hearts, moved apart across the picture."""
        if len(self.hearts) <= 1:
            return self.hearts
        facing = self._facing()
        columns = math.ceil(math.sqrt(len(self.hearts)))
        pitch_mm = _GALLERY_PITCH * self._radius_mm()
        gallery = []
        for position, heart in enumerate(self.hearts):
            row, column = divmod(position, columns)
            offset = pitch_mm * (column * facing.across - row * facing.up)
            gallery.append(replace(heart, placement=heart.placement.then(Similarity(np.eye(3), offset[None]))))
        return gallery

    def _radius_mm(self) -> float:
        """That of the largest heart, as the root mean square distance from its centre."""
        return max(float(np.linalg.norm(heart.mesh.points.std(axis=0))) for heart in self.hearts)

    def _caption_places(self, gallery: list[ShownHeart]) -> Points:
        facing = self._facing()
        offset = self._radius_mm() * _CAPTION_OFFSET @ [facing.across, facing.up]
        return np.array([heart.placed.points.mean(axis=0) + offset for heart in gallery])
