"""A small picture of a network's loss over its steps so far."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import qt

_HEIGHT_PIXELS = 110
_LEAST_WIDTH_PIXELS = 200
_CAPTION_HEIGHT_PIXELS = 18  # the curve stays below the caption
_CAPTION_LEFT_PIXELS = 4
_CAPTION_BASELINE_PIXELS = 13
_MOST_POINTS = 150  # more would only slow the drawing


class Loss(NamedTuple):
    step: int
    value: float


def draw_losses(losses: Sequence[Loss], caption: str, width_pixels: int) -> Any:
    """Returns a QPixmap."""
    width_pixels = max(width_pixels, _LEAST_WIDTH_PIXELS)
    picture = qt.QPixmap(width_pixels, _HEIGHT_PIXELS)
    picture.fill(qt.QColor("white"))
    painter = qt.QPainter(picture)
    painter.setPen(qt.QColor("black"))
    painter.drawText(_CAPTION_LEFT_PIXELS, _CAPTION_BASELINE_PIXELS, caption)
    painter.setPen(qt.QColor("firebrick"))
    for start, end in pairwise(_curve(losses, width_pixels)):
        painter.drawLine(*start, *end)
    painter.end()
    return picture


def _curve(losses: Sequence[Loss], width_pixels: int) -> list[tuple[int, int]]:
    """Pixel positions, whose y runs downwards."""
    last_step = losses[-1].step
    highest = max(loss.value for loss in losses) or 1
    stride = len(losses) // _MOST_POINTS + 1
    positions = []
    for loss in losses[::stride]:
        x = loss.step / last_step * width_pixels
        height = loss.value / highest * (_HEIGHT_PIXELS - _CAPTION_HEIGHT_PIXELS)
        positions.append((round(x), round(_HEIGHT_PIXELS - height)))
    return positions
