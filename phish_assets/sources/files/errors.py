"""Why a file is not read."""

from phish_assets.errors import PhishError


class Unreadable(Exception):
    """Nothing can be read from a file. The message continues a sentence that begins with the file's name."""


class Unwanted(Unreadable):
    """A sound file of a kind that we do not use. In a folder it is set aside; asked for by name it is an error."""


class BadInput(PhishError):
    """Some rows or files are bad, and `skip_bad` would read the rest."""
