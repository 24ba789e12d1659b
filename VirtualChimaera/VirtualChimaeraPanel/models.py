"""Choosing and training the current model."""

from pathlib import Path
from typing import Any

from VirtualChimaeraLib import Model, load_model
from VirtualChimaeraLib.frontend import choices, needs_torch

from .results import Out, Results
from .runner import JobRunner
from .settings import Settings


class ModelKeeper:
    def __init__(self, settings: Settings, results: Results, runner: JobRunner) -> None:
        self._settings = settings
        self._results = results
        self._runner = runner

    def use(self, model: Model | str | Path) -> Model:
        opened = load_model(model)
        # A bundled model is kept by name, so that a saved scene finds it on any computer.
        reference = opened.path.name if opened.is_bundled else self._results.adopt_model(opened)
        own_models = list(dict.fromkeys([*self._settings.own_models, *([] if opened.is_bundled else [reference])]))
        self._settings.update(model=reference, own_models=own_models, modes={}, atlas="")
        return opened

    def train(self, *, out: Out, wait: bool, **options: Any) -> Any:
        study = self._results.require_study()
        folder = self._results.folder_for("model", out)
        generator = options.get("generator", choices().generators[0])
        job = self._runner.prepare(torch=needs_torch(generator))
        arguments = {"studies": study, "out": folder, **options}
        return self._runner.run(job, "train", arguments, lambda _answer: self.use(folder), wait=wait)
