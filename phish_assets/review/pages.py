"""Fills the templates, and keeps the newest pages on disk."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

from phish_assets.detectors.themes import THEMES_BY_NAME
from phish_assets.detectors.words import counted, eth
from phish_assets.files import atomic_file


def _on_one_line(value: Any) -> Any:
    """A name or a note must not start a line of its own, or steer a terminal. What is marked safe passes."""
    if value is None:
        return ""
    return "".join(c if c.isprintable() else " " for c in value) if type(value) is str else value


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _known(account: dict[str, Any]) -> str:
    """What is known of an account besides its score."""
    parts = [
        account["name"] and f"named {account['name']}",
        account["standing"] == "service" and "a known service, so its alerts are held back",
        account["lists"] and f"listed by {account['lists']}",
        account["labelled_on"] and f"you labelled it {account['known_label']} on {account['labelled_on']}",
        account["note"] and f"your note: {account['note']}",
        not account["complete"] and "its history is cut short",
    ]
    return _sentence("; ".join(part for part in parts if part))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("phish_assets.review"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    finalize=_on_one_line,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(themes=THEMES_BY_NAME, most_listed=10, now=lambda: datetime.now(UTC))
_TEMPLATES.filters.update(
    eth=eth,
    counted=counted,
    number="{:,}".format,
    minute="{:%Y-%m-%d %H:%M}".format,
    score=lambda score: "none" if score is None else f"{score:.3f}",
    short=lambda digits: f"{digits[:8]}…{digits[-6:]}" if len(digits) > 16 else digits,
    sentence=_sentence,
    known=_known,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def write_page(target: Path, page: str) -> None:
    with atomic_file(target) as path:
        path.write_text(page, encoding="utf-8")


def prune_pages(oldest_first: list[Path], keep: int, spare: Path) -> None:
    for page in oldest_first[:-keep]:
        if page != spare:
            page.unlink(missing_ok=True)
