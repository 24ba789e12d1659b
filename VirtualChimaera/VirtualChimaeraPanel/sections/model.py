"""Model: choosing, loading and training one."""

from itertools import pairwise

import qt
from slicer.i18n import tr as _

from VirtualChimaeraLib.models.interface import GENERATOR_NAMES
from VirtualChimaeraLib.runtime.progress import Update
from VirtualChimaeraLib.store.model import bundled_models

from .section import Section

_PLOT_HEIGHT, _MARGIN, _MOST_POINTS = 110, 18, 150


class ModelSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self._losses: list[tuple[float, float]] = []
        self._bundled = bundled_models()
        self.offer(ui.generatorCombo, GENERATOR_NAMES)
        self.offer(ui.deviceCombo, ["auto", "cpu", "cuda"])
        self.bind(ui.generatorCombo, "generator")
        self.bind(ui.deviceCombo, "device")
        self.bind(ui.stepsSpin, "steps")
        self.bind(ui.includeReviewCheck, "include_review")
        self.bind(ui.covariatesEdit, "covariates")
        self.on(ui.modelCombo, "activated(int)", lambda: self.logic.use_model(ui.modelCombo.currentText))
        self.on_click(ui.loadModelButton, self._load)
        self.on_click(ui.trainButton, self._train)
        self.logic.update_listeners.append(self._plot)
        ui.lossPlot.visible = False

    def _load(self) -> None:
        if folder := self.ask_folder(_("Model folder")):
            self.logic.use_model(folder)

    def _train(self) -> None:
        settings = self.settings
        steps = {"steps": settings.steps} if settings.steps else {}
        options = {
            "generator": settings.generator,
            "device": settings.device,
            "include_review": settings.include_review,
            "covariates": settings.covariates.strip() or None,
        }
        self.logic.train(out=None, wait=False, **options, **steps)

    def show_state(self) -> None:
        ui, model, study = self.ui, self.logic.model, self.logic.study
        current = self.settings.model or self._bundled[0]
        self.offer(ui.modelCombo, list(dict.fromkeys([*self._bundled, current])))
        ui.modelCombo.currentText = current
        if model is None:
            ui.modelLabel.text = _("This model's folder is missing. Choose another.")
        else:
            summary = _("The {generator} generator, trained on {subjects} subjects.").format_map(model.description)
            covariates = _("Covariates: {names}.").format(names=", ".join(model.description["covariates"]) or _("none"))
            ui.modelLabel.text = " ".join(
                filter(None, [summary, model.description["choice"], covariates, model.description["note"]])
            )
        self.enable(ui.trainButton, self.busy, not study and _("Register subjects first."), hint=ui.trainHint)
        self.enable(ui.loadModelButton, self.busy)
        self.enable(ui.modelCombo, self.busy)

    def _plot(self, update: Update) -> None:
        """The loss of the network that is training, over its steps so far."""
        if update.loss is None:
            return
        if self.is_new("network", (self.logic.job, update.text)):
            self._losses = []
        self._losses.append((update.done, update.loss))
        width, top = max(self.ui.trainButton.width, 200), max(loss for _, loss in self._losses) or 1
        picture = qt.QPixmap(width, _PLOT_HEIGHT)
        picture.fill(qt.QColor("white"))
        painter = qt.QPainter(picture)
        painter.setPen(qt.QColor("black"))
        painter.drawText(4, 13, _("{step}: loss {loss:.2f}").format(step=update.text, loss=update.loss))
        painter.setPen(qt.QColor("firebrick"))
        shown = self._losses[:: len(self._losses) // _MOST_POINTS + 1]
        points = [
            (round(x / update.done * width), round(_PLOT_HEIGHT - y / top * (_PLOT_HEIGHT - _MARGIN))) for x, y in shown
        ]
        for start, end in pairwise(points):
            painter.drawLine(*start, *end)
        painter.end()
        self.ui.lossPlot.setPixmap(picture)
        self.ui.lossPlot.visible = True
