"""The module's state, kept in its parameter node so that it is saved with the scene."""

import copy
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from VirtualChimaeraLib.models.interface import GENERATOR_NAMES

_PENDING = "pending"


class Setting[Value]:
    """One parameter, stored as JSON, which no locale changes."""

    def __init__(self, default: Value) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, settings: "Settings", owner: type) -> Value:
        with suppress(ValueError):  # unset, or from a scene that was edited
            if isinstance(value := json.loads(settings.node().GetParameter(self._name)), type(self._default)):
                return value
        return copy.copy(self._default)

    def __set__(self, settings: "Settings", value: Value) -> None:
        if value != self.__get__(settings, Settings):
            settings.node().SetParameter(self._name, json.dumps(value))
            settings.changed()


class Settings:
    workspace = Setting("")  # the folder that results go to; empty for the default

    pending_paths = Setting[list[str]]([])
    scheme = Setting("")
    handedness = Setting("")  # for the next registration; empty to leave it to each source's vote or earlier word
    file_labels = Setting[list[tuple[list[str], int | None, str]]]([])
    assignments = Setting[dict[str, str]]({})
    study = Setting("")
    atlas = Setting("")  # a file, for new studies; empty for the model's
    images = Setting[dict[str, str]]({})  # subject -> the file, or the name of the node, of its scan

    model = Setting("")  # a folder or a bundled name; empty for the default
    generator = Setting(GENERATOR_NAMES[0])
    device = Setting("auto")
    steps = Setting(0)  # 0 for the default
    include_review = Setting(False)
    covariates = Setting("")  # empty for the default choice

    size = Setting(20)
    seed = Setting(0)
    sampling = Setting("population")
    where = Setting[dict[str, str]]({})
    specification = Setting("")
    fixed_subject = Setting("")
    fixed_part = Setting("")
    cohort = Setting("")
    report = Setting("")
    heart = Setting(0)
    side_by_side = Setting(1)
    walls = Setting(True)
    blood = Setting(False)
    over_subject = Setting("")
    over_point = Setting[list[float]]([])  # LPS

    modes = Setting[dict[str, float]]({})
    export_format = Setting("vtp")
    tissue = Setting("default")
    extent = Setting("whole")
    edge_mm = Setting(0.0)  # 0 for the atlas's own tetrahedra
    quadratic = Setting(False)
    endocardial_helix_deg = Setting(60)
    epicardial_helix_deg = Setting(-60)
    spacing_mm = Setting(1.0)
    grid = Setting("")  # an image's file
    centre = Setting(False)
    crop = Setting(False)

    def __init__(self, node: Callable[[], Any], changed: Callable[[], None]) -> None:
        self.node, self.changed = node, changed

    @property
    def pending_nodes(self) -> list[Any]:
        """Kept as node references, which follow renaming, deleting and importing."""
        node = self.node()
        nodes = (node.GetNthNodeReference(_PENDING, i) for i in range(node.GetNumberOfNodeReferences(_PENDING)))
        return [pending for pending in nodes if pending is not None]

    @pending_nodes.setter
    def pending_nodes(self, nodes: list[Any]) -> None:
        self.node().RemoveNodeReferenceIDs(_PENDING)
        for pending in nodes:
            self.node().AddNodeReferenceID(_PENDING, pending.GetID())
        self.changed()

    def update(self, **values: Any) -> None:
        """Change several at once, so that nobody sees half of the change."""
        quiet = Settings(self.node, lambda: None)
        for name, value in values.items():
            setattr(quiet, name, value)
        self.changed()
