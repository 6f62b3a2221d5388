"""The ways in which a call fails. Each calls for another reaction."""

from phish_assets.errors import PhishError


class SourceError(PhishError):
    """A call failed. The message is one line and holds no key."""


class TransientError(SourceError):
    """Worth another try, after at least `seconds`."""

    seconds: float = 0


class QueryTimeout(TransientError):
    """The explorer gave up on a range of blocks; a narrower one may work."""


class BadRequest(SourceError):
    """This request will never work, though others may."""


class Stop(SourceError):
    """No further call to this service will work."""


class OutOfCalls(Stop):
    """The day's calls are spent, by our count or by the service's."""


class ConfigurationError(Stop):
    """A wrong key, plan, URL or chain. Only the user can mend it."""
