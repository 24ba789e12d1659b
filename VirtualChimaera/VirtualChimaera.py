"""The entry point that Slicer loads."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# An installed extension has the library beside this file; a checkout has it one folder up.
_FOLDER = Path(__file__).resolve().parent
if not (_FOLDER / "VirtualChimaeraLib").is_dir() and str(_FOLDER.parent) not in sys.path:
    sys.path.append(str(_FOLDER.parent))

_LEAST_SLICER = (5, 12)


class VirtualChimaera(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Virtual Chimaera")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        parent.dependencies = ["Segmentations", "Volumes"]
        parent.contributors = ["The VirtualChimaera contributors"]
        parent.helpText = _(
            "Makes cohorts of valid virtual hearts for simulation, from segmentations that each show any part of a "
            "heart. To start, click Generate. This is research software, not a medical device."
        )
        parent.acknowledgementText = _(
            'The method is that of Dou et al., "Virtual Heart Chimaeras". The atlas, the bundled models and the '
            "sample subjects derive from Rodero et al., PLoS Comput Biol 17(4) e1008851, 2021 (CC BY 4.0)."
        )
        slicer.app.connect("startupCompleted()", _join_slicer)


def _join_slicer() -> None:
    from VirtualChimaeraPanel.samples import register_with_sample_data
    from VirtualChimaeraPanel.scene.layout import add_plot_layout

    register_with_sample_data()
    add_plot_layout()


class VirtualChimaeraWidget(ScriptedLoadableModuleWidget):
    logic: Any = None
    _has_folded_probe = False

    def setup(self) -> None:
        super().setup()
        if (slicer.app.majorVersion, slicer.app.minorVersion) < _LEAST_SLICER:
            slicer.util.errorDisplay(_("Virtual Chimaera needs 3D Slicer 5.12 or later. Please update Slicer."))
            return
        # Imported here, so that starting Slicer costs nothing.
        from VirtualChimaeraPanel.logic import VirtualChimaeraLogic
        from VirtualChimaeraPanel.panel import Panel

        form = slicer.util.loadUI(self.resourcePath("UI/VirtualChimaera.ui"))
        self.layout.addWidget(form)
        form.setMRMLScene(slicer.mrmlScene)
        self.logic = VirtualChimaeraLogic()
        self.ui = slicer.util.childWidgetVariables(form)
        self.panel = Panel(self.ui, self.logic)

    def enter(self) -> None:
        from VirtualChimaeraPanel.scene.layout import fold_data_probe

        self._has_folded_probe = fold_data_probe()

    def exit(self) -> None:
        from VirtualChimaeraPanel.scene.layout import unfold_data_probe

        if self._has_folded_probe:
            unfold_data_probe()

    def cleanup(self) -> None:
        if self.logic:
            self.logic.close()


class VirtualChimaeraTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_a_cohort_is_generated_shown_and_registered()

    def test_a_cohort_is_generated_shown_and_registered(self) -> None:
        from VirtualChimaeraPanel.self_test import run_self_test

        run_self_test(self)
