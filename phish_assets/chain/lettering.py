"""How a token's name or symbol reads to a person, whatever characters it is made of."""

import unicodedata
from functools import cache

# Look-alikes that Unicode's table of confusable characters lacks.
_ALSO_DRAWN_LIKE = {"\u01a7": "S", "\u0500": "D", "\u04ba": "H", "\u02f3": "."}
_INVISIBLE = ("Cf", "Cc", "Mn", "Me")  # Unicode's categories of marks and formatting


def as_read(text: str) -> str:
    """Return the text in lower case, with each look-alike character as the ASCII one, and without invisible ones."""
    return (text if text.isascii() else "".join(map(_drawn_like, text))).lower()


@cache
def _drawn_like(character: str) -> str:
    if character.isascii():
        return character
    if character in _ALSO_DRAWN_LIKE:
        return _ALSO_DRAWN_LIKE[character]
    if (plain := _visible(character)).isascii():
        return plain
    from confusable_homoglyphs.confusables import confusables_data

    twins = (_visible(twin["c"]) for one in (character, plain) for twin in confusables_data.get(one, ()))
    twin = next((twin for twin in twins if twin and twin.isascii()), character)
    return "i" if twin == "l" else twin  # the table files every upright stroke under l


def _visible(text: str) -> str:
    return "".join(one for one in unicodedata.normalize("NFKD", text) if unicodedata.category(one) not in _INVISIBLE)
