"""Numbers, tables and box plots as HTML."""

from collections.abc import Iterable, Sequence
from html import escape

from .metrics import Compared

_LEAST_WRITTEN_WHOLE = 999  # from here on, three significant digits would take an exponent
_REAL_COLOUR = "#555"
_VIRTUAL_COLOUR = "#2a6fbb"

# The layout of a box plot, in pixels.
_WIDTH = 234
_HEIGHT = 82
_TITLE_Y = 12
_REAL_Y = 30
_VIRTUAL_Y = 52
_AXIS_Y = 76
_AXIS_LEFT = 46
_AXIS_LENGTH = 180
_BOX_HEIGHT = 14
_LABEL_DROP = 4  # from the middle of a box to the baseline of its label


def html_text(value: object) -> str:
    """A number is rounded, a text is escaped, and None becomes a dash."""
    if value is None:
        return "–"
    if not isinstance(value, float):
        return escape(str(value))
    return f"{value:.3g}" if abs(value) < _LEAST_WRITTEN_WHOLE else f"{value:.0f}"


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows."""
    body = ""
    for row in rows:
        cells = "".join(f"<td>{html_text(cell)}</td>" for cell in row)
        body += f"<tr>{cells}</tr>"
    if not body:
        return ""
    headings = "".join(f"<th>{name}</th>" for name in header)
    return f"<table><tr>{headings}</tr>{body}</table>"


def box_plot(name: str, entry: Compared) -> str:
    """The real and the virtual values of a measurement, on one axis."""
    low = min(entry.real.quantiles[0], entry.virtual.quantiles[0])
    high = max(entry.real.quantiles[-1], entry.virtual.quantiles[-1])
    extent = high - low or 1

    def positions(quantiles: list[float]) -> list[float]:
        return [_AXIS_LEFT + _AXIS_LENGTH * (value - low) / extent for value in quantiles]

    marks = [
        f'<text y="{_TITLE_Y}" font-weight="bold">{escape(name)}</text>',
        _box("real", positions(entry.real.quantiles), _REAL_Y, _REAL_COLOUR),
        _box("virtual", positions(entry.virtual.quantiles), _VIRTUAL_Y, _VIRTUAL_COLOUR),
        f'<text x="{_AXIS_LEFT}" y="{_AXIS_Y}">{html_text(low)}</text>',
        f'<text x="{_AXIS_LEFT + _AXIS_LENGTH}" y="{_AXIS_Y}" text-anchor="end">{html_text(high)}</text>',
    ]
    return f'<svg width="{_WIDTH}" height="{_HEIGHT}" role="img" aria-label="{escape(name)}">{"".join(marks)}</svg>'


def _box(label: str, positions: list[float], y: int, colour: str) -> str:
    start, lower_quartile, median, upper_quartile, end = positions
    top = y - _BOX_HEIGHT // 2
    width = upper_quartile - lower_quartile
    caption = f'<text y="{y + _LABEL_DROP}">{label}</text>'
    whiskers = f'<path d="M{start:.1f} {y}H{end:.1f}"/>'
    box = f'<rect x="{lower_quartile:.1f}" y="{top}" width="{width:.1f}" height="{_BOX_HEIGHT}" fill="white"/>'
    median_line = f'<path d="M{median:.1f} {top}v{_BOX_HEIGHT}" stroke-width="3"/>'
    return f'{caption}<g stroke="{colour}">{whiskers}{box}{median_line}</g>'
