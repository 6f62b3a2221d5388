"""How figures and standings read to an analyst, on pages and in text alike."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from phish_assets.clock import now
from phish_assets.sources.files import SANCTION
from phish_assets.wording import counted, duration, eth

NEAR = 0.8  # of the threshold: a score above it is a close call, and nothing to be reassured by
_LABELLED = {"phishing": "confirmed as phishing", "normal": "dismissed as normal", "unsure": "marked unsure"}

Row = Mapping[str, Any]


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def ago(moment: datetime) -> str:
    return f"{duration((now() - moment).total_seconds() / 3600)} ago"


def score(value: float | None, beside: float | None = None) -> str:
    """Return a score to three places, or to as many as tell it from the one that it stands `beside`.

    It is never rounded up to certainty.
    """
    if value is None:
        return "none"
    places = next((n for n in range(3, 10) if beside is None or round(value, n) != round(beside, n)), 3)
    return ">0.999" if value < 1 == round(value, places) else f"{value:.{places}f}"


def verdict(account: Row, threshold: float) -> tuple[str, str]:
    """Return the tone and the words of an account's verdict. Only a list or an analyst calls it phishing."""
    if account["verdict"] == "phishing":
        return "bad", "flagged"
    if account["verdict"] == "too_little_history":
        return "plain", "too little history" if account["transactions"] else "no history held"
    if account["score"] >= NEAR * threshold:
        return "warn", "just under the threshold"
    return "plain", "not flagged"


def stake(alert: Row, coin: str) -> tuple[str, str]:
    """Return what is at stake as a figure, and the words that follow it."""
    # Sorting by amount takes the larger of the two, and so does this.
    is_mostly_paid = alert["eth_received"] and alert["eth_received"] >= alert["stake"] and not alert["urgent"]
    if alert["losses"] and not is_mostly_paid:
        return alert["losses"], f"lost by {counted(alert['victims'], 'victim')}"
    if alert["victims"] and not is_mostly_paid:
        return counted(alert["victims"], "account"), "targeted, with no loss seen"
    if alert["eth_received"] is None:
        return "Unknown", "takings"
    return eth(alert["eth_received"], coin), f"received from {counted(alert['senders'], 'sender')}"


def remarks(account: Row) -> list[tuple[str, str]]:
    """Return what is known of an account besides its score, the gravest first, each remark with its tone."""
    accusing, clearing, reopened = account["listed_by"], account["normal_by"], account["reopened"]
    label, name = account["analyst_label"], account["name"]
    by = f" by {account['author']}" if account["author"] else ""
    note = f", with the note: {account['note']}" if account["note"] else ""
    tone = {"phishing": "grave", "normal": "good"}.get(label, "warn")
    found = [
        ("grave", account["sanctioned"] and "on a list of sanctions"),
        (tone, label and f"{_LABELLED[label]}{by} on {account['labelled_on']}{note}"),
        ("warn", reopened and f"reopened by {reopened}; it was dismissed{by} on {account['labelled_on']}{note}"),
        ("grave", accusing and f'listed as phishing in "{accusing}"'),
        ("plain", clearing and f'taken for normal in "{clearing}"'),
        (
            "plain",
            name not in (None, SANCTION)
            and f"{'a known service, ' if account['listing'] == 'service' else 'named '}{name}",
        ),
        ("warn", account.get("complete") is False and account.get("transactions") != 0 and "its history is cut short"),
    ]
    return [(tone, text) for tone, text in found if text]


def known(account: Row) -> str:
    return sentence("; ".join(text for _, text in remarks(account)))
