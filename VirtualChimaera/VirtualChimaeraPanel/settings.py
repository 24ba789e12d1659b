"""The module's state, kept in its parameter node so that it is saved with the scene."""

import copy
import json
from collections.abc import Callable
from typing import Any

from VirtualChimaeraLib.frontend import choices

_PENDING = "pending"  # the role of the parameter node's references to queued nodes


class Setting[Value]:
    """One parameter, stored as JSON, which no locale changes."""

    def __init__(self, default: Value) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, settings: "Settings", owner: type) -> Value:
        stored = settings.node().GetParameter(self._name)
        try:
            value = json.loads(stored)
        except ValueError:  # it is unset, or from a scene that was edited
            value = None
        if isinstance(value, type(self._default)):
            return value
        return copy.copy(self._default)

    def __set__(self, settings: "Settings", value: Value) -> None:
        if value != self.__get__(settings, Settings):
            settings.node().SetParameter(self._name, json.dumps(value))
            settings.changed()


class Settings:
    """Each setting reads and writes like an attribute, and every change is announced by a call of `changed`."""

    workspace = Setting("")  # the folder that results go to; empty for the default

    # Subjects
    pending_paths = Setting[list[str]]([])
    scheme = Setting("")
    handedness = Setting("")  # for the next registration; empty to leave it to each source's vote or earlier word
    file_labels = Setting[list[tuple[list[str], int | None, str]]]([])  # each label's names, value and size
    assignments = Setting[dict[str, str]]({})  # label -> the region that the user chose for it
    study = Setting("")
    atlas = Setting("")  # a file, for new studies; empty for the model's
    images = Setting[dict[str, str]]({})  # subject -> the file, or the name of the node, of its scan

    # Model
    model = Setting("")  # a folder or a bundled name; empty for the default
    own_models = Setting[list[str]]([])  # the folders of those that were trained or loaded
    generator = Setting(choices().generators[0])
    device = Setting("auto")
    steps = Setting(0)  # 0 for the default
    include_review = Setting(False)
    covariates = Setting("")  # empty for the default choice

    # Cohort
    size = Setting(20)
    seed = Setting(0)
    spent_seed = Setting(-1)  # the one that Generate last used
    holds_seed = Setting(False)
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
    cut_open = Setting(False)
    cardiac_planes = Setting(False)
    plotted = Setting[list[str]]([])  # the two measurements of the scatter plot, while that is on view
    over_subject = Setting("")
    over_volume = Setting("")  # the id of the node whose centre is `over_point`
    fit_subject = Setting("")  # the last subject whose fit was shown
    over_point = Setting[list[float]]([])  # LPS

    # Exploring and export
    modes = Setting[dict[str, float]]({})  # mode -> standard deviations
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
        self.node = node  # a function, because closing the scene may replace the node
        self.changed = changed

    @property
    def pending_nodes(self) -> list[Any]:
        """Kept as node references, which follow renaming, deleting and importing."""
        node = self.node()
        count = node.GetNumberOfNodeReferences(_PENDING)
        nodes = [node.GetNthNodeReference(_PENDING, index) for index in range(count)]
        return [pending for pending in nodes if pending is not None]

    @pending_nodes.setter
    def pending_nodes(self, nodes: list[Any]) -> None:
        self.node().RemoveNodeReferenceIDs(_PENDING)
        for pending in nodes:
            self.node().AddNodeReferenceID(_PENDING, pending.GetID())
        self.changed()

    def update(self, **values: Any) -> None:
        """Change several at once, so that nobody sees half of the change."""
        quiet = Settings(self.node, changed=lambda: None)
        for name, value in values.items():
            setattr(quiet, name, value)
        self.changed()
