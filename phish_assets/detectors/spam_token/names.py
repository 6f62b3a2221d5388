"""What a token's own name and symbol give away. Only its author chooses them, so no stranger can frame a token."""

import re
import unicodedata
from functools import lru_cache

from phish_assets.chain.chains import Chain
from phish_assets.chain.lettering import as_read
from phish_assets.chain.tokens import imitated_symbol

POSES, DISGUISED, ADVERTISES = "token_poses", "token_disguised", "token_advertises"
LONGEST_TEXT = 200  # of a name or a symbol that is read

# Many honest projects are named after their site, so a site alone is no advertisement.
_ENDINGS = "com|net|org|io|xyz|app|fi|finance|co|me|ly|cc|us|pro|info|tech|dev|gg|in|eu|li|cash|trade|win|network"
_CHEAP_ENDINGS = "top|site|lol|lat|icu|cfd|sbs|gift|live|online|website|click|link|vip|shop|store|biz|pw|su|ru|cyou|fun"
_SITE = re.compile(rf"\w ?\.({_ENDINGS}|{_CHEAP_ENDINGS})\b", re.ASCII)
_ANY_SITE = re.compile(r"[a-z0-9]\.[a-z]{2,}\b")
_LINK = re.compile(rf"https?:|\bwww\b|\w ?\.(me|ly)/|[a-z0-9]\.({_CHEAP_ENDINGS})\b")
_OFFER = re.compile(
    r"claim|visit|reward|air ?drop|voucher|bonus|redeem|gift|eligib|"
    r"\bfree\b|access|\bcollect\b|casino|raffle|giveaway|promo"
)
_CALL_TO_ACT = re.compile(
    r"\b(to claim|claim (at|on|by|via|your|now|rewards?|until)|visit \w|you (won|received|are eligible))"
)
_SORTS_FIRST = re.compile(r"\s*[!#$@~\[(\u2705\U0001f381]")  # so that it heads a wallet's list
_SUM_OF_MONEY = re.compile(r"\$ ?\d[\d, ]{2,}|\d{3,} ?\$")
_MONEY = re.compile("USD|EUR|DAI|ETH|BTC")  # many honest tokens share a ticker such as PEPE, but few of these
_HIDDEN = re.compile("[\u00ad\u180e\u200b\u200c\u200e\u200f\u202a-\u202e\u2060-\u2064\ufeff]|[a-zA-Z]\u200d")


@lru_cache(maxsize=2**16)
def sign_in_name(token: str, name: str | None, symbol: str | None, chain: Chain) -> str | None:
    """Return the sign that a token's name and symbol show, if any."""
    name, symbol = (name or "")[:LONGEST_TEXT], (symbol or "")[:LONGEST_TEXT]
    imitated = imitated_symbol(token, symbol, chain)
    if imitated and (imitated == chain.coin or _MONEY.search(imitated) or not symbol.isascii()):
        return POSES
    if _advertises(as_read(name), as_read(symbol)):
        return ADVERTISES
    return DISGUISED if _is_disguised(name) or _is_disguised(symbol) else None


def _advertises(name: str, symbol: str) -> bool:
    text = f"{name} | {symbol}"
    has_offer = _OFFER.search(text) or _SUM_OF_MONEY.search(text)
    is_billboard = _SORTS_FIRST.match(name) or (_SORTS_FIRST.match(symbol) and _SITE.search(symbol))
    return bool(
        _LINK.search(text)
        or _CALL_TO_ACT.search(text)
        or _SITE.search(symbol)
        or (_ANY_SITE.search(text) and (has_offer or is_billboard))
        or (has_offer and is_billboard)
    )


def _is_disguised(text: str) -> bool:
    """Return whether a word hides characters, or reads as Latin letters although it mixes alphabets."""
    if text.isascii():
        return False
    for word in unicodedata.normalize("NFKC", text).split():
        alphabets = {unicodedata.name(letter, "").partition(" ")[0] for letter in word if letter.isalpha()}
        if len(alphabets) > 1 and as_read(word).isascii():
            return True
    return bool(_HIDDEN.search(text))
