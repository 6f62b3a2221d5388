"""The one exception that users are meant to read."""


class PhishError(Exception):
    """A failure whose message names its cause in plain words. The CLI prints it as it is."""
