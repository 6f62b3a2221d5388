"""The label that the name of a file or of its folder gives to the addresses in it, if it is unambiguous."""

import re
from pathlib import PurePath

from phish_assets.sources.files.errors import Unreadable, Unwanted
from phish_assets.sources.files.formats.layouts import Layout, key
from phish_assets.sources.files.formats.mappings import ADDRESS_LIST

SANCTIONED = "sanctioned"
_NORMAL = "normal|benign|legit(imate)?|no[nt]phish(ing)?"
_PHISHING = "phish(ing|ers?)?|scam(s(?!niffer)|mers?)?|malicious|fraud"
# A whole name, since Normal_txn holds normal transactions of any account, and phishing-case-7 holds victims too.
_CLASS_FOLDER = re.compile(rf"((?P<normal>{_NORMAL})|{_PHISHING})(firstorder)?(nodes|accounts|addresses|wallets)?")
_CLASS_FILE = re.compile(rf"0x[0-9a-f]{{40}}((?P<normal>{_NORMAL})|{_PHISHING})edges")
_CLASSES = re.compile(
    rf"(?P<{SANCTIONED}>ofac|sanction(s|ed)?)|(?P<normal>{_NORMAL}|(white|allow|light)list)"
    rf"|(?P<phishing>{_PHISHING}|(black|dark|block)list(ed)?)"
)
_NEUTRAL = re.compile(
    r"(address(es)?|addrs?|accounts?|wallets?|contracts?|nodes|labels?|lists?|data(base|set)?|db|export|copy|final|new"
    r"|all|known|confirmed|fake|hack|eth(ereum|erscan)?|evm|mainnet|sdn|sniffer|crypto|forta|v?\d)*+"
)
# Words that deny a class, doubt it, or speak of those whom it touched.
_DOUBT = re.compile(
    r"\b(not?|non|never|isnt|un|anti|ex|former|false|fp|without|except|excluded?|removed?|clear(ed)?|delisted|lifted"
    r"|maybe|possibl[ey]|potential|suspect(s|ed)?|unconfirmed|unsure|check|review|candidates?|safe|clean|good|honest"
    r"|trusted|targets?|targeted|reporters?|customers?|users?|scammed|phished|defrauded)\b"
    r"|victim|\b(not?|non|un|anti|de)a?(scam|phish|fraud|malicious|sanction|black|block|white|legit|normal|benign)"
)
_SAYS_NOTHING = {"", "date", "name", "source", "url", "id", "index", "unnamed0"}
_ASK = "Pass --label, or give it as --accounts."


def folder_label(path: PurePath) -> str | None:
    """Return the class of a file in a folder such as `Phishing first-order nodes`, or of `<address>_phishing_edges`."""
    if named := _CLASS_FILE.fullmatch(key(path.stem)):
        return "normal" if named["normal"] else "phishing"
    if not (named := _CLASS_FOLDER.fullmatch(key(path.parent.name))):
        return None
    label = "normal" if named["normal"] else "phishing"
    # In the name of an export, "normal" is Etherscan's word for transactions that are not internal.
    return label if _classes(path) <= {label, "normal"} and not _is_in_doubt(path) else None


def implied_label(layout: Layout, path: PurePath, chosen: str | None, given_as_labels: bool) -> str | None:
    """Return what a list without a column for it says of all its addresses. Raise if that is unclear."""
    if layout.positions.keys() & {"label", "tags"}:
        return None
    if chosen:
        return chosen
    is_bare = layout.format is ADDRESS_LIST
    others = [name for at, name in enumerate(layout.header) if at not in layout.positions.values()]
    if is_bare and (unknown := [name.strip() for name in others if key(name) not in _SAYS_NOTHING]):
        raise Unreadable(
            f"has no label column, only {', '.join(unknown[:10])}. Name it `label`, or pass --label if all are alike."
        )
    named, by_folder = _classes(path), folder_label(path.with_name("list"))
    is_a_list = given_as_labels or not is_bare or key(path.parent.name) == "blacklist"
    is_plain = _NEUTRAL.fullmatch(_CLASSES.sub("", key(stem(path))))
    classes = named | ({by_folder} if by_folder else set())
    if len(classes) > 1 or _is_in_doubt(path) or (named and not (is_plain or is_a_list or by_folder)):
        raise Unwanted(f"lists addresses, and its name does not say plainly what they are. {_ASK}")
    if not classes and not is_a_list:
        raise Unwanted(f"lists addresses without saying what they are. {_ASK}")
    return classes.pop() if classes else "phishing"


def stem(path: PurePath) -> str:
    """Return a file's name without its extensions."""
    return re.sub(r"(?i)(\.(txt|csv|tsv|jsonl?|ndjson|ya?ml|parquet|lst|list|dat))?(\.gz)?$", "", path.name, count=1)


def _classes(path: PurePath) -> set[str]:
    found = _CLASSES.finditer(key(stem(path)))
    return {label for match in found for label, text in match.groupdict().items() if text}


def _is_in_doubt(path: PurePath) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.sub(r"0[xX]\w{40}", "", stem(path)))).lower()
    return bool(_DOUBT.search(re.sub(r"\bno[nt] ?phish", "", words)) or "abnormal" in words)
