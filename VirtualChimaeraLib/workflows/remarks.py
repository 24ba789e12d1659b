"""Telling in a few lines what was chosen or passed over in reading a batch."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

_MOST_NAMED = 3  # subjects in one line
_NUMBER = re.compile(r"\d+(\.\d+)?")


def grouped_remarks(remarks: Mapping[str, Sequence[str]]) -> list[str]:
    """`remarks` are by subject. Those that differ only in their numbers share a line, which gives the first's."""
    groups = defaultdict[str, dict[str, str]](dict)
    for subject_id, texts in remarks.items():
        for text in texts:
            groups[_NUMBER.sub("", text)].setdefault(subject_id, text)
    lines = []
    for texts_by_id in groups.values():
        first_id, *other_ids = texts_by_id
        line = f"note: {first_id}: {texts_by_id[first_id]}"
        if other_ids:
            others = ", ".join(other_ids) if len(other_ids) <= _MOST_NAMED else f"{len(other_ids)} more subjects"
            line += f" (likewise {others})"
        lines.append(line)
    return lines
