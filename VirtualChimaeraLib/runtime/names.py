"""Refusing a name that is not known, with the one that was probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches

from .errors import InputError

_MOST_LISTED = 25
_LEAST_LIKENESS = 0.7


def suggestion(name: object, known: Iterable[str]) -> str:
    """A question to put after a refusal, with a space before it; empty if no name is alike."""
    by_folded = {choice.casefold(): choice for choice in known}
    alike = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=_LEAST_LIKENESS)
    return f" Did you mean '{by_folded[alike[0]]}'?" if alike else ""


class ByName[Value](dict[str, Value]):
    """A dictionary whose `KeyError` suggests the name that was meant."""

    def __missing__(self, name: str) -> Value:
        raise KeyError(f"There is no {name!r}.{suggestion(name, self)}")


def unknown_name(name: object, what: str, known: Iterable[str]) -> InputError:
    """`what` has its article, as "an export format" does."""
    choices = list(known)
    listed = ", ".join(choices[:_MOST_LISTED])
    if len(choices) > _MOST_LISTED:
        listed += f" and {len(choices) - _MOST_LISTED} more"
    return InputError(f"'{name}' is not {what}.{suggestion(name, choices)} Use one of: {listed}.")
