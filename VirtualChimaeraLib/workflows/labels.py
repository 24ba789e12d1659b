"""Listing the labels that some inputs hold, so that a user can say which is which."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..anatomy.atlas import Atlas
from ..inputs.finding import find_subjects
from ..inputs.reading import read_subject
from ..inputs.schemes import Label, Scheme, Structure
from ..runtime.errors import InputError

_SUBJECTS_READ = 3  # of each input


@dataclass(frozen=True)
class _Listener(Scheme):
    """A scheme that notes what it is asked about."""

    heard: dict[str, Label] = field(default_factory=dict)

    def resolve(self, labels: Sequence[Label]) -> list[Structure]:
        self.heard.update({str(label): label for label in labels})
        return super().resolve(labels)


def labels_in(inputs: Iterable[Path], atlas: Atlas) -> list[Label]:
    listener = _Listener(atlas.anatomy, {})
    for path in inputs:
        for subject in find_subjects([path], listener)[:_SUBJECTS_READ]:
            listener.heard.update({part: Label((part,), None, "file") for part in subject.files.values() if part})
            with suppress(InputError):  # unclear labels are the very thing to list
                read_subject(replace(subject, scheme=listener), atlas)
    return list(listener.heard.values())
