"""The current study, model and cohort, and where new ones go."""

from collections.abc import Callable
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib import Cohort, InputError, Model, Study, load_cohort, load_model, load_study
from VirtualChimaeraLib.frontend import choices, is_vacant

from .settings import Settings

type Out = str | Path | None  # where a result goes; None for a new folder in the workspace


class _Opened[Result: (Study, Model, Cohort)]:
    """One kind of result, which is opened once for each path that the settings name."""

    def __init__(self, load: Callable[[str], Result]) -> None:
        self._load: Callable[[str], Result] = load
        self._path: str | None = None
        self._result: Result | None = None
        self._held: Result | None = None

    def at(self, path: str) -> Result | None:
        """None when nothing is chosen, or when a scene names a folder that this computer lacks."""
        if path != self._path:
            try:
                self._result = self._load(path) if path else None
            except InputError:
                self._result = None
            self._path = path
        return self._result

    def adopt(self, result: Result) -> str:
        """Use a result that is open already, and return the path for the settings to name."""
        self._path = str(result.path)
        self._result = result
        self._held = result  # a temporary result's folder lasts only as long as its object
        return self._path

    def forget(self) -> None:
        """Read the folder again when it is next asked for."""
        self._path = None


class Results:
    """Opens the results that the settings name."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._study = _Opened[Study](load_study)
        self._model = _Opened[Model](load_model)
        self._cohort = _Opened[Cohort](load_cohort)

    @property
    def study(self) -> Study | None:
        return self._study.at(self._settings.study)

    @property
    def model(self) -> Model | None:
        default_name = choices().models[0]
        return self._model.at(self._settings.model or default_name)

    @property
    def cohort(self) -> Cohort | None:
        return self._cohort.at(self._settings.cohort)

    def require_study(self) -> Study:
        return _required(self.study, _("There is no study. Register subjects, or open one."))

    def require_model(self) -> Model:
        return _required(self.model, _("The model's folder is missing. Choose another model."))

    def require_cohort(self) -> Cohort:
        return _required(self.cohort, _("There is no cohort. Generate or open one."))

    def adopt_study(self, study: Study) -> str:
        return self._study.adopt(study)

    def adopt_model(self, model: Model) -> str:
        return self._model.adopt(model)

    def adopt_cohort(self, cohort: Cohort) -> str:
        return self._cohort.adopt(cohort)

    def forget_study(self) -> None:
        self._study.forget()

    def forget_all(self) -> None:
        self._study.forget()
        self._model.forget()
        self._cohort.forget()

    @property
    def workspace(self) -> Path:
        if self._settings.workspace:
            return Path(self._settings.workspace)
        return Path(slicer.app.defaultScenePath, "VirtualChimaera")

    def folder_for(self, name: str, out: Out = None) -> Path:
        """The folder that the user asked for, or else a new one in the workspace."""
        if out:
            return Path(out).absolute()
        return unused_folder(self.workspace, name)


def unused_folder(parent: Path, name: str) -> Path:
    """The first of name-1, name-2 and so on that holds nothing."""
    number = 1
    while not is_vacant(parent / f"{name}-{number}"):
        number += 1
    return parent / f"{name}-{number}"


def fingerprint_of(model: Model) -> str:
    return model.info.fingerprint


def _required[Result](result: Result | None, remedy: str) -> Result:
    if result is None:
        raise InputError(remedy)
    return result
