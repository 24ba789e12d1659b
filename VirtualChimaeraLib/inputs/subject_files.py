"""One subject as the user gave it: its files, and what is said about it."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from .covariates import Covariates
from .fingerprints import DIGEST_DIGITS
from .kinds import data_files_of
from .schemes import Scheme

type Files = dict[Path, str]  # each with the name of the part that its file name gives, or ""

_TOKEN_DIGITS = 12  # hexadecimal digits that are kept of the hash of a path


@dataclass(frozen=True)
class SubjectFiles:
    id: str
    files: Files
    scheme: Scheme
    source: str  # subjects of one source are taken to be stored the same way round
    covariates: Covariates = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # of the covariates that were typed with one
    named_source: bool = False  # False when `source` is a path, which a study must not keep
    named_id: bool = False  # False when `id` comes from a file's name
    image: Path | None = None  # the scan, for viewing only
    listed_by: Path | None = None  # the manifest or the folder that it was found in
    in_manifest: bool = False

    @property
    def first_file(self) -> Path:
        return next(iter(self.files))

    @property
    def place(self) -> Path:
        """The path to name in a message: the only file, or the folder that holds them all."""
        if len(self.files) == 1:
            return self.first_file
        return Path(os.path.commonpath(list(self.files)))

    def fingerprint(self) -> str:
        """Changes when the files' contents or the meaning of their labels do. Empty if a file cannot be read."""
        # Veins' labels do not count, so that a scan has the fingerprint that it had when they were ignored.
        veins = {(lid,) for lid in self.scheme.anatomy.openings}
        meanings = {key: () if structure in veins else structure for key, structure in self.scheme.meanings.items()}
        digest = hashlib.sha256(repr(sorted(meanings.items())).encode())
        if self.scheme.label_names and not self.scheme.numbers:  # a table beside a scheme is seldom needed
            digest.update(repr(sorted(self.scheme.label_names.items())).encode())
        try:
            for path, part in self.files.items():
                if len(self.files) > 1 and self.scheme.of_names(part) in veins:
                    continue
                for file in (path, *data_files_of(path)):
                    digest.update(part.encode() + _hash_of_contents(file))
        except OSError:
            return ""
        return digest.hexdigest()[:DIGEST_DIGITS]


def _hash_of_contents(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def token_of(path: str | Path) -> str:
    """Tells paths apart in a study, which must not keep them."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:_TOKEN_DIGITS]
