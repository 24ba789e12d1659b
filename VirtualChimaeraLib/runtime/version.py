"""The release that this is. Packaging reads it from here."""

__version__ = "0.2.0"
