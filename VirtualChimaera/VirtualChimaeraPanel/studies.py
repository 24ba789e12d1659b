"""The part of the logic that chooses an atlas, queues subjects and registers them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import slicer

from VirtualChimaeraLib.anatomy.atlas import ATLAS_FILE, Atlas, load_atlas
from VirtualChimaeraLib.inputs.schemes import Label, Scheme, pairs_in
from VirtualChimaeraLib.store.model import load_model
from VirtualChimaeraLib.store.study import Study, load_study

from .job import Job
from .samples import load_samples
from .scene import hearts, subjects
from .viewing import Viewing
from .work import Out


class Collecting(Viewing):
    @property
    def atlas(self) -> Atlas:
        """The one that new subjects are fitted with."""
        return self.study.atlas if self.study else load_atlas(self._atlas_file())

    def _atlas_file(self) -> Path:
        return Path(self.settings.atlas or (self.model or load_model()).path / ATLAS_FILE)

    def use_atlas(self, file: str | Path | None) -> None:
        """Start a new study on this atlas; with None, on the current model's."""
        load_atlas(file)
        self.settings.update(atlas=str(Path(file).absolute()) if file else "", assignments={})
        self.open_study(None)

    def build_atlas(
        self, inputs: Any = None, *, labels: str | None = None, out: Out = None, wait: bool = True, **options: Any
    ) -> Any:
        """Build an atlas from label maps or segmentations (by default the queued ones), and use it. Returns its file.

        `labels` names the parts, as "1=head,2=tail" does. Without it, segments keep their own names.
        """
        if inputs is None:
            inputs, labels = (
                [*self.settings.pending_paths, *self.settings.pending_nodes],
                labels or self.settings.scheme,
            )
        paths, nodes = _split(inputs)
        names = pairs_in(labels or "") or {str(own): str(own) for node in nodes for own in subjects.labels_of(node)}
        file = Path(out).absolute() if out else self._fresh("atlas", None) / ATLAS_FILE
        job = self._prepare(remesher=True)
        arguments = {"inputs": [*paths, *self._written(job, nodes, None)], "labels": names, "out": file, **options}

        def finish(_: None) -> Path:
            self.use_atlas(file)
            return file

        return self._run(job, "atlas", arguments, finish, wait)

    def add_inputs(self, inputs: Iterable[Any]) -> None:
        """Queue files, folders, manifests or nodes for `register`."""
        paths, nodes = _split(inputs)
        nodes = list(dict.fromkeys([*self.settings.pending_nodes, *nodes]))
        subjects.grouped(nodes)  # refuses what cannot be a subject
        self.settings.update(
            pending_paths=list(dict.fromkeys([*self.settings.pending_paths, *paths])), pending_nodes=nodes
        )

    def add_samples(self) -> list[Any]:
        """Load the synthetic sample subjects as segmentation nodes, and queue them."""
        nodes = load_samples()
        self.add_inputs(nodes)
        return nodes

    def clear_inputs(self) -> None:
        self.settings.update(pending_paths=[], pending_nodes=[], file_labels=[], assignments={}, handedness="")

    @property
    def pending_labels(self) -> list[Label]:
        """What the queued nodes outline, and what `list_labels` found in the queued files."""
        labels = [label for node in self.settings.pending_nodes for label in subjects.labels_of(node)]
        labels += [Label(tuple(names), value, size) for names, value, size in self.settings.file_labels]
        return list({str(label): label for label in labels}.values())

    def list_labels(self, *, wait: bool = True) -> Any:
        """Read the labels of the first few queued files and label maps, with their volumes."""
        job = self._prepare()
        maps = [node for node in self.settings.pending_nodes if not subjects.labels_of(node)]
        inputs = [*self.settings.pending_paths, *self._written(job, maps, {})]

        def finish(found: list[Any]) -> list[Label]:
            self.settings.file_labels = found
            return self.pending_labels

        return self._run(job, "labels", {"inputs": inputs, "atlas": self.atlas.file}, finish, wait)

    def register(
        self,
        inputs: Any = None,
        *,
        labels: str | Mapping[Any, str] | None = None,
        out: Out = None,
        wait: bool = True,
        **options: Any,
    ) -> Any:
        """Fit the atlas to paths or nodes (by default the queued ones), adding them to the current study.

        `options` are those of `VirtualChimaeraLib.register`, such as `handedness`, `overwrite` and `prune`.
        """
        queued = inputs is None
        if queued:
            inputs = [*self.settings.pending_paths, *self.settings.pending_nodes]
            labels = labels or pairs_in(self.settings.scheme) | self.settings.assignments
            options.setdefault("handedness", self.settings.handedness or None)
        paths, nodes = _split(inputs)
        job = self._prepare()
        folder = self.study.path if self.study and not out else self._fresh("study", out)
        arguments = {"inputs": [*paths, *self._written(job, nodes, labels)], "labels": labels, "out": folder}
        scans = {
            name: scan.GetName() for name, own in subjects.grouped(nodes).items() if (scan := subjects.scan_of(own[0]))
        }

        def finish(images: dict[str, str]) -> Study:
            self.settings.images |= scans | images
            self._forget_absent(Study(folder))
            if queued:
                self.clear_inputs()
            return Study(folder)

        atlas = None if (folder / Study.MARKER).exists() else self._atlas_file()
        job = self._run(job, "register", {**arguments, **options, "atlas": atlas}, finish, wait=False)
        self.settings.study = str(folder)  # already now, so that a cancelled run resumes
        return job.wait() if wait else job

    def _written(self, job: Job, nodes: list[Any], labels: str | Mapping[Any, str] | None) -> list[Path]:
        scheme = Scheme.parse(labels, self.atlas.anatomy)
        return [subjects.write_subjects(subjects.grouped(nodes), scheme, job.folder)] if nodes else []

    def open_study(self, study: Study | str | Path | None) -> None:
        """Make this the current study; with None, the next `register` starts a new one."""
        path = self._adopt(load_study(study)) if study is not None else ""
        self.settings.update(study=path, images={}, over_subject="")

    def exclude(self, subject_ids: Iterable[str]) -> None:
        """Keep these subjects, and no others, out of training."""
        self._study().exclude(subject_ids)
        self._notify()

    def edit(self, *, wait: bool = True, **changes: Any) -> Any:
        """Rename, describe anew or remove subjects of the current study. `changes` are those of `Study.edit`."""
        study = self._study()
        if table := changes.get("table"):
            changes["table"] = Path(table).absolute()  # the worker runs in another folder
        scans = {own.arrival: self.settings.images.get(own.id) for own in study.subjects}

        def finish(_: None) -> Study:
            edited = Study(study.path)
            self.settings.images = {own.id: scan for own in edited.subjects if (scan := scans.get(own.arrival))}
            self._forget_absent(edited)
            return edited

        return self._run(self._prepare(), "edit", {"study": study, **changes}, finish, wait)

    def _forget_absent(self, study: Study) -> None:
        """A saved scene must not keep the ids that the study has lost."""
        settings, ids = self.settings, {subject.id for subject in study.subjects}
        if any(name and name not in ids for name in (self._fit_shown, settings.over_subject)):
            self._fit_shown = ""
            hearts.keep_only(set())
        settings.update(
            images={name: scan for name, scan in settings.images.items() if name in ids},
            over_subject=settings.over_subject if settings.over_subject in ids else "",
            fixed_subject=settings.fixed_subject if settings.fixed_subject in ids else "",
        )


def _split(inputs: Any) -> tuple[list[str], list[Any]]:
    """Absolute paths, and nodes."""
    items = [inputs] if isinstance(inputs, str | os.PathLike | slicer.vtkMRMLNode) else list(inputs)
    paths = [str(Path(item).absolute()) for item in items if isinstance(item, str | os.PathLike)]
    return paths, [item for item in items if not isinstance(item, str | os.PathLike)]
