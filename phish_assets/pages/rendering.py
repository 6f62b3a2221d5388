"""Fills the templates, and keeps the newest pages on disk."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from phish_assets.clock import now
from phish_assets.detectors.payment_scam import THEMES_BY_NAME
from phish_assets.files import atomic_file
from phish_assets.investigation.exposure import in_words
from phish_assets.pages import wording
from phish_assets.pages.addresses import linked, mark_lookalikes
from phish_assets.pages.findings import MOST_STEPS
from phish_assets.wording import counted, eth, exact_eth

# Values under which a template cuts no list.
UNCUT = {"most_listed": sys.maxsize, "most_steps": sys.maxsize}


def _on_one_line(value: Any) -> Any:
    """A name or a note must not start a line of its own, or steer a terminal. What is marked safe passes."""
    if value is None:
        return ""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(c if c.isprintable() else " " if c.isspace() else f"<U+{ord(c):04X}>" for c in value)


@jinja2.pass_context
def _linked(context: jinja2.runtime.Context, text: str | None, url: str | None = None) -> Markup:
    return linked(_on_one_line(text), context["links"], url)


def _in_coin(spell: Callable[[Any, str], Any]) -> Callable[..., Any]:
    return jinja2.pass_context(lambda context, value: spell(value, context["coin"]))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("phish_assets.pages"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    finalize=_on_one_line,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(themes=THEMES_BY_NAME, most_listed=10, most_steps=MOST_STEPS, now=now, all_url=None)
_TEMPLATES.filters.update(
    eth=_in_coin(eth),
    counted=counted,
    linked=_linked,
    number="{:,}".format,
    percent="{:.2%}".format,
    minute="{:%Y-%m-%d %H:%M}".format,
    short=lambda digits: f"{digits[:8]}…{digits[-6:]}",
    words=lambda name: name.replace("_", " "),
    ago=wording.ago,
    exact=_in_coin(exact_eth),
    exposure=in_words,
    known=wording.known,
    remarks=wording.remarks,
    score=wording.score,
    sentence=wording.sentence,
    stake=_in_coin(wording.stake),
    verdict=wording.verdict,
)


def render(template: str, **values: Any) -> str:
    page = _TEMPLATES.get_template(template).render(values)
    return mark_lookalikes(page) if template.endswith(".html") else page


def write_page(target: Path, page: str) -> None:
    with atomic_file(target) as path:
        path.write_text(page, encoding="utf-8")


def prune_pages(oldest_first: list[Path], keep: int, spare: Path) -> None:
    for page in oldest_first[:-keep]:
        if page != spare:
            page.unlink(missing_ok=True)
