"""Making the current cohort, evaluating it and exporting it."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from VirtualChimaeraLib import Cohort, InputError, Model, Study
from VirtualChimaeraLib.frontend import Update, choices, needs_torch, read_heart

from .dependencies import can_remesh
from .results import Out, Results, fingerprint_of
from .runner import JobRunner, UpdateListener
from .scene import plots
from .settings import Settings
from .viewer import Viewer

REPORT_FILE = "report.html"


class CohortKeeper:
    """Paths among the options are made absolute here, because the worker runs in another folder."""

    def __init__(self, settings: Settings, results: Results, runner: JobRunner, viewer: Viewer) -> None:
        self._settings = settings
        self._results = results
        self._runner = runner
        self._viewer = viewer

    def generate(self, n: int | None, *, out: Out, wait: bool, **options: Any) -> Any:
        model = self._results.require_model()
        if file := options.get("specification"):
            options["specification"] = Path(file).absolute()
        if fixed := options.get("fixed"):
            study = fixed.get("study") or self._results.require_study()
            options["fixed"] = {**fixed, "study": Path(study).absolute()}
        show_first = partial(self._show_if_first, model)
        return self._make("generate", {"n": n, **options}, name="cohort", out=out, wait=wait, on_update=show_first)

    def complete(self, subject_id: str, *, out: Out, wait: bool, **options: Any) -> Any:
        arguments = {"study": self._results.require_study(), "subjects": [subject_id], **options}
        return self._make("complete", arguments, name="completed", out=out, wait=wait)

    def along_modes(self, modes: Mapping[str, float], *, out: Out, wait: bool) -> Any:
        return self._make("explore", {"modes": modes}, name="explored", out=out, wait=wait)

    def chimaera(self, donors: Mapping[str, str], *, out: Out, wait: bool) -> Any:
        arguments = {"study": self._results.require_study(), "donors": donors}
        return self._make("chimaera", arguments, name="chimaera", out=out, wait=wait)

    def evaluate(self, *, training: Study | str | Path | None, out: Out, wait: bool) -> Any:
        cohort = self._results.require_cohort()
        study = self._results.require_study()
        folder = self._results.folder_for("report", out)
        made_by = cohort.info.model
        model = self._results.model
        is_its_model = model is not None and fingerprint_of(model) == made_by.fingerprint
        arguments = {"subject": cohort, "against": study, "model": model if is_its_model else None, "out": folder}
        if training:
            arguments["training"] = Path(training).absolute()

        def finish(measurements: dict[str, Any]) -> Path:
            volume_names = list(cohort.atlas.anatomy.volume_names.values())
            self._settings.plotted = []  # the plot view has room for one chart
            plots.show_distributions(measurements, volume_names)
            self._viewer.frame_again()
            report = folder / REPORT_FILE
            self._settings.report = str(report)
            return report

        job = self._runner.prepare(torch=needs_torch(made_by.generator))
        return self._runner.run(job, "evaluate", arguments, finish, wait=wait)

    def export(self, out: str | Path, *, format: str, wait: bool, **options: Any) -> Any:
        folder = Path(out).absolute()
        if grid := options.get("grid"):
            options["grid"] = Path(grid).absolute()
        arguments = {"cohort": self._results.require_cohort(), "out": folder, "format": format, **options}
        job = self._runner.prepare(remesher=_wants_remesher(format, options.get("edge_mm")))
        return self._runner.run(job, "export", arguments, lambda _answer: folder, wait=wait)

    def _make(
        self,
        command: str,
        arguments: Mapping[str, Any],
        *,
        name: str,
        out: Out,
        wait: bool,
        on_update: UpdateListener | None = None,
    ) -> Any:
        """Have the current model make a cohort, and show it. `name` is for its folder in the workspace."""
        model = self._results.require_model()
        folder = self._results.folder_for(name, out)

        def finish(_answer: None) -> Cohort:
            self._viewer.show(folder)
            return self._results.require_cohort()

        job = self._runner.prepare(torch=model.needs_torch, on_update=on_update)
        return self._runner.run(job, command, {"model": model, "out": folder, **arguments}, finish, wait=wait)

    def _show_if_first(self, model: Model, update: Update) -> None:
        """Show the first heart while the rest are still being made."""
        if not update.file or update.done != 1:
            return
        file = Path(update.file)
        with suppress(InputError):  # a small cohort may have been moved into place by now
            mesh = read_heart(file)
            self._viewer.show_first(file.stem, mesh, model.atlas.anatomy)


def _wants_remesher(format: str, edge_mm: float | None) -> bool:
    """A chosen edge length needs it. Other volume meshes only use it to rescue a very distorted heart."""
    if edge_mm:
        return True
    known = choices().formats.get(format.lower())
    return known is not None and known.is_solid and can_remesh()
