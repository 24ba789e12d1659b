"""A preview heart that follows sliders along the current model's modes."""

from collections.abc import Mapping
from typing import Any

from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import Preview

from .results import Results, fingerprint_of
from .runner import JobRunner
from .settings import Settings
from .viewer import Viewer

_SLOT = "preview"


class Explorer:
    """A worker prepares the preview once for a model. From then on, moving the heart needs no worker."""

    def __init__(self, settings: Settings, results: Results, runner: JobRunner, viewer: Viewer) -> None:
        self._settings = settings
        self._results = results
        self._runner = runner
        self._viewer = viewer
        self._previews: dict[str, Preview] = {}  # only the latest, by its model's fingerprint

    @property
    def modes(self) -> list[str]:
        model = self._results.model
        if model is None:
            return []
        preview = self._previews.get(fingerprint_of(model))
        return list(preview.moves) if preview else []

    def start(self, *, wait: bool) -> Any:
        model = self._results.require_model()
        job = self._runner.prepare(torch=model.needs_torch)
        file = job.folder / "preview.npz"

        def finish(_answer: None) -> list[Any]:
            preview = Preview.read(file)
            self._previews = {fingerprint_of(model): preview}
            return self.move(self._settings.modes)

        return self._runner.run(job, "preview", {"model": model, "file": file}, finish, wait=wait)

    def move(self, modes: Mapping[str, float]) -> list[Any]:
        if not self.modes:
            self.start(wait=True)
        model = self._results.require_model()
        preview = self._previews[fingerprint_of(model)]
        mesh = model.atlas.mesh.moved_to(preview.points_at(modes))
        model_nodes = self._viewer.show_alone(_SLOT, _("Preview"), mesh, model.atlas.anatomy)
        self._settings.modes = dict(modes)
        return model_nodes
