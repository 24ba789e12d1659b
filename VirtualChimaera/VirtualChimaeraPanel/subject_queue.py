"""The files and nodes that wait to be registered, and their labels."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import slicer

from VirtualChimaeraLib.frontend import Atlas, Label, LabelScheme

from .runner import JobRunner
from .samples import load_samples
from .scene import subject_files, subjects
from .settings import Settings

type Labels = str | Mapping[Any, str] | None  # a label scheme as the user gives it


class Inputs(NamedTuple):
    """Subjects as a user gives them, sorted by kind."""

    paths: list[str]  # absolute, as the worker runs in another folder
    nodes: list[Any]

    @classmethod
    def of(cls, given: Any) -> Self:
        """`given` is one path or node, or any number of them."""
        is_single = isinstance(given, str | os.PathLike | slicer.vtkMRMLNode)
        items = [given] if is_single else given
        inputs = cls(paths=[], nodes=[])
        for item in items:
            if isinstance(item, str | os.PathLike):
                inputs.paths.append(str(Path(item).absolute()))
            else:
                inputs.nodes.append(item)
        return inputs

    def as_files(self, folder: Path, labels: Labels, atlas: Atlas) -> list[str]:
        """What a worker can read: the paths, and a manifest of the nodes, which are written into `folder`."""
        scheme = LabelScheme(labels, atlas.anatomy)  # refuses a bad one before a worker is started
        if not self.nodes:
            return self.paths
        manifest = subject_files.write_subjects(subjects.grouped(self.nodes), scheme, folder)
        return [*self.paths, str(manifest)]


class SubjectQueue:
    """It is kept in the settings, so a saved scene has it too."""

    def __init__(self, settings: Settings, runner: JobRunner) -> None:
        self._settings = settings
        self._runner = runner

    @property
    def inputs(self) -> Inputs:
        return Inputs.of([*self._settings.pending_paths, *self._settings.pending_nodes])

    def add(self, given: Iterable[Any]) -> None:
        added = Inputs.of(given)
        paths = _without_repeats([*self._settings.pending_paths, *added.paths])
        nodes = _without_repeats([*self._settings.pending_nodes, *added.nodes])
        subjects.grouped(nodes)  # refuses what cannot be a subject
        self._settings.update(pending_paths=paths, pending_nodes=nodes)

    def add_samples(self) -> list[Any]:
        nodes = load_samples()
        self.add(nodes)
        return nodes

    def clear(self) -> None:
        self._settings.update(pending_paths=[], pending_nodes=[], file_labels=[], assignments={}, handedness="")

    @property
    def stated_labels(self) -> dict[str, str]:
        """The chosen label scheme, overruled by what the user has said of single labels."""
        return LabelScheme.pairs_in(self._settings.scheme) | self._settings.assignments

    @property
    def labels(self) -> list[Label]:
        """What the queued nodes outline, and what `list_labels` found in the queued files, each once."""
        labels = subjects.labels_of_all(self._settings.pending_nodes)
        for names, value, size in self._settings.file_labels:
            labels.append(Label(tuple(names), value, size))
        by_name = {str(label): label for label in labels}
        return list(by_name.values())

    def list_labels(self, atlas: Atlas, *, wait: bool) -> Any:
        job = self._runner.prepare()
        # Other nodes name their labels, so no worker has to read them.
        label_maps = [node for node in self._settings.pending_nodes if not subjects.labels_of(node)]
        unread = Inputs(self._settings.pending_paths, label_maps)
        arguments = {"inputs": unread.as_files(job.folder, {}, atlas), "atlas": atlas.file}

        def finish(found: list[Any]) -> list[Label]:
            self._settings.file_labels = found
            return self.labels

        return self._runner.run(job, "labels", arguments, finish, wait=wait)


def _without_repeats[Item](items: list[Item]) -> list[Item]:
    return list(dict.fromkeys(items))
