"""A dry run: reading and screening every subject, without fitting or writing anything."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..anatomy.atlas import Atlas, load_atlas
from ..inputs.account import Account, Entry
from ..inputs.evidence import Evidence
from ..inputs.finding import find_subjects
from ..inputs.inventory import PASSED_OVER, UNCLEAR, Inventory, ListedLabel, ListedSubject
from ..inputs.part_names import name_of
from ..inputs.reading import read_subject
from ..inputs.resolving import MOST_LABELS
from ..inputs.schemes import Labels, Scheme
from ..inputs.subject_files import SubjectFiles
from ..registration.landmarks import Landmarks
from ..registration.screening import screen
from ..runtime.progress import Meter, Progress
from ..runtime.workers import Workers
from ..store.model import StoredModel
from ..store.study import StoredStudy
from .registering import Inputs, Unused, atlas_asked_for, paths_of
from .subject_tasks import STOPPED_THE_WORKER, refusal_for

_SUBJECTS_PER_WORKER = 10


class _Order(NamedTuple):
    subject: SubjectFiles
    atlas_file: Path | None


def list_inputs(
    inputs: Inputs,
    *,
    labels: Labels,
    out: str | Path | None,
    model: str | Path | StoredModel | None,
    atlas: str | Path | None,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Inventory:
    template = atlas_asked_for(model, atlas)
    if template is None:
        holds_study = out is not None and (Path(out) / StoredStudy.MARKER).is_file()
        template = StoredStudy(Path(out)).atlas if out and holds_study else load_atlas()
    unused = Unused(Path(out) if out else None)
    scheme = Scheme.parse(labels, template.anatomy)
    batch = find_subjects(paths_of(inputs, absolute=bool(scheduler)), scheme, unused.note)

    orders = [_Order(subject, template.file) for subject in batch]
    with Workers(workers, len(batch) // _SUBJECTS_PER_WORKER, scheduler, progress) as pool:
        listed = pool.map(_listed, orders, crashed=lambda order: _refused(order.subject, STOPPED_THE_WORKER))
        return Inventory(list(Meter("Reading", len(batch), progress).over(listed)), unused.lines())


def _listed(order: _Order) -> ListedSubject:
    subject = order.subject
    account = Account(subject.scheme)
    try:
        doubts = _doubts_about(subject, load_atlas(order.atlas_file), account)
    except Exception as error:  # one subject must not end a batch
        listed = _refused(subject, refusal_for(error))
    else:
        listed = ListedSubject(subject.id, _paths_of(subject), "doubtful" if doubts else "ready", "; ".join(doubts))
    is_scan = len(account.entries) > MOST_LABELS and listed.status == "refused"
    labels = [] if is_scan else [_listed_label(entry, subject) for entry in account.entries]
    return replace(listed, notes=account.notes, labels=labels)


def _doubts_about(subject: SubjectFiles, atlas: Atlas, account: Account) -> list[str]:
    evidence = read_subject(subject, atlas, account)
    if not isinstance(evidence, Evidence):
        account.note("it has the atlas's triangles, and is taken as it is")
        return []
    return screen(atlas, Landmarks(atlas, evidence).bodies)


def _refused(subject: SubjectFiles, reason: str) -> ListedSubject:
    return ListedSubject(subject.id, _paths_of(subject), "refused", reason)


def _paths_of(subject: SubjectFiles) -> list[str]:
    return [str(file) for file in subject.files]


def _listed_label(entry: Entry, subject: SubjectFiles) -> ListedLabel:
    taken_for = UNCLEAR if entry.meaning.structure is None else name_of(entry.structure) or PASSED_OVER
    file = entry.label.file or subject.first_file.name
    return ListedLabel(entry.label, file, entry.size, entry.volume_ml, taken_for, entry.meaning.why)
