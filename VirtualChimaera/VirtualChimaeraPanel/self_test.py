"""The check behind "Reload and Test": the whole way from the bundled model to a fit, in the running Slicer."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer
from slicer.i18n import tr as _

from .logic import VirtualChimaeraLogic

_HEARTS = 3
_VOLUME_TOLERANCE = 0.05  # as a share of the true volume


def run_self_test(case: Any) -> None:
    slicer.mrmlScene.Clear()
    logic = VirtualChimaeraLogic()
    with TemporaryDirectory() as folder:
        try:
            logic.settings.workspace = folder
            _check(case, logic, Path(folder))
        finally:
            logic.close()
            slicer.mrmlScene.Clear()
    case.delayDisplay(_("Test passed"))


def _check(case: Any, logic: VirtualChimaeraLogic, folder: Path) -> None:
    case.delayDisplay(_("Generating three hearts"))
    cohort = logic.generate(_HEARTS, seed=1)
    heart_id = cohort.ids[-1]
    models = logic.show(cohort, heart_id)
    case.assertEqual(len(models), len(cohort.atlas.anatomy.parts))

    case.delayDisplay(_("Registering one of them from the scene"))
    study = logic.register([logic.to_segmentation()])
    (subject,) = study.subjects
    case.assertEqual(subject.status, "ok")
    true_ml = cohort.measurements[heart_id]["lv_volume_ml"]
    case.assertAlmostEqual(subject.figures["lv_volume_ml"], true_ml, delta=_VOLUME_TOLERANCE * true_ml)

    case.delayDisplay(_("Exporting"))
    exported = logic.export(folder / "export", format="vtp")
    files = list(exported.glob("hearts/*.vtp"))
    case.assertEqual(len(files), _HEARTS)
