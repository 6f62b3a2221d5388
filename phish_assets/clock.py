"""The present moment, as the store keeps times: in UTC, without a zone."""

from datetime import UTC, date, datetime


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def today() -> date:
    """Return the current crawl date."""
    return now().date()
