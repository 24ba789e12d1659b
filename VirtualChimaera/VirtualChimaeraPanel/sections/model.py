"""Model: choosing, loading and training one."""

from typing import Any

from slicer.i18n import tr as _

from VirtualChimaeraLib import Model
from VirtualChimaeraLib.frontend import Update, choices

from .loss_plot import Loss, draw_losses
from .section import Section


class ModelSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self._losses: list[Loss] = []
        self.offer(ui.generatorCombo, choices().generators)
        self.offer(ui.deviceCombo, ["auto", "cpu", "cuda"])
        self.bind(ui.generatorCombo, "generator")
        self.bind(ui.deviceCombo, "device")
        self.bind(ui.stepsSpin, "steps")
        self.bind(ui.includeReviewCheck, "include_review")
        self.bind(ui.covariatesEdit, "covariates")
        self.on(ui.modelCombo, "activated(int)", self._use_chosen)
        self.on_click(ui.loadModelButton, self._load)
        self.on_click(ui.trainButton, self._train)
        self.logic.update_listeners.append(self._plot_loss)
        ui.lossPlot.visible = False

    def _use_chosen(self) -> None:
        self.logic.use_model(self.ui.modelCombo.currentText)

    def _load(self) -> None:
        if folder := self.ask_folder(_("Model folder")):
            self.logic.use_model(folder)

    def _train(self) -> None:
        settings = self.settings
        options: dict[str, Any] = {
            "generator": settings.generator,
            "device": settings.device,
            "include_review": settings.include_review,
            "covariates": settings.covariates.strip() or None,
        }
        if settings.steps:
            options["steps"] = settings.steps
        self.logic.train(wait=False, **options)

    def show_state(self) -> None:
        ui = self.ui
        offered = list(choices().models)
        current = self.settings.model or offered[0]
        if current not in offered:
            offered.append(current)
        self.offer(ui.modelCombo, offered)
        ui.modelCombo.currentText = current
        ui.modelLabel.text = _summary_of(self.logic.model)
        self.enable(ui.trainButton, self.busy, self.no_study, hint=ui.trainHint)
        self.enable(ui.loadModelButton, self.busy)
        self.enable(ui.modelCombo, self.busy)

    def _plot_loss(self, update: Update) -> None:
        if update.loss is None:
            return
        if self.is_new("network", (self.logic.job, update.text)):  # one job trains several in turn
            self._losses = []
        self._losses.append(Loss(step=update.done, value=update.loss))
        caption = _("{step}: loss {loss:.2f}").format(step=update.text, loss=update.loss)
        picture = draw_losses(self._losses, caption, self.ui.trainButton.width)
        self.ui.lossPlot.setPixmap(picture)
        self.ui.lossPlot.visible = True


def _summary_of(model: Model | None) -> str:
    if model is None:
        return str(_("This model's folder is missing. Choose another."))
    info = model.info
    covariates = ", ".join(info.covariates) or _("none")
    sentences = [
        _("The {generator} generator, trained on {subjects} subjects.").format(
            generator=info.generator, subjects=info.subjects
        ),
        info.choice,
        _("Covariates: {names}.").format(names=covariates),
        info.note,
    ]
    return " ".join(sentence for sentence in sentences if sentence)
