"""Everything that the panel does, as calls for Slicer's Python console.

This is only the front: it makes the collaborators, passes them to one another, and documents the calls.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from VirtualChimaeraLib import Cohort, InputError, Model, Study
from VirtualChimaeraLib.frontend import Atlas, Labels

from .cohorts import CohortKeeper
from .explorer import Explorer
from .job import Job
from .later import call_later
from .models import ModelKeeper
from .results import Out, Results
from .runner import JobRunner, UpdateListener
from .scatter import Scatter
from .scene import views
from .settings import Settings
from .studies import StudyKeeper
from .subject_queue import SubjectQueue
from .viewer import Viewer


class VirtualChimaeraLogic(ScriptedLoadableModuleLogic):
    """The module's logic.

    A call that starts a worker waits for it, with the window alive, and returns its result. With `wait=False` it
    returns the running `Job` at once. A result that is given no `out` goes to a new folder in `workspace`.

    Examples:
        >>> logic = slicer.util.getModuleLogic("VirtualChimaera")
        >>> cohort = logic.generate(4)
    """

    def __init__(self) -> None:
        super().__init__()
        self.moduleName = "VirtualChimaera"
        self.listeners: list[Callable[[], None]] = []  # called when anything that a panel shows may have changed

        self.settings = Settings(self.getParameterNode, self._notify)
        self._results = Results(self.settings)
        self._runner = JobRunner(self._results, self._notify)
        self.queue = SubjectQueue(self.settings, self._runner)
        self._viewer = Viewer(self.settings, self._results)
        self._studies = StudyKeeper(self.settings, self._results, self._runner, self._viewer, self.queue)
        self._models = ModelKeeper(self.settings, self._results, self._runner)
        self._cohorts = CohortKeeper(self.settings, self._results, self._runner, self._viewer)
        self._explorer = Explorer(self.settings, self._results, self._runner, self._viewer)

        self._scatter = Scatter(self.settings, self._results, self._viewer)
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel()),
            scene.AddObserver(scene.EndCloseEvent, lambda *_: self._reopen()),
            scene.AddObserver(scene.EndImportEvent, lambda *_: self._reopen()),
        ]

    def close(self) -> None:
        """Stop any job, and let go of the panel and the scene."""
        self.listeners.clear()
        self.update_listeners.clear()
        self.cancel()
        self._scatter.close()
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)

    def _reopen(self) -> None:
        self._results.forget_all()
        self._viewer.forget()
        self.report("")
        call_later(0, self._restore)  # once Slicer has finished with the scene

    def _restore(self) -> None:
        """A scene keeps the hearts' nodes, but not their cut, their captions or the plot."""
        with suppress(InputError):  # the results' files have changed, and the saved hearts stay as they are
            if self.settings.plotted and self.cohort is not None:
                self._scatter.show(*self.settings.plotted[:2])
            self._viewer.restore()

    def _notify(self) -> None:
        self._scatter.refresh()
        for listener in self.listeners:
            listener()

    # Current results

    @property
    def study(self) -> Study | None:
        """The current study, or None if there is none or its folder is missing."""
        return self._results.study

    @property
    def model(self) -> Model | None:
        """The current model, which at first is the bundled one, or None if its folder is missing."""
        return self._results.model

    @property
    def cohort(self) -> Cohort | None:
        """The current cohort, or None if there is none or its folder is missing."""
        return self._results.cohort

    @property
    def atlas(self) -> Atlas:
        """The atlas that new subjects are fitted with."""
        return self._studies.atlas

    @property
    def workspace(self) -> Path:
        """Where studies, models and cohorts go unless a call says otherwise."""
        return self._results.workspace

    # Jobs

    @property
    def job(self) -> Job | None:
        """The running job, if there is one."""
        return self._runner.job

    @property
    def is_busy(self) -> bool:
        """Whether a job is running, or packages are being installed for one."""
        return self._runner.job is not None or self._runner.is_installing

    @property
    def has_failed(self) -> bool:
        """Whether `outcome` tells of an error."""
        return self._runner.has_failed

    @property
    def shown_heart(self) -> str:
        """The id of the current cohort's first heart on view, or ""."""
        return self._viewer.shown_heart

    @property
    def shown_subject(self) -> str:
        """The id of the subject whose fit is on view, or ""."""
        return self._viewer.shown_subject

    @property
    def can_show_cardiac_planes(self) -> bool:
        """Whether what is on view is a heart with the valves that those planes rest on."""
        return self._viewer.stage.has_planes

    @property
    def plottable(self) -> list[str]:
        """The measurements that `plot` takes."""
        return self._scatter.measurements

    @property
    def outcome(self) -> str:
        """How the last job ended, as the status line says it."""
        return self._runner.outcome

    @property
    def update_listeners(self) -> list[UpdateListener]:
        """The functions that hear of every job's progress."""
        return self._runner.update_listeners

    def cancel(self) -> None:
        """Stop the running job. Subjects that were registered by then stay in the study.

        Examples:
            >>> job = logic.generate(1000, wait=False)
            >>> logic.cancel()
        """
        self._runner.cancel()

    def report(self, outcome: str, *, has_failed: bool = False) -> None:
        """Tell the user, in the panel's status line, how something ended."""
        self._runner.report(outcome, has_failed=has_failed)

    # Subjects

    def add_inputs(self, inputs: Iterable[Any]) -> None:
        """Queue subjects for `register`.

        Args:
            inputs: Files, folders, manifests or nodes of the scene.

        Examples:
            >>> logic.add_inputs(["segmentations/"])
        """
        self.queue.add(inputs)

    def add_samples(self) -> list[Any]:
        """Load the synthetic sample subjects, and queue them.

        Returns:
            Their segmentation nodes.

        Examples:
            >>> samples = logic.add_samples()
        """
        return self.queue.add_samples()

    def clear_inputs(self) -> None:
        """Empty the queue, and forget what was said about its labels and its handedness.

        Examples:
            >>> logic.clear_inputs()
        """
        self.queue.clear()

    def list_labels(self, *, wait: bool = True) -> Any:
        """Read the labels of all that is queued, with their volumes, and show in the panel what each is taken for.

        Args:
            wait: Whether to wait for the result, rather than return the job.

        Returns:
            The labels of all that is queued.

        Examples:
            >>> for label in logic.list_labels():
            ...     print(label, label.size)
        """
        return self.queue.check(self.atlas, wait=wait, result=lambda _inventory: self.queue.labels)

    def register(
        self, inputs: Any = None, *, labels: Labels = None, out: Out = None, wait: bool = True, **options: Any
    ) -> Any:
        """Fit the atlas to subjects, and add them to the current study.

        Args:
            inputs: One or more paths or nodes; by default the queued ones.
            labels: A scheme's name, a list such as "1=la_blood,2=lv_wall", or a mapping.
            out: The folder of a study to make or add to, instead of the current one.
            wait: Whether to wait for the result, rather than return the job.
            **options: Those of `VirtualChimaeraLib.register`, such as `handedness`, `prune` and `dry_run`.

        Returns:
            The study, or for a dry run the inventory.

        Examples:
            >>> study = logic.register("segmentations/", labels="acdc")
        """
        return self._studies.register(inputs, labels=labels, out=out, wait=wait, **options)

    def open_study(self, study: Study | str | Path | None) -> None:
        """Change the current study.

        Args:
            study: A study or its folder. With None, the next `register` starts a new one.

        Examples:
            >>> logic.open_study("study")
        """
        self._studies.open(study)

    def exclude(self, subject_ids: Iterable[str]) -> None:
        """Keep some subjects of the current study, and no others, out of training.

        Args:
            subject_ids: Their ids. An empty list includes everyone again.

        Examples:
            >>> logic.exclude(["synthetic-2-whole"])
        """
        self._studies.exclude(subject_ids)

    def edit(self, *, wait: bool = True, **changes: Any) -> Any:
        """Rename, describe anew or remove subjects of the current study.

        Args:
            wait: Whether to wait for the result, rather than return the job.
            **changes: Those of `Study.edit`: `rename`, `remove`, `table` and `drop_columns`.

        Returns:
            The changed study.

        Examples:
            >>> logic.edit(rename={"synthetic-4-whole": "P-004"})
        """
        return self._studies.edit(wait=wait, **changes)

    # Atlas

    def use_atlas(self, file: str | Path | None) -> None:
        """Start a new study on another atlas.

        Args:
            file: The atlas's file, or None for the current model's atlas.

        Examples:
            >>> logic.use_atlas("kidney.npz")
        """
        self._studies.use_atlas(file)

    def build_atlas(
        self, inputs: Any = None, *, labels: str | None = None, out: Out = None, wait: bool = True, **options: Any
    ) -> Any:
        """Build an atlas, and start a new study on it.

        Args:
            inputs: Label maps or segmentations, as paths or nodes; by default the queued ones.
            labels: The names of the parts, such as "1=head,2=tail". Without them, segments keep their names.
            out: The file to write.
            wait: Whether to wait for the result, rather than return the job.
            **options: Those of `VirtualChimaeraLib.build_atlas`.

        Returns:
            The atlas's file.

        Examples:
            >>> logic.build_atlas("hippocampi/", labels="1=anterior,2=posterior")
        """
        return self._studies.build_atlas(inputs, labels=labels, out=out, wait=wait, **options)

    # Model

    def use_model(self, model: Model | str | Path) -> Model:
        """Change the current model.

        Args:
            model: A model, its folder, or the name of a bundled one.

        Returns:
            The model.

        Examples:
            >>> logic.use_model("independent")
        """
        return self._models.use(model)

    def train(self, *, out: Out = None, wait: bool = True, **options: Any) -> Any:
        """Train a model on the current study, and make it the current model.

        Args:
            out: The model's folder.
            wait: Whether to wait for the result, rather than return the job.
            **options: Those of `VirtualChimaeraLib.train`, such as `generator` and `steps`.

        Returns:
            The model.

        Examples:
            >>> model = logic.train(generator="tapered")
        """
        return self._models.train(out=out, wait=wait, **options)

    # Cohort

    def generate(self, n: int | None = None, *, out: Out = None, wait: bool = True, **options: Any) -> Any:
        """Generate a cohort from the current model, and show it.

        Args:
            n: The number of hearts, unless a `specification` states it.
            out: The cohort's folder.
            wait: Whether to wait for the result, rather than return the job.
            **options: Those of `Model.generate`, such as `seed` and `where`. A `fixed` that names no study takes
                its subject from the current one.

        Returns:
            The cohort.

        Examples:
            >>> cohort = logic.generate(4, seed=1, where={"lv_volume_ml": (120, 160)})
        """
        return self._cohorts.generate(n, out=out, wait=wait, **options)

    def complete(self, subject_id: str, *, out: Out = None, wait: bool = True, **options: Any) -> Any:
        """Show a subject's likeliest whole heart over its input, coloured by uncertainty.

        Args:
            subject_id: A subject of the current study.
            out: The cohort's folder.
            wait: Whether to wait for the result, rather than return the job.
            **options: Those of `Model.complete`, such as `samples` for plausible alternatives.

        Returns:
            A cohort of that heart and its alternatives.

        Examples:
            >>> logic.complete("synthetic-5-ventricles", samples=2)
        """
        return self._cohorts.complete(subject_id, out=out, wait=wait, **options)

    def chimaera(self, donors: Mapping[str, str], *, out: Out = None, wait: bool = True) -> Any:
        """Build a heart from parts of the current study's subjects, and show it.

        Args:
            donors: The id of the subject that gives each part. Other parts are the model's average.
            out: The cohort's folder.
            wait: Whether to wait for the result, rather than return the job.

        Returns:
            A cohort of that one heart.

        Examples:
            >>> logic.chimaera({"lv": "synthetic-5-ventricles", "ra": "synthetic-3-whole"})
        """
        return self._cohorts.chimaera(donors, out=out, wait=wait)

    def evaluate(self, *, training: Study | str | Path | None = None, out: Out = None, wait: bool = True) -> Any:
        """Compare the current cohort with the current study, and plot the chamber volumes.

        Args:
            training: The study that the model learnt from, if that is another. Copies are looked for there.
            out: The report's folder.
            wait: Whether to wait for the result, rather than return the job.

        Returns:
            The path of the report's HTML file.

        Examples:
            >>> report = logic.evaluate()
        """
        return self._cohorts.evaluate(training=training, out=out, wait=wait)

    def export(self, out: str | Path, *, format: str, wait: bool = True, **options: Any) -> Any:
        """Write the current cohort for other programs.

        Args:
            out: The folder to write.
            format: An export format, such as "stl" or "opencarp".
            wait: Whether to wait for the result, rather than return the job.
            **options: Those of `Cohort.export`, such as `tissue` and `edge_mm`.

        Returns:
            That folder.

        Examples:
            >>> logic.export("exported", format="vtp")
        """
        return self._cohorts.export(out, format=format, wait=wait, **options)

    # Viewing

    def show(
        self, cohort: Cohort | str | Path | None = None, heart: int | str = 0, *, count: int | None = None
    ) -> list[Any]:
        """Show one heart of a cohort, or several side by side.

        Args:
            cohort: A cohort or its folder, which becomes the current one; by default the current one.
            heart: The position or the id of the first heart to show.
            count: How many to show, from 1 to 12; by default as many as last time.

        Returns:
            The model nodes, one for each part of each heart.

        Examples:
            >>> models = logic.show(cohort, 2)
            >>> logic.show(count=2)
        """
        return self._viewer.show(cohort, heart, count=count)

    def show_fit(self, subject_id: str) -> list[Any]:
        """Show a subject's fit over its segmentation and, if it is known, its scan.

        Args:
            subject_id: A subject of the current study.

        Returns:
            The fit's model nodes.

        Examples:
            >>> logic.show_fit("synthetic-5-ventricles")
        """
        return self._viewer.show_fit(subject_id)

    def set_visible(self, *, walls: bool = True, blood: bool = False) -> list[Any]:
        """Choose what is drawn of each heart.

        Args:
            walls: Whether to show the walls.
            blood: Whether to show the blood pools. Walls around them become see-through.

        Returns:
            The model nodes.

        Examples:
            >>> logic.set_visible(walls=False, blood=True)
        """
        return self._viewer.redraw(walls=walls, blood=blood)

    def cut_open(self, wanted: bool = True) -> list[Any]:
        """Cut each heart open along its four-chamber plane, in the 3D view.

        Args:
            wanted: False makes the hearts whole again.

        Returns:
            The model nodes.

        Examples:
            >>> logic.cut_open()
        """
        return self._viewer.redraw(is_new_view=True, cut_open=wanted)

    def show_cardiac_planes(self, wanted: bool = True) -> None:
        """Turn the red, green and yellow views to the short-axis, two- and four-chamber planes of each heart shown.

        Args:
            wanted: False turns them back to axial, coronal and sagittal.

        Examples:
            >>> logic.show_cardiac_planes()
        """
        if not wanted:
            views.turn_slices(None)
        self._viewer.redraw(cardiac_planes=wanted)

    def plot(self, across: str | None = None, up: str | None = None) -> Any:
        """Plot two measurements of the cohort beside those of the study's subjects. A click on a point shows it.

        Args:
            across: A measurement; by default the first.
            up: Another; by default the second.

        Returns:
            The chart node.

        Examples:
            >>> chart = logic.plot("lv_volume_ml", "lv_mass_g")
        """
        chart = self._scatter.show(across, up)
        self._viewer.frame_again()
        return chart

    def hide_plot(self) -> None:
        """Go back to the layout that the views had before `plot`.

        Examples:
            >>> logic.hide_plot()
        """
        self._scatter.hide()
        self._viewer.frame_again()

    def place_over(self, target: Any) -> list[Any]:
        """Lay the cohort's hearts over a subject or a scan. They are never resized, and exports are not affected.

        Args:
            target: The id of a subject of the current study, a volume node for its centre, or None to undo it.

        Returns:
            The model nodes.

        Examples:
            >>> logic.place_over("synthetic-1-whole")
        """
        return self._viewer.place_over(target)

    def to_segmentation(self, heart: int | str | None = None, *, reference: Any = None) -> Any:
        """Make a segmentation of a heart of the current cohort, where it is placed.

        Args:
            heart: Its position or its id; by default the one that is shown.
            reference: A volume node whose voxels are used when the segmentation is edited.

        Returns:
            The new segmentation node, with a segment for each region.

        Examples:
            >>> segmentation = logic.to_segmentation()
        """
        return self._viewer.to_segmentation(heart, reference)

    # Exploring

    @property
    def modes(self) -> list[str]:
        """The modes that `explore` can move along; none until `start_exploring` has run for the current model."""
        return self._explorer.modes

    def start_exploring(self, *, wait: bool = True) -> Any:
        """Prepare the current model's modes, and show its preview heart. `explore` does this when it has to.

        Args:
            wait: Whether to wait for the result, rather than return the job.

        Returns:
            The preview's model nodes.

        Examples:
            >>> logic.start_exploring()
            >>> print(logic.modes)
        """
        return self._explorer.start(wait=wait)

    def explore(self, modes: Mapping[str, float]) -> list[Any]:
        """Move a preview heart along the model's modes. It is not checked for validity; see `keep_explored`.

        Args:
            modes: How many standard deviations to move from the average along each mode.

        Returns:
            The preview's model nodes.

        Examples:
            >>> logic.explore({"la 1": -1.5})
        """
        return self._explorer.move(modes)

    def keep_explored(self, *, out: Out = None, wait: bool = True) -> Any:
        """Make the explored heart a valid one, and show it.

        Args:
            out: The cohort's folder.
            wait: Whether to wait for the result, rather than return the job.

        Returns:
            A cohort of that one heart.

        Examples:
            >>> cohort = logic.keep_explored()
        """
        return self._cohorts.along_modes(self.settings.modes, out=out, wait=wait)
