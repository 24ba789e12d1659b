"""Knowing a set of subjects again, without being able to tell who is in it."""

import hashlib
from collections.abc import Iterable

DIGEST_DIGITS = 16  # hexadecimal digits that are kept of a hash


def digest_of(fingerprints: Iterable[str]) -> str:
    """One fingerprint for a set of subjects, whatever their order."""
    joined = " ".join(sorted(fingerprints))
    return hashlib.sha256(joined.encode()).hexdigest()[:DIGEST_DIGITS]
