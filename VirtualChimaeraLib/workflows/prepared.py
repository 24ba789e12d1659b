"""Atlases and models whose operators are prepared once in a process, for all the tasks and calls that it serves.

Only tasks may use these copies. Tasks run on one thread, so the operators round alike in every worker.
"""

import hashlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ..anatomy.atlas import ATLAS_FILE, Atlas, load_atlas
from ..store.model import StoredModel

_MOST_KEPT = 2
_atlases: dict[bytes, Atlas] = {}  # by a digest of the file, the most lately used last


def working_atlas(folder: Path) -> Atlas:
    """The atlas of a study, a model or a cohort. All that hold the same file share one."""
    file = folder / ATLAS_FILE
    stored = load_atlas(file)  # which refuses a missing or damaged one
    digest = hashlib.sha256(file.read_bytes()).digest()
    atlas = _atlases.pop(digest, None) or replace(stored)
    _atlases[digest] = atlas
    for older in list(_atlases)[:-_MOST_KEPT]:
        _atlases.pop(older, None)
    return atlas


def working_model(folder: Path) -> StoredModel:
    """It is opened anew if any of its files has changed."""
    files = [folder / name for name in (StoredModel.MARKER, *StoredModel.files_of(folder))]
    stamps = tuple((file.stat().st_mtime_ns, file.stat().st_ino) for file in files if file.is_file())
    return _opened(folder, stamps)


@lru_cache(maxsize=_MOST_KEPT)
def _opened(folder: Path, stamps: tuple[tuple[int, int], ...]) -> StoredModel:
    model = StoredModel(folder)
    atlas = working_atlas(folder)
    model.check_atlas(atlas)
    model.atlas = atlas
    return model
