"""Everything that the panel does, as calls for Slicer's Python console.

Calls that start a worker wait for it, with the window alive, and return its result. With `wait=False` they return
the running `Job` at once.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from VirtualChimaeraLib.export.options import FORMATS
from VirtualChimaeraLib.geometry.polydata import read_mesh
from VirtualChimaeraLib.models.interface import AUTO, needs_torch
from VirtualChimaeraLib.runtime.archive import read_archive
from VirtualChimaeraLib.runtime.arrays import Array
from VirtualChimaeraLib.runtime.errors import InputError
from VirtualChimaeraLib.runtime.progress import Update
from VirtualChimaeraLib.store.cohort import Cohort
from VirtualChimaeraLib.store.model import Model, load_model
from VirtualChimaeraLib.store.study import Study

from .collecting import Collecting
from .dependencies import can_remesh
from .scene import hearts, plots, views
from .work import Out, required


class VirtualChimaeraLogic(Collecting):
    _preview: tuple[str, dict[str, Array]] | None = None  # with its model's fingerprint

    def _model(self) -> Model:
        return required(self.model, _("The model's folder is missing. Choose another model."))

    # Model

    def use_model(self, model: Model | str | Path) -> Model:
        """Choose a bundled model by name, or a model's folder."""
        opened = load_model(model)
        self.settings.update(model=opened.path.name if opened.is_bundled else self._adopt(opened), modes={}, atlas="")
        return opened

    def train(self, *, out: Out = None, wait: bool = True, **options: Any) -> Any:
        """Train on the current study and use the result. `options` are those of `VirtualChimaeraLib.train`."""
        arguments = {"studies": self._study(), "out": self._fresh("model", out), **options}
        job = self._prepare(torch=needs_torch(options.get("generator", AUTO)))
        return self._run(job, "train", arguments, lambda _: self.use_model(arguments["out"]), wait)

    # Cohort

    def generate(self, n: int | None = None, *, out: Out = None, wait: bool = True, **options: Any) -> Any:
        """Generate a cohort from the current model and show it. `options` are those of `Model.generate`."""
        model = self._model()
        if file := options.get("specification"):
            options["specification"] = Path(file).absolute()  # the worker runs in another folder
        if fixed := options.get("fixed"):
            options["fixed"] = {**fixed, "study": Path(fixed.get("study") or self._study()).absolute()}

        def show_first(update: Update) -> None:
            if update.file and update.done == 1:
                with suppress(InputError):  # a small cohort may have been moved into place by now
                    mesh = read_mesh(Path(update.file))
                    self._draw("heart 0", Path(update.file).stem, mesh, model.atlas.anatomy, hearts.IN_PLACE)
                    hearts.keep_only({"heart 0"})
                    views.look_at(mesh.points)

        return self._make_cohort("generate", "cohort", {"n": n, **options}, out, wait, show_first)

    def _make_cohort(
        self, command: str, name: str, arguments: dict[str, Any], out: Out, wait: bool, on_update: Any = None
    ) -> Any:
        model, folder = self._model(), self._fresh(name, out)

        def finish(_: None) -> Cohort:
            self.show(folder)
            return self._cohort()

        job = self._prepare(torch=model.needs_torch, on_update=on_update)
        return self._run(job, command, {"model": model, "out": folder, **arguments}, finish, wait)

    def complete(self, subject_id: str, *, out: Out = None, wait: bool = True, **options: Any) -> Any:
        """Show a subject's likeliest whole heart over its input, coloured by uncertainty, as a cohort.

        `options` are those of `Model.complete`, such as `samples` for plausible alternatives.
        """
        arguments = {"study": self._study(), "subjects": [subject_id], **options}
        return self._make_cohort("complete", "completed", arguments, out, wait)

    def evaluate(self, *, training: Study | str | Path | None = None, out: Out = None, wait: bool = True) -> Any:
        """Compare the current cohort with the current study, plot the main figures, and return the report's path.

        `training` is the study that the model learnt from, if that is another: copies are looked for there.
        """
        cohort, folder, model = self._cohort(), self._fresh("report", out), self.model
        source = (
            model if model and model.description["fingerprint"] == cohort.provenance["model"]["fingerprint"] else None
        )

        def finish(measurements: dict[str, Any]) -> Path:
            plots.show_distributions(measurements, list(cohort.atlas.anatomy.volume_names.values()))
            self.settings.report = str(folder / "report.html")
            return folder / "report.html"

        arguments = {"subject": cohort, "against": self._study(), "model": source, "out": folder}
        arguments |= {"training": Path(training).absolute()} if training else {}
        job = self._prepare(torch=needs_torch(cohort.provenance["model"]["generator"]))
        return self._run(job, "evaluate", arguments, finish, wait)

    def export(self, out: str | Path, *, format: str, wait: bool = True, **options: Any) -> Any:
        """Write the current cohort for other programs. `options` are those of `Cohort.export`."""
        folder = Path(out).absolute()
        if grid := options.get("grid"):
            options["grid"] = Path(grid).absolute()  # the worker runs in another folder
        arguments = {"cohort": self._cohort(), "out": folder, "format": format, **options}
        is_solid = format.lower() in FORMATS and FORMATS[format.lower()].is_solid
        job = self._prepare(remesher=bool(options.get("edge_mm")) or (is_solid and can_remesh()))
        return self._run(job, "export", arguments, lambda _: folder, wait)

    # Explore

    @property
    def modes(self) -> list[str]:
        """The modes that `explore` can move along; none until `start_exploring` has run for the current model."""
        ready = self._preview and self.model and self._preview[0] == self.model.description["fingerprint"]
        return [name for name in self._preview[1] if name != "average"] if self._preview and ready else []

    def start_exploring(self, *, wait: bool = True) -> Any:
        """Prepare the current model's modes, and show its average heart."""
        model = self._model()
        job = self._prepare(torch=model.needs_torch)
        file = job.folder / "preview.npz"

        def finish(_: None) -> list[Any]:
            self._preview = (
                model.description["fingerprint"],
                {name: array.astype("float32") for name, array in read_archive(file, "preview")[1].items()},
            )
            models = self.explore(self.settings.modes)
            views.look_at(self._preview[1]["average"])
            return models

        return self._run(job, "preview", {"model": model, "file": file}, finish, wait)

    def explore(self, modes: Mapping[str, float]) -> list[Any]:
        """Move a preview heart by so many standard deviations along modes such as "lv 1". Returns its model nodes.

        The preview is not checked for validity; `keep_explored` makes the real heart.
        """
        if not self.modes:
            self.start_exploring()
        if unknown := set(modes) - set(self.modes):
            raise InputError(_("{name} is not a mode. See logic.modes.").format(name=min(unknown)))
        atlas, moves = self._model().atlas, self._preview[1] if self._preview else {}
        points = moves["average"] + sum(amount * moves[name] for name, amount in modes.items())
        models = self._draw("preview", "preview", atlas.mesh.moved_to(points), atlas.anatomy, hearts.IN_PLACE)
        hearts.keep_only({"preview"})
        self.settings.modes = dict(modes)
        return models

    def keep_explored(self, *, out: Out = None, wait: bool = True) -> Any:
        """Make the explored heart a valid cohort of one."""
        return self._make_cohort("explore", "explored", {"modes": self.settings.modes}, out, wait)

    def chimaera(self, donors: Mapping[str, str], *, out: Out = None, wait: bool = True) -> Any:
        """Build a heart from the current study's subjects: {"lv": "patient 1", "la": "patient 2"}."""
        return self._make_cohort("chimaera", "chimaera", {"study": self._study(), "donors": donors}, out, wait)
