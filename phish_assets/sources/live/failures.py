"""The ways in which a call fails. Each calls for another reaction."""

import re

from phish_assets.errors import PhishError


class SourceError(PhishError):
    """A call failed. The message is one line and holds no key."""


class TransientError(SourceError):
    """Worth another try, after at least `seconds`."""

    seconds: float = 0


class QueryTimeout(TransientError):
    """The service or we gave up waiting for an answer. A narrower range of blocks may work."""


class BadRequest(SourceError):
    """This request will never work, though others may."""


class Stop(SourceError):
    """No further call to this service will work."""


class OutOfCalls(Stop):
    """The day's calls are spent, by our count or by the service's."""


class Outage(Stop):
    """So many requests failed in a row that the fault must be the service's."""


class ConfigurationError(Stop):
    """A wrong key, plan, URL or chain. Only the user can mend it."""


# Services reuse their codes (-32005 is a rate limit or a range too wide), so the words decide. The first match counts.
_WORDS = {
    "monthly capacity|daily request|max daily rate limit|community free api limit": OutOfCalls,
    "invalid (api key|project id)|unauthorized|must be authenticated": ConfigurationError,
    "deprecated v1|unsupported chainid|not supported for this chain": ConfigurationError,
    "query timeout": QueryTimeout,
    "rate.limit|request rate|too many requests|per second|/second": TransientError,
    r"more than [\d,]+ (results|logs)|\brange\b|response size|max(imum)? results|too many (logs|results)": BadRequest,
    "temporarily unavailable|too busy|try again|unexpected error": TransientError,
}


def failure_kind(text: str, otherwise: type[SourceError]) -> type[SourceError]:
    """Return the kind of failure that a service's message describes."""
    return next((kind for words, kind in _WORDS.items() if re.search(words, text, re.I)), otherwise)
