"""Dataclasses as JSON."""

from dataclasses import dataclass
from typing import Literal

import pytest

from VirtualChimaeraLib.runtime.records import MalformedError, from_json, optional, to_json


@dataclass
class Valve:
    kind: Literal["mitral", "aortic"]
    size_mm: tuple[float, float | None]


@dataclass
class Case:
    count: int
    valves: dict[str, list[Valve]]
    note: str | None = optional()


STORED = {"count": 2, "valves": {"a": [{"kind": "mitral", "size_mm": [30, None]}]}}


def test_a_record_comes_back_as_it_was_written():
    case = from_json(Case, STORED | {"later": 1})
    assert case == Case(2, {"a": [Valve("mitral", (30, None))]})
    assert to_json(case) == STORED


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ([], "it must be an object"),
        ({"valves": {}}, "'count' is missing"),
        (STORED | {"count": True}, "'count' must be a whole number"),
        (STORED | {"cuont": 1}, "'cuont' is not one of the keys"),
        (STORED | {"valves": {"a": [{"kind": "x", "size_mm": [1, 2]}]}}, "'valves.a.kind' must be one of"),
        (STORED | {"valves": {"a": [{"kind": "aortic", "size_mm": [1]}]}}, "'valves.a.size_mm' must have 2"),
    ],
)
def test_what_has_another_form_is_refused_with_its_place(stored, message):
    with pytest.raises(MalformedError, match=message):
        from_json(Case, stored, strict=True)
