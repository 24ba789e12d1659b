"""Making and changing the current study, and choosing the atlas that it is fitted with."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from VirtualChimaeraLib import Study, load_atlas, load_model, load_study
from VirtualChimaeraLib.frontend import ATLAS_FILE, Atlas, Labels, LabelScheme

from .results import Out, Results
from .runner import JobRunner
from .scene import subjects
from .settings import Settings
from .subject_queue import Inputs, SubjectQueue
from .viewer import Viewer


class StudyKeeper:
    def __init__(
        self, settings: Settings, results: Results, runner: JobRunner, viewer: Viewer, queue: SubjectQueue
    ) -> None:
        self._settings = settings
        self._results = results
        self._runner = runner
        self._viewer = viewer
        self._queue = queue

    @property
    def atlas(self) -> Atlas:
        study = self._results.study
        if study is not None:
            return study.atlas
        return load_atlas(self._atlas_file_for_new_study())

    def use_atlas(self, file: str | Path | None) -> None:
        load_atlas(file)  # refuses a file that is no atlas
        path = str(Path(file).absolute()) if file else ""
        self._settings.update(atlas=path, assignments={})
        self.open(None)

    def build_atlas(self, given: Any, *, labels: str | None, out: Out, wait: bool, **options: Any) -> Any:
        if given is None:
            inputs = self._queue.inputs
            labels = labels or self._settings.scheme
        else:
            inputs = Inputs.of(given)
        part_names = LabelScheme.pairs_in(labels or "")
        if not part_names:
            part_names = {str(label): str(label) for label in subjects.labels_of_all(inputs.nodes)}
        file = Path(out).absolute() if out else self._results.folder_for("atlas") / ATLAS_FILE

        if options.get("anatomy"):
            options["anatomy"] = Path(options["anatomy"]).absolute()  # the worker runs in another folder

        job = self._runner.prepare(remesher=True)
        files = inputs.as_files(job.folder, None, self.atlas)
        arguments = {"inputs": files, "labels": part_names, "out": file, **options}

        def finish(_answer: None) -> Path:
            self.use_atlas(file)
            return file

        return self._runner.run(job, "atlas", arguments, finish, wait=wait)

    def register(self, given: Any, *, labels: Labels, out: Out, wait: bool, **options: Any) -> Any:
        if options.pop("dry_run", False):
            return self._dry_run(given, labels, wait=wait, **options)
        takes_queue = given is None
        if takes_queue:
            inputs = self._queue.inputs
            labels = labels or self._queue.stated_labels
            options.setdefault("handedness", self._settings.handedness or None)
        else:
            inputs = Inputs.of(given)

        job = self._runner.prepare()
        folder = self._folder_to_register_in(out)
        is_new_study = not (folder / Study.MARKER).exists()
        arguments = {
            "inputs": inputs.as_files(job.folder, labels, self.atlas),
            "labels": LabelScheme.pairs_in(labels),  # in which a table's path is absolute
            "out": folder,
            **options,
            "atlas": self._atlas_file_for_new_study() if is_new_study else None,
        }
        scans_of_nodes = subjects.scan_names(inputs.nodes)

        def finish(scans_in_manifests: dict[str, str]) -> Study:
            self._settings.images |= scans_of_nodes | scans_in_manifests
            study = load_study(folder)
            self._forget_absent(study)
            if takes_queue:
                self._queue.clear()
            self._results.adopt_study(study)
            fitted = [subject.id for subject in study.subjects if study.holds_fit(subject)]
            if fitted:
                self._viewer.show_fit(fitted[0])  # the worst
            return study

        self._runner.run(job, "register", arguments, finish, wait=False)
        self._settings.study = str(folder)  # already now, so that a cancelled run resumes
        return job.wait() if wait else job

    def _dry_run(self, given: Any, labels: Labels, *, wait: bool, **options: Any) -> Any:
        queue = self._queue
        if given is None and not labels:
            return queue.check(self.atlas, wait=wait, result=lambda inventory: inventory, **options)
        inputs = queue.inputs if given is None else Inputs.of(given)
        return queue.dry_run(inputs, labels, self.atlas, lambda inventory: inventory, wait=wait, **options)

    def open(self, study: Study | str | Path | None) -> None:
        path = "" if study is None else self._results.adopt_study(load_study(study))
        self._settings.update(study=path, images={}, over_subject="")

    def exclude(self, subject_ids: Iterable[str]) -> None:
        study = self._results.require_study()
        self._runner.install()  # a study is locked while it changes, by a package that Slicer lacks
        study.exclude(subject_ids)
        self._settings.changed()

    def edit(self, *, wait: bool, **changes: Any) -> Any:
        study = self._results.require_study()
        if table := changes.get("table"):
            changes["table"] = Path(table).absolute()  # the worker runs in another folder
        # A subject's place in the order of arrival is what stays when it is renamed.
        scans = self._settings.images
        scans_by_arrival = {subject.arrival: scans.get(subject.id) for subject in study.subjects}

        def finish(_answer: None) -> Study:
            edited = load_study(study.path)
            scans_by_new_id = {}
            for subject in edited.subjects:
                if scan := scans_by_arrival.get(subject.arrival):
                    scans_by_new_id[subject.id] = scan
            self._settings.images = scans_by_new_id
            self._forget_absent(edited)
            return edited

        job = self._runner.prepare()
        return self._runner.run(job, "edit", {"study": study, **changes}, finish, wait=wait)

    def _atlas_file_for_new_study(self) -> Path:
        if self._settings.atlas:
            return Path(self._settings.atlas)
        model = self._results.model or load_model()
        return model.path / ATLAS_FILE

    def _folder_to_register_in(self, out: Out) -> Path:
        study = self._results.study
        if study is not None and not out:
            return study.path
        return self._results.folder_for("study", out)

    def _forget_absent(self, study: Study) -> None:
        """A saved scene must not keep the ids that the study has lost."""
        settings = self._settings
        ids = {subject.id for subject in study.subjects}
        self._viewer.clear_if_absent(ids)
        settings.update(
            images={subject_id: scan for subject_id, scan in settings.images.items() if subject_id in ids},
            over_subject=settings.over_subject if settings.over_subject in ids else "",
            fixed_subject=settings.fixed_subject if settings.fixed_subject in ids else "",
        )
