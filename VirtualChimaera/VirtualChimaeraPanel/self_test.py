"""The check behind "Reload and Test": the tutorial's steps, in the running Slicer."""

from tempfile import TemporaryDirectory
from typing import Any

import slicer
from slicer.i18n import tr as _

from .logic import VirtualChimaeraLogic
from .samples import load_samples

_HEARTS = 3
_PLOTTED_SERIES = 3  # the cohort, the subjects and the heart on view
_VOLUME_TOLERANCE = 0.05  # as a share of the true volume
_PARTIAL_SAMPLE = "synthetic-5-ventricles"


def run_self_test(case: Any) -> None:
    slicer.mrmlScene.Clear()
    logic = VirtualChimaeraLogic()
    with TemporaryDirectory() as folder:
        try:
            logic.settings.workspace = folder
            for step in (_generate_and_look, _register, _train_and_evaluate, _explore_and_export):
                step(case, logic)
        finally:
            logic.hide_plot()
            logic.close()
            slicer.mrmlScene.Clear()
    case.delayDisplay(_("Test passed"))


def _generate_and_look(case: Any, logic: VirtualChimaeraLogic) -> None:
    case.delayDisplay(_("Generating three hearts"))
    cohort = logic.generate(_HEARTS, seed=1)
    parts = cohort.atlas.anatomy.parts
    case.assertEqual(len(logic.show(cohort, count=_HEARTS)), _HEARTS * len(parts))
    case.assertEqual(len(logic.show(heart=cohort.ids[-1], count=1)), len(parts))
    case.assertTrue(all(model.GetDisplayNode().GetClipping() for model in logic.cut_open()))
    case.assertFalse(any(model.GetDisplayNode().GetClipping() for model in logic.cut_open(wanted=False)))
    logic.show_cardiac_planes()
    logic.show_cardiac_planes(wanted=False)


def _register(case: Any, logic: VirtualChimaeraLogic) -> None:
    case.delayDisplay(_("Registering a generated heart and the samples"))
    cohort = logic.generate(1, seed=2)
    (heart_id,) = cohort.ids
    study = logic.register([logic.to_segmentation(), *load_samples()])
    case.assertEqual({subject.status for subject in study.subjects}, {"ok"})
    true_ml = cohort.measurements[heart_id]["lv_volume_ml"]
    case.assertAlmostEqual(study[heart_id].figures["lv_volume_ml"], true_ml, delta=_VOLUME_TOLERANCE * true_ml)
    case.assertIn(logic.shown_subject, study.ids)

    case.delayDisplay(_("Completing a subject"))
    completed = logic.complete(_PARTIAL_SAMPLE)
    case.assertGreater(completed[0].point_arrays["uncertainty_mm"].max(), 0)


def _train_and_evaluate(case: Any, logic: VirtualChimaeraLogic) -> None:
    case.delayDisplay(_("Training, and comparing new hearts with the subjects"))
    case.assertFalse(logic.train().is_bundled)
    logic.generate(_HEARTS, seed=1)
    case.assertEqual(logic.plot().GetNumberOfPlotSeriesNodes(), _PLOTTED_SERIES)
    case.assertTrue(logic.evaluate().is_file())


def _explore_and_export(case: Any, logic: VirtualChimaeraLogic) -> None:
    case.delayDisplay(_("Exploring and exporting"))
    average = logic.start_exploring()[0].GetPolyData().GetBounds()
    moved = logic.explore({logic.modes[0]: 1.5})[0].GetPolyData().GetBounds()
    case.assertNotEqual(moved, average)
    logic.keep_explored()
    exported = logic.export(logic.workspace / "export", format="vtp")
    case.assertEqual(len(list(exported.glob("hearts/*.vtp"))), 1)
