"""What a notebook shows of a result: a line of text, a picture and the first rows of a table."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape

from PIL import Image

MOST_ROWS = 5
_MOST_COLUMNS = 12


def summary_html(title: str, picture: Image.Image | None, rows: Sequence[Mapping[str, object]]) -> str:
    pieces = [f"<p><b>{escape(title.strip('<>'))}</b></p>"]
    if picture:
        pieces.append(_image(picture))
    if rows:
        pieces.append(_table(rows[:MOST_ROWS]))
    return f"<div>{''.join(pieces)}</div>"


def data_url(picture: Image.Image) -> str:
    """The picture as the source of an image, so that a page needs no other file."""
    png = io.BytesIO()
    picture.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def _image(picture: Image.Image) -> str:
    return f'<img alt="Shapes, whole and cut open" style="max-width: 100%" src="{data_url(picture)}">'


def _table(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(rows[0])[:_MOST_COLUMNS]
    lines = ["".join(f"<th>{escape(column)}</th>" for column in columns)]
    for row in rows:
        lines.append("".join(f"<td>{_text(row.get(column))}</td>" for column in columns))
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else escape(str(value))
