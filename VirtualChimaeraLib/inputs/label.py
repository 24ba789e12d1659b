"""Something that a file outlines, before it is known which part it is."""

from dataclasses import dataclass

from .vocabulary import meaning_of_name, names_whole_heart

_DEFAULT_NAMES = {"segment", "roi", "region", "structure", "curve"}  # what editors call a new outline


@dataclass(frozen=True)
class Label:
    """Something that a file outlines."""

    names: tuple[str, ...]  # the most trusted first
    value: int | None
    size: str  # helps the user to tell what it is
    file: str = ""  # the name of the file that holds it, where a subject has several
    volume_ml: float | None = None

    @classmethod
    def measured(cls, names: tuple[str, ...], value: int | None, volume_ml: float, file: str = "") -> "Label":
        return cls(names, value, size=volume_text(volume_ml), file=file, volume_ml=volume_ml)

    @property
    def is_named(self) -> bool:
        """False for a name such as "Segment_3", which says nothing."""
        if not self.names:
            return False
        return self.names_whole_heart or bool(meaning_of_name(self.names[0]) - _DEFAULT_NAMES)

    @property
    def names_whole_heart(self) -> bool:
        return bool(self.names) and names_whole_heart(self.names[0])

    def __str__(self) -> str:
        return self.names[0] if self.names else str(self.value)


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}" if number == 1 else f"{number} {thing}s"


def volume_text(volume_ml: float) -> str:
    return f"{volume_ml:.0f} ml" if volume_ml >= 10 else f"{volume_ml:.2g} ml"


def terminology_in(tags: str) -> str:
    """The type and its modifier in a Slicer terminology entry, in words.

    An entry reads `context~category~type~modifier~...`, and each code in it reads `scheme^value^meaning`.
    """
    from_entry = tags.partition("TerminologyEntry:")[2]
    entry = from_entry.partition("|")[0]
    type_and_modifier = entry.split("~")[2:4]
    meanings = [code.rpartition("^")[2] for code in type_and_modifier]
    return " ".join(meanings).strip()
