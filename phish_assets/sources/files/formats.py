"""Every known format, as a mapping from its column names onto one set of fields.

Names are compared by `key`, so that case, spaces and punctuation do not matter.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from phish_assets.sources.files.report import Unreadable, Unwanted

# Field: the names that it goes by, best first. Users pick and rename columns, so formats share these.
TRANSACTION_COLUMNS = {
    "account": "account accountid accountaddress",
    "hash": "hash txhash transactionhash txnhash",
    "block": "blocknumber blockno blockheight block",
    "time": "unixtimestamp timestamp timesstamp blocktimestamp blocktime datetimeutc datetime time timeutc date",
    "sender": "from fromaddress sender",
    "receiver": "to toaddress receiver recipient",
    "created": "contractaddress receiptcontractaddress createdaddress",
    "wei": "valuewei amountwei valuestring wei",
    "amount": "value",
    "eth": "valueeth amounteth totaleth ethvalue ethamount valueether eth ether",
    "fee_wei": "feewei",
    "fee_eth": "txnfeeeth feeeth txnfee",
    "gas_used": "gasused receiptgasused",
    "gas_price": "gasprice",
    "paid_gas_price": "effectivegasprice receipteffectivegasprice",
    "blob_gas_used": "blobgasused receiptblobgasused",
    "blob_gas_price": "blobgasprice receiptblobgasprice",
    "input": "input data",
    "failed": "iserror failed",
    "succeeded": "success receiptstatus txreceiptstatus status",
    "chain": "chainid",
}
AMOUNTS = ("wei", "amount", "eth", "eth_in")
_RECEIPT_FIELDS = ("hash", "created", "gas_used", "paid_gas_price", "blob_gas_used", "blob_gas_price", "succeeded")
_ADDRESS = "address bannedaddress account addresses accounts accountaddress wallet walletaddress ethaddress addr"
_LIST_COLUMNS = {
    "address": f"{_ADDRESS} ethereumaddress accountid",
    "note": "note notes comment comments remark remarks reason description",
}


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    marks: str  # the columns that tell it from the formats after it; `a|b` is either
    columns: Mapping[str, str] = field(default_factory=dict)  # a transaction format adds these to the shared ones
    holds: str = "transactions"
    unit: str | None = None  # of `amount`; None if the format does not fix it
    row_limits: tuple[int, ...] = ()  # at which the exporter stops without saying so
    tolerant: bool = False  # a public list, whose broken entries the user cannot mend

    def names(self, field: str) -> list[str]:
        shared = TRANSACTION_COLUMNS if self.holds == "transactions" else {}
        return self.columns.get(field, shared.get(field, "")).split()


TXLIST = Format(
    "txlist",
    "timestamp from to blocknumber iserror|gasused|txreceiptstatus",
    unit="wei",
    row_limits=(1_000, 5_000, 10_000),
)
# A file per account, which also holds the parts of its neighbours' histories that lie within its subgraph.
SUBGRAPH = Format("subgraph edges", "rootaddress valueeth", {"account": "rootaddress"})
TRANSACTION_FORMATS = (
    SUBGRAPH,
    Format(
        "Etherscan export",
        "valueineth valueouteth",
        {
            "eth_in": "valueineth",
            "eth_out": "valueouteth",
            "error": "status",
            "succeeded": "",
            "method": "method",
            "wei": "",
            "amount": "",
            "eth": "",
        },
        row_limits=(5_000,),
    ),
    Format("XBlock", "txhash blockheight value", unit="eth"),
    Format("phish sql", "blocktime fromaddress valuewei", {"kind": "kind", "exact": "valueexact"}),
    Format("cryo", "fromaddress valuestring"),
    Format("JSON-RPC block", "rpcblocktime", {"time": "rpcblocktime"}, unit="wei"),
    TXLIST,
    Format("BigQuery or AWS", "fromaddress blocktimestamp receiptstatus|receiptgasused", unit="wei"),
    Format("ethereum-etl", "fromaddress blocktimestamp value", unit="wei"),
    Format("Dune", "blocktime from to", {"amount": "value amount"}),
    Format("transaction table", "", {"amount": "value amount"}),
)
RECEIPTS = Format(
    "receipts",
    "transactionhash gasused cumulativegasused|effectivegasprice|status",
    {name: TRANSACTION_COLUMNS[name] for name in _RECEIPT_FIELDS},
    holds="receipts",
)


def _list(name: str, marks: str, tolerant: bool = True, **columns: str) -> Format:
    return Format(name, marks, _LIST_COLUMNS | columns, holds="labels", tolerant=tolerant)


_LABEL = "label labels flag class isphishing phishing isfraud fraud isscam"
ADDRESS_LIST = _list("address list", "", tolerant=False)
LIST_FORMATS = (
    _list("Forta list", "etherscanlabels", tags="etherscanlabels", note="etherscantag"),
    _list("Forta list", "bannedaddress datasource", tags="datasource", note="wallettag"),
    _list("eth-labels", "chainid label nametag", tags="label", note="nametag", chain="chainid"),
    _list("CryptoScamDB", "scamdbcategory", tags="scamdbcategory"),
    _list("known accounts", "accounttags", tags="accounttags"),
    _list("label table", _LABEL.replace(" ", "|"), tolerant=False, label=_LABEL),
    _list("MyEtherWallet darklist", "address comment date"),
    ADDRESS_LIST,
)

# What must never be taken for ordinary transactions.
TOKENS = "holds token transfers, not ordinary transactions."
INTERNAL = "holds internal transactions, not ordinary ones."
_LOOK_ALIKES = {
    "tokenvalue|tokensymbol|tokenname|tokendecimal|tokenaddress|tokenid|token|symbol|evtindex|evttxhash|erc20": TOKENS,
    "parenttxfrom|parenttransactionhash|txto|traceid|traceaddress|tracetype|calltype": INTERNAL,
    "errcode type gasused": INTERNAL,
    "logindex": "holds event logs, not ordinary transactions.",
    "parenthash miner|author": "holds block headers, not transactions.",
}
_NEEDED = {"a time": ("time",), "a sender": ("sender",), "a receiver": ("receiver",), "an amount": AMOUNTS}
_ALL = (*TRANSACTION_FORMATS, *LIST_FORMATS)
KNOWN_NAMES = frozenset(
    " ".join([*TRANSACTION_COLUMNS.values(), *_LOOK_ALIKES, *(n for f in _ALL for n in f.columns.values())])
    .replace("|", " ")
    .split()
)


@dataclass(frozen=True)
class Layout:
    """A format, and where a table keeps each of its fields."""

    format: Format
    header: tuple[str, ...]
    positions: Mapping[str, int]

    @property
    def headings(self) -> dict[str, str]:
        return {name: self.header[position].strip() for name, position in self.positions.items()}


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    return re.sub(r"[^\w\0]|_", "", unicodedata.normalize("NFKC", name).lower())


@lru_cache(maxsize=256)
def recognise(header: tuple[str, ...]) -> Layout:
    keys = [key(name) for name in header]
    has_parties = any(name in keys for party in ("sender", "receiver") for name in TXLIST.names(party))
    has_hash = any(name in keys for name in TXLIST.names("hash"))
    for marks, what in _LOOK_ALIKES.items():
        if (has_parties or has_hash) and _marked(marks, keys):
            raise Unwanted(what)
    if _marked(RECEIPTS.marks, keys) and not _marked("value|valuestring|timestamp|blocktimestamp", keys):
        return _layout(RECEIPTS, header, keys)
    if _marked("totaltxs sentreceivedratio", keys):
        raise Unwanted("holds statistics of accounts, not transactions.")
    if not has_parties:
        # "Suspect address" will do, if no other column could be meant.
        if (
            len(like := [name for name in keys if "address" in name]) == 1
            and not has_hash
            and like[0] not in KNOWN_NAMES
        ):
            keys[keys.index(like[0])] = "address"
        layout = _layout(_first_marked(LIST_FORMATS, keys), header, keys)
        if "address" in layout.positions:
            return layout
        raise Unreadable(f"is in no known format: it has no from, to or address column. {_columns(header)}")
    if coins := [name[7:].upper() for name in keys if re.fullmatch("valuein(?!eth$|usd$|wei$)[a-z]+", name)]:
        raise Unreadable(f"is another chain's export: its amounts are in {coins[0]}, not ETH.")
    layout = _layout(_first_marked(TRANSACTION_FORMATS, keys), header, keys)
    if missing := [what for what, fields in _NEEDED.items() if not layout.positions.keys() & fields]:
        raise Unreadable(f"has no column for {' or '.join(missing)}. {_columns(header)}")
    return layout


def _first_marked(formats: Sequence[Format], keys: list[str]) -> Format:
    return next(format for format in formats if _marked(format.marks, keys))


def _marked(marks: str, keys: list[str]) -> bool:
    return all(any(name in keys for name in mark.split("|")) for mark in marks.split())


def _layout(format: Format, header: tuple[str, ...], keys: list[str]) -> Layout:
    positions = {}
    for name in {**TRANSACTION_COLUMNS, **format.columns}:
        if found := next((candidate for candidate in format.names(name) if candidate in keys), None):
            if keys.count(found) > 1:
                raise Unreadable(f"has two columns named {header[keys.index(found)].strip()}. Remove one.")
            positions[name] = keys.index(found)
    # Of two columns for one quantity, the later is usually derived from the earlier by whoever saved the file.
    amounts = ("wei", "amount", "eth") if format.unit else ("wei", "eth", "amount")
    for alternatives in (amounts, ("failed", "succeeded"), ("fee_wei", "fee_eth")):
        for spare in [name for name in alternatives if name in positions][1:]:
            del positions[spare]
    return Layout(format, header, positions)


def _columns(header: tuple[str, ...]) -> str:
    shown = ", ".join(name.strip()[:40] for name in header[:30] if name.strip())
    return f"Its columns: {shown}." if shown.isprintable() else "If it is text, save it as UTF-8."
