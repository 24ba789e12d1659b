"""Knowing a set of subjects again, without being able to tell who is in it."""

import hashlib
from collections.abc import Iterable


def digest_of(fingerprints: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(fingerprints)).encode()).hexdigest()[:16]
