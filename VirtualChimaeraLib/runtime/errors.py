"""The one exception that users are meant to read."""


class InputError(ValueError):
    """A problem that the user can fix. The message is one line: what, why and the remedy."""
