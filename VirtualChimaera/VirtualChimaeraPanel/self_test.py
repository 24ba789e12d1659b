"""The check behind "Reload and Test": the whole way from the bundled model to a fit, in the running Slicer."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer
from slicer.i18n import tr as _

from .logic import VirtualChimaeraLogic


def run_self_test(case: Any) -> None:
    slicer.mrmlScene.Clear()
    logic = VirtualChimaeraLogic()
    with TemporaryDirectory() as folder:
        try:
            logic.settings.workspace = folder
            case.delayDisplay(_("Generating three hearts"))
            cohort = logic.generate(3, seed=1)
            case.assertEqual(len(logic.show(cohort, 2)), len(cohort.atlas.anatomy.parts))

            case.delayDisplay(_("Registering one of them from the scene"))
            (subject,) = logic.register([logic.to_segmentation()]).subjects
            case.assertEqual(subject.status, "ok")
            expected = cohort.measurements[cohort.ids[2]]["lv_volume_ml"]
            case.assertAlmostEqual(subject.figures["lv_volume_ml"], expected, delta=0.05 * expected)

            case.delayDisplay(_("Exporting"))
            exported = logic.export(Path(folder, "export"), format="vtp")
            case.assertEqual(len(list(exported.glob("hearts/*.vtp"))), 3)
        finally:
            logic.close()
            slicer.mrmlScene.Clear()
    case.delayDisplay(_("Test passed"))
