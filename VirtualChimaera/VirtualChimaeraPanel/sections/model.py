"""My subjects, third step: training a model."""

from typing import Any

from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import Update, choices

from .loss_plot import Loss, draw_losses
from .section import Section


class ModelSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self._losses: list[Loss] = []
        self._training: Any = None  # the job that Train started
        generator_words = {
            "auto": _("Choose for me"),
            "tapered": _("Gaussian, for partly seen hearts (tapered)"),
            "pca": _("Principal components (pca)"),
            "independent": _("Networks, one for each part (independent)"),
            "dependent": _("Networks with a shared code (dependent)"),
        }
        self.offer(ui.generatorCombo, {name: generator_words.get(name, name) for name in choices().generators})
        self.offer(ui.deviceCombo, {"auto": _("A GPU if there is one"), "cpu": _("CPU"), "cuda": _("NVIDIA GPU")})
        self.bind(ui.generatorCombo, "generator")
        self.bind(ui.deviceCombo, "device")
        self.bind(ui.stepsSpin, "steps")
        self.bind(ui.includeReviewCheck, "include_review")
        self.bind(ui.covariatesEdit, "covariates")
        self.on_click(ui.trainButton, self._train)
        self.logic.update_listeners.append(self._plot_loss)
        ui.lossPlot.visible = False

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
        self._training = self.logic.train(wait=False, **options)

    def show_state(self) -> None:
        ui = self.ui
        self.enable(ui.trainButton, self.busy, self.no_study, hint=ui.trainHint)
        if self._training is not None and self._training.ended:
            if self._training.result is not None:
                ui.pages.setCurrentWidget(ui.heartsPage)  # where the new population is chosen already
            self._training = None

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
