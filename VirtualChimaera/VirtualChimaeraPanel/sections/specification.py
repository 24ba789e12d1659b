"""Hearts: what they must be like."""

from pathlib import Path

from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.frontend import (
    check_conditions,
    levels_of,
    measurement_words,
    range_of,
    read_specification,
    region_words,
)

from .section import Section

_LEAST_WHOLE_RANGE = 20  # a measurement that spans less is typed with decimals


class SpecificationSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.on_click(ui.addConditionButton, self._add_condition)
        self.on_click(ui.loadSpecificationButton, self._load)
        self.on_click(ui.clearSpecificationButton, self._clear)
        self.on(ui.fixedSubjectCombo, "activated(int)", self._fix_part)
        self.on(ui.fixedPartCombo, "activated(int)", self._fix_part)
        self.on(ui.conditionCombo, "currentIndexChanged(int)", self.refresh)

    def _add_condition(self) -> None:
        ui = self.ui
        low, high = ui.lowSpin.value, ui.highSpin.value
        if low > high:
            raise InputError(_("The first number must not be greater than the second."))
        wanted = self.chosen(ui.levelCombo) or (f"{low:g}" if low == high else f"{low:g}..{high:g}")
        condition = {self.chosen(ui.conditionCombo): wanted}
        check_conditions(condition)
        self.settings.where |= condition

    def _load(self) -> None:
        file = self.ask_file(_("Specification file"))
        if not file:
            return
        # Generating takes these three from the controls, so the controls must show what the file states.
        stated = read_specification(Path(file))
        shown = {"size": stated.hearts, "seed": stated.seed, "sampling": stated.sampling}
        changes = {setting: value for setting, value in shown.items() if value is not None}
        self.settings.update(specification=file, spent_seed=-1, **changes)

    def _clear(self) -> None:
        self.settings.update(where={}, specification="", fixed_subject="")

    def _fix_part(self) -> None:
        ui = self.ui
        self.settings.update(fixed_subject=self.chosen(ui.fixedSubjectCombo), fixed_part=self.chosen(ui.fixedPartCombo))

    def show_state(self) -> None:
        ui = self.ui
        settings = self.settings
        model = self.logic.model
        study = self.logic.study
        if self.is_new("model", model) and model is not None:
            self.offer(ui.conditionCombo, {name: measurement_words(name) for name in model.conditions})
            self.offer(ui.fixedPartCombo, {part: region_words(part) for part in model.info.subjects_by_part})
        name = self.chosen(ui.conditionCombo)
        if self.is_new("condition", (model, name)) and model is not None:
            self._show_choices(levels_of(model, name), range_of(model, name))
        if self.is_new("study", study):
            self.offer_fitted_subjects(ui.fixedSubjectCombo, study)
        self.select(ui.fixedSubjectCombo, settings.fixed_subject)
        self.select(ui.fixedPartCombo, settings.fixed_part)
        self.enable(ui.fixedSubjectCombo, self.no_study)

        required = [f"{measurement_words(name)} {text.replace('..', ' to ')}" for name, text in settings.where.items()]
        if settings.specification:
            required.insert(0, Path(settings.specification).name)
        if settings.fixed_subject:
            required.append(f"{region_words(settings.fixed_part)}: {settings.fixed_subject}")
        ui.specificationLabel.text = _("Required: {conditions}").format(conditions="; ".join(required))
        ui.specificationLabel.visible = bool(required)

    def _show_choices(self, levels: list[str], seen: tuple[float, float] | None) -> None:
        """A list for a covariate that has groups, and else two boxes that begin at the range which the model knows."""
        ui = self.ui
        self.offer(ui.levelCombo, levels)
        ui.levelCombo.visible = bool(levels)
        ui.rangeBoxes.visible = not levels
        ui.rangeLabel.visible = not levels and seen is not None
        low, high = seen or (0, 0)
        ui.rangeLabel.text = _("This population's subjects span {low:.4g} to {high:.4g}.").format(low=low, high=high)
        for spin, value in ((ui.lowSpin, low), (ui.highSpin, high)):
            spin.decimals = 0 if high - low >= _LEAST_WHOLE_RANGE else 2
            spin.singleStep = 1 if high - low >= _LEAST_WHOLE_RANGE else 0.1
            spin.value = value
