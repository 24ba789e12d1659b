"""The files and nodes that wait to be registered, and their labels."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import slicer

from VirtualChimaeraLib.frontend import Atlas, Inventory, Label, Labels, LabelScheme, inventory_of

from .runner import JobRunner
from .samples import load_samples
from .scene import subject_files, subjects
from .settings import Settings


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
        self._inventory: Inventory | None = None
        self._checked_state: object = None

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
        """What the queued nodes outline, and what `check` found in the queued files, each once."""
        labels = subjects.labels_of_all(self._settings.pending_nodes)
        for names, value, size in self._settings.file_labels:
            labels.append(Label(tuple(names), value, size))
        by_name = {str(label): label for label in labels}
        return list(by_name.values())

    @property
    def inventory(self) -> Inventory | None:
        """What the last check found, unless the queue or what its labels mean has changed since."""
        return self._inventory if self._checked_state == self._state() else None

    def _state(self) -> object:
        settings = self._settings
        node_ids = [node.GetID() for node in settings.pending_nodes]
        return settings.pending_paths, node_ids, settings.scheme, settings.assignments, settings.study, settings.atlas

    def check(self, atlas: Atlas, *, wait: bool, result: Callable[[Inventory], Any], **options: Any) -> Any:
        """Make a dry run of the queue. The job's result is what `result` makes of its inventory."""
        state = self._state()
        nodes = self._settings.pending_nodes
        named_nodes = [node for node in nodes if subjects.labels_of(node)]
        named_subjects = subjects.grouped(named_nodes)
        # Models and curves cannot be handed over until each is known, and the table of labels lists them anyway.
        meanings = LabelScheme(self.stated_labels, atlas.anatomy).guess(subjects.labels_of_all(named_nodes))
        ready_nodes = nodes if all(meanings) else [node for node in nodes if node not in named_nodes]
        inputs = Inputs(self._settings.pending_paths, ready_nodes)

        def finish(inventory: Inventory) -> Any:
            self._inventory = inventory
            self._checked_state = state
            of_files = [subject for subject in inventory.subjects if subject.id not in named_subjects]
            labels = {str(listed.label): listed for subject in of_files for listed in subject.labels}
            self._settings.file_labels = [([*one.label.names], one.label.value, one.size) for one in labels.values()]
            self._settings.changed()
            return result(inventory)

        if not inputs.paths and not inputs.nodes:
            return finish(Inventory(subjects=[], unused=[]))
        return self.dry_run(inputs, self.stated_labels, atlas, finish, wait=wait, **options)

    def dry_run(
        self,
        inputs: Inputs,
        labels: Labels,
        atlas: Atlas,
        finish: Callable[[Inventory], Any],
        *,
        wait: bool,
        **options: Any,
    ) -> Any:
        job = self._runner.prepare()
        files = inputs.as_files(job.folder, labels, atlas)
        arguments = {"inputs": files, "labels": LabelScheme.pairs_in(labels), "atlas": atlas.file, **options}
        return self._runner.run(job, "dry run", arguments, lambda found: finish(inventory_of(found)), wait=wait)


def _without_repeats[Item](items: list[Item]) -> list[Item]:
    return list(dict.fromkeys(items))
