"""The panel: its sections, in the order of the work."""

from typing import Any

from .logic import VirtualChimaeraLogic
from .sections.browsing import BrowsingSection
from .sections.cohort import CohortSection
from .sections.drawing import DrawingSection
from .sections.explore import ExploreSection
from .sections.export import ExportSection
from .sections.inputs import InputsSection
from .sections.model import ModelSection
from .sections.specification import SpecificationSection
from .sections.status import StatusSection
from .sections.study import StudySection

_SECTIONS = (
    StatusSection,
    InputsSection,
    StudySection,
    ModelSection,
    CohortSection,
    SpecificationSection,
    BrowsingSection,
    DrawingSection,
    ExploreSection,
    ExportSection,
)


class Panel:
    def __init__(self, ui: Any, logic: VirtualChimaeraLogic) -> None:
        self.sections = [kind(ui, logic) for kind in _SECTIONS]
        for section in self.sections:
            logic.listeners.append(section.refresh)
            section.refresh()
