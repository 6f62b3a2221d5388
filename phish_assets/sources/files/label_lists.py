"""What label files, public lists and folder names say of addresses."""

import re
from pathlib import PurePath

import polars as pl

from phish_assets.chain.facts import LABELS, NAMES, ZERO_ADDRESS, conform
from phish_assets.sources.files.cells import Parsed
from phish_assets.sources.files.formats import ADDRESS_LIST, Layout, key
from phish_assets.sources.files.known_accounts import is_service
from phish_assets.sources.files.report import Unreadable, Unwanted

SANCTIONED = "sanctioned"
_NORMAL, _PHISHING = "normal|benign|legit(imate)?|no[nt]phish(ing)?", "phish(ing|ers?)?|scam(s|mers?)?|malicious|fraud"
# A whole name, since Normal_txn holds normal transactions of any account, and phishing-case-7 holds victims too.
_CLASS_FOLDER = re.compile(rf"((?P<normal>{_NORMAL})|{_PHISHING})(firstorder)?(nodes|accounts|addresses|wallets)?")
_CLASS_FILE = re.compile(rf"0x[0-9a-f]{{40}}((?P<normal>{_NORMAL})|{_PHISHING})edges")
_LIST_NAMES = {
    SANCTIONED: "ofac|sanction",
    "normal": f"(?<!ab)({_NORMAL})|whitelist|allowlist",
    "phishing": f"{_PHISHING}|(black|dark|block)list",
}
_SAYS_NOTHING = {"", "date", "name", "source", "url", "id", "index", "unnamed0"}


def folder_label(path: PurePath) -> str | None:
    """The class of the accounts in a folder such as `Phishing first-order nodes`, or `<address>_phishing_edges`."""
    named = _CLASS_FILE.fullmatch(key(path.stem)) or _CLASS_FOLDER.fullmatch(key(path.parent.name))
    return named and ("normal" if named["normal"] else "phishing")


def implied_label(layout: Layout, path: PurePath, chosen: str | None, given_as_labels: bool) -> str | None:
    """What a list without a column for it says of all its addresses."""
    if layout.positions.keys() & {"label", "tags"}:
        return None
    if chosen or layout.format is not ADDRESS_LIST:
        return chosen or "phishing"
    others = [name for at, name in enumerate(layout.header) if at not in layout.positions.values()]
    if unknown := [name.strip() for name in others if key(name) not in _SAYS_NOTHING]:
        raise Unreadable(
            f"has no label column, only {', '.join(unknown[:10])}. Name it `label`, or pass --label if all are alike."
        )
    for label, pattern in _LIST_NAMES.items():
        if re.search(pattern, key(path.name)):
            return label
    if by_folder := folder_label(path):
        return by_folder
    if given_as_labels or key(path.parent.name) == "blacklist":
        return "phishing"
    raise Unwanted("lists addresses without saying what they are. Pass --label, or give it as --accounts.")


def statement_rows(parsed: Parsed, implied: list[str | None]) -> pl.DataFrame:
    """A label or a name per row, with `file`, `line` and `cause`. `implied` is by file."""
    fields, headings = parsed.layout.positions, parsed.layout.headings
    note = pl.col("note") if "note" in fields else pl.lit(None, pl.String)
    needed = [name for name in ("address", "label") if name in fields]
    causes = [pl.when(pl.col(name).is_null()).then(pl.lit(f"{headings[name]} has no value.")) for name in needed]
    if "chain" in fields:
        causes.append(pl.when(pl.col("chain") != 1).then(pl.format("it is for chain {}, not for mainnet.", "chain")))
    label: pl.Expr
    if "tags" in fields:
        tags = pl.col("tags")
        label = pl.when(tags.str.contains("(?i)phish|scamming")).then(pl.lit("phishing"))
        name, service = pl.coalesce(note, tags, pl.lit("Unnamed")), is_service(note, tags)
    else:
        label = (
            pl.col("label") if "label" in fields else pl.lit(pl.Series(implied, dtype=pl.String)).gather(pl.col("file"))
        )
        label, name, service = pl.when(label != SANCTIONED).then(label), pl.lit("Sanctioned"), pl.lit(False)
    return parsed.rows.filter(~pl.all_horizontal(pl.col("cause", *fields).is_null())).select(
        "file",
        "line",
        "address",
        cause=pl.coalesce("cause", *causes),
        label=label,
        note=note,
        name=pl.when(label.is_null()).then(name),
        service=service,
    )


def labels_and_names(statements: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One label and one name per address. Phishing beats normal, as it does between lists."""
    said = statements.filter(pl.col("address") != ZERO_ADDRESS)
    labels = said.drop_nulls("label").sort("address", "label", "note", descending=[False, True, False], nulls_last=True)
    names = said.drop_nulls("name").sort("address", "service", "name")
    return (
        conform(labels.unique("address", keep="first", maintain_order=True), LABELS),
        conform(names.unique("address", keep="first", maintain_order=True), NAMES),
    )
