"""Addresses on a page: whole, linked, and so that look-alikes can be told apart."""

import hashlib
import re
from collections import defaultdict
from itertools import combinations

from markupsafe import Markup, escape

from phish_assets.pages.links import Links

LEAST_LIKENESS = 7  # digits shared at both ends together; by chance, fewer than one pair in 50 million
_ENDING = 3  # digits that a look-alike shares at least at the end, which is what a wallet shows
_MOST_COMPARED = 50  # of the addresses with one ending
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{40}\b")
_DIGITS = re.compile(r'<span class="digits">(0x[0-9a-f]{40})</span>')


def linked(text: str, links: Links, url: str | None = None) -> Markup:
    """Return text as HTML, in which each address has its colours and leads to its account's page, or to `url`."""
    return Markup(_ADDRESS.sub(lambda found: _address(found[0].lower(), links, url), escape(text)))


def _address(address: str, links: Links, url: str | None) -> Markup:
    # The colours come from a hash of all digits, so a look-alike's are as unlike as a stranger's.
    first, second = (byte * 360 // 256 for byte in hashlib.sha256(address.encode()).digest()[:2])
    shown = Markup('<span class="digits">{}</span>').format(address)
    if url := url or links.page(address):
        shown = Markup('<a href="{}">{}</a>').format(url, shown)
    if links.desk == "":
        button = '<button type="button" class="copy" tabindex="-1" data-copy="{}" aria-label="Copy address"></button>'
        shown += Markup(button).format(address)
    return Markup('<span class="address" style="--first:{};--second:{}">{}</span>').format(first, second, shown)


def mark_lookalikes(page: str) -> str:
    """Return a finished page in which addresses that resemble each other have their differing digits marked."""
    by_ending = defaultdict(list)
    for address in sorted(set(_DIGITS.findall(page))):
        by_ending[address[-_ENDING:]].append(address)
    marked = {}
    for alike in by_ending.values():
        for pair in combinations(alike[:_MOST_COMPARED], 2):
            start, end = _shared(*pair), _shared(pair[0][::-1], pair[1][::-1])
            if start - len("0x") + end >= LEAST_LIKENESS:
                for one, other in (pair, pair[::-1]):
                    marked[one] = (
                        f'<span class="digits lookalike" title="Not the same as {other}, also on this page">'
                        f"{one[:start]}<mark>{one[start:-end]}</mark>{one[-end:]}</span>"
                    )
    return _DIGITS.sub(lambda found: marked.get(found[1], found[0]), page) if marked else page


def _shared(one: str, other: str) -> int:
    """Return how many leading characters two different addresses have in common."""
    return next(place for place, (ours, theirs) in enumerate(zip(one, other, strict=True)) if ours != theirs)
