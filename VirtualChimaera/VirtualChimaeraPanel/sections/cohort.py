"""Hearts, first half: choosing a population, and generating from it."""

from pathlib import Path

from slicer.i18n import tr as _

from VirtualChimaeraLib import Model
from VirtualChimaeraLib.frontend import choices, measurement_words, samplings_of

from .section import Section


class CohortSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.offer(ui.samplingCombo, {name: _sampling_words(name) for name in choices().samplings})
        self.bind(ui.sizeSpin, "size")
        self.bind(ui.seedSpin, "seed")
        self.bind(ui.holdSeedCheck, "holds_seed")
        self.bind(ui.samplingCombo, "sampling")
        self.on(ui.modelCombo, "activated(int)", self._use_chosen)
        self.on_click(ui.loadModelButton, self._load_model)
        self.on_click(ui.generateButton, self._generate)
        self.on_click(ui.openCohortButton, self._open)

    def _use_chosen(self) -> None:
        self.logic.use_model(self.chosen(self.ui.modelCombo))

    def _load_model(self) -> None:
        if folder := self.ask_folder(_("Model folder")):
            self.logic.use_model(folder)

    def _generate(self) -> None:
        settings = self.settings
        is_spent = settings.seed == settings.spent_seed and not settings.holds_seed
        seed = (settings.seed + is_spent) % (self.ui.seedSpin.maximum + 1)
        fixed = None
        if settings.fixed_subject:
            fixed = {"subject": settings.fixed_subject, "parts": settings.fixed_part}
        self.logic.generate(
            settings.size,
            seed=seed,
            sampling=self.chosen(self.ui.samplingCombo),
            where=settings.where,
            fixed=fixed,
            specification=settings.specification,
            wait=False,
        )
        settings.update(seed=seed, spent_seed=seed)

    def _open(self) -> None:
        if folder := self.ask_folder(_("Cohort folder")):
            self.logic.show(folder)

    def show_state(self) -> None:
        ui = self.ui
        model = self.logic.model
        names = [*choices().models, *self.settings.own_models]
        self.offer(ui.modelCombo, {name: _population_words(name) for name in names})
        self.select(ui.modelCombo, self.settings.model or names[0])
        ui.modelLabel.text = _summary_of(model)
        if self.is_new("model", model) and model is not None:
            self.offer(ui.samplingCombo, {name: _sampling_words(name) for name in samplings_of(model)})
            self.select(ui.samplingCombo, self.settings.sampling)
        self.enable(ui.generateButton, self.busy, self.no_model, hint=ui.generateHint)
        for control in (ui.modelCombo, ui.loadModelButton, ui.openCohortButton):
            self.enable(control, self.busy)


def _population_words(name: str) -> str:
    default, *others = choices().models
    if name == default:
        return str(_("Healthy adults"))
    if name in others:
        return str(_("Healthy adults, by the paper's {name} networks").format(name=name))
    return str(_("My own: {name}").format(name=Path(name).name))


def _sampling_words(name: str) -> str:
    _kind, _colon, measurement = name.partition(":")
    if measurement:
        return str(_("Extremes of {measurement}").format(measurement=measurement_words(measurement)))
    return str(_("As in the population")) if name == choices().samplings[0] else name.capitalize()


def _summary_of(model: Model | None) -> str:
    if model is None:
        return str(_("This model's folder is missing. Choose another."))
    info = model.info
    if model.is_bundled:
        return info.note
    covariates = ", ".join(info.covariates) or _("none")
    sentences = [
        _("The {generator} generator, trained on {subjects} subjects.").format(
            generator=info.generator, subjects=info.subjects
        ),
        _("Covariates: {names}.").format(names=covariates),
        info.note,
    ]
    return " ".join(sentence for sentence in sentences if sentence)
