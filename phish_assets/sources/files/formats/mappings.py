"""Every known format, as a mapping from its column names onto one set of fields.

Names are written as `layouts.key` gives them: without case, spaces and punctuation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

# Field: the names that it goes by, best first. Users pick and rename columns, so formats share these.
_PLACE = {
    "hash": "hash txhash transactionhash txnhash evttxhash parenttransactionhash",
    "block": "blocknumber blockno blockheight block evtblocknumber",
    "time": "unixtimestamp timestamp timesstamp blocktimestamp blocktime evtblocktime datetimeutc datetime time "
    "timeutc date",
    "chain": "chainid",
}
_PARTIES = {
    "account": "account accountid accountaddress",
    "sender": "from fromaddress sender",
    "receiver": "to toaddress receiver recipient",
}
_RECEIPT = {
    "created": "contractaddress receiptcontractaddress createdaddress",
    "gas_used": "gasused receiptgasused",
    "paid_gas_price": "effectivegasprice receipteffectivegasprice",
    "blob_gas_used": "blobgasused receiptblobgasused",
    "blob_gas_price": "blobgasprice receiptblobgasprice",
    "succeeded": "success receiptstatus txreceiptstatus status",
}
_ASSETS = [
    f"{prefix}{name}{suffix}"
    for suffix in ("symbol", "ticker", "code", "", "name")
    for name in ("asset", "currency", "token", "coin", "crypto", "cryptocurrency", "denom", "denomination", "")
    for prefix in ("", "value", "amount", "transfer", "tx", "transaction", "sent", "received")
    if name or suffix in ("symbol", "ticker")
]
# In a table of transactions these show which rows are a token's.
TOKEN_COLUMNS = {
    "token": "tokenaddress tokencontractaddress tokencontract assetaddress assetcontract currencyaddress erc20",
    "symbol": " ".join([*_ASSETS, "unit", "units", "assetid"]),
    "standard": "standard tokenstandard tokentype assettype category type",
    "token_id": "tokenid tokenidstring",
    "log_index": "logindex evtindex",
    "decimals": "tokendecimal tokendecimals decimals",
}
SHARED_COLUMNS: Mapping[str, Mapping[str, str]] = {
    "transactions": {
        **_PLACE,
        **_PARTIES,
        **_RECEIPT,
        **TOKEN_COLUMNS,
        "wei": "valuewei amountwei valuestring wei",
        "amount": "value",
        "eth": "valueeth amounteth totaleth ethvalue ethamount valueether eth ether",
        "fee_wei": "feewei",
        "fee_eth": "txnfeeeth feeeth txnfee",
        "gas_price": "gasprice",
        "failed": "iserror failed",
        "input": "input data",
        "selector": "methodid",
        "function": "functionname methodname",
        "nonce": "nonce",
        "authorizations": "authorizationlist",
    },
    "token_transfers": {
        **_PLACE,
        **_PARTIES,
        **TOKEN_COLUMNS,
        "token": f"{TOKEN_COLUMNS['token']} contractaddress",
        "symbol": "tokensymbol symbol",
        "token_name": "tokenname",
        "quantity": "value",
    },
    "internal_transfers": {
        **_PLACE,
        **_PARTIES,
        "created": "contractaddress",
        "amount": "value",
        "failed": "iserror",
        "trace_error": "errcode error",
        "transaction_succeeded": "txsuccess transactionsuccess txstatus txreceiptstatus receiptstatus",
        "refunded": "refundaddress actionrefundaddress",
        "trace_type": "tracetype actiontype type typ opcode",
        "call_type": "calltype actioncalltype",
    },
    "logs": {
        **_PLACE,
        "log_index": "logindex index",
        "token": "address contractaddress",
        "topics": "topics",
        "topic0": "topic0 firsttopic",
        "topic1": "topic1 secondtopic",
        "topic2": "topic2 thirdtopic",
        "topic3": "topic3 fourthtopic",
        "input": "data",
        "removed": "removed",
    },
    "receipts": {"hash": _PLACE["hash"], "block": _PLACE["block"], **_RECEIPT},
    "blocks": {"block": f"number {_PLACE['block']}", "time": _PLACE["time"], "chain": "chainid"},
    "tokens": {"token": "address tokenaddress", "token_name": "name", "symbol": "symbol", "decimals": "decimals"},
    "labels": {
        "address": "address bannedaddress account addresses accounts accountaddress wallet walletaddress ethaddress "
        "addr ethereumaddress accountid",
        "note": "note notes comment comments remark remarks reason description",
        "phishing_kind": "kind phishingkind",
        "chain": "chainid",
    },
}
AMOUNTS = ("wei", "amount", "eth", "eth_in")
_API_LIMITS = (1_000, 5_000, 10_000)
_ETHERSCAN_LIMIT, _BLOCKSCOUT_LIMIT = (5_000,), (10_000,)


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    marks: str  # the columns that tell it from the formats after it; `a|b` is either, and `!a` is not
    columns: Mapping[str, str] = field(default_factory=dict)  # those that differ from the shared ones
    holds: str = "transactions"
    unit: str | None = None  # of `amount`; None if the format does not fix it. A token's `wei` is its base unit.
    standard: str | None = None  # of its tokens, where a row does not say
    row_limits: tuple[int, ...] = ()  # at which the exporter stops without saying so
    whole_blocks: bool = False  # it usually holds all that happened in some blocks, not one account's rows
    tolerant: bool = False  # a public list, whose broken entries the user cannot mend
    mainnet_only: bool = False  # a list that is about mainnet, unless its path names another chain

    @property
    def fields(self) -> Mapping[str, str]:
        return {**SHARED_COLUMNS.get(self.holds, {}), **self.columns}

    def names(self, field: str) -> list[str]:
        return self.fields.get(field, "").split()


_IN_AND_OUT = {"eth_in": "valueineth", "eth_out": "valueouteth", "wei": "", "amount": "", "eth": ""}
TXLIST = Format(
    "txlist", "timestamp from to blocknumber iserror|gasused|txreceiptstatus", unit="wei", row_limits=_API_LIMITS
)
# A file per account, which also holds the parts of its neighbours' histories that lie within its subgraph.
SUBGRAPH = Format("subgraph edges", "rootaddress valueeth", {"account": "rootaddress"})
TRANSACTION_FORMATS = (
    SUBGRAPH,
    Format(
        "Etherscan export",
        "valueineth valueouteth",
        _IN_AND_OUT | {"error": "status", "succeeded": "", "method": "method"},
        row_limits=_ETHERSCAN_LIMIT,
    ),
    Format(
        "Blockscout export",
        "txhash fromaddress value fee errcode|txdateopeningprice|currentprice",
        {"fee_wei": "fee", "standard": ""},
        unit="wei",
        row_limits=_BLOCKSCOUT_LIMIT,
    ),
    Format("XBlock", "txhash blockheight value", unit="eth"),
    Format("phish sql", "blocktime fromaddress valuewei", {"kind": "kind", "exact": "valueexact"}),
    Format("cryo", "fromaddress valuestring", whole_blocks=True),
    Format("JSON-RPC block", "rpcblocktime", {"time": "rpcblocktime"}, unit="wei", whole_blocks=True),
    TXLIST,
    Format("BigQuery or AWS", "fromaddress blocktimestamp receiptstatus|receiptgasused", unit="wei", whole_blocks=True),
    Format("ethereum-etl", "fromaddress blocktimestamp value", unit="wei", whole_blocks=True),
    Format("ethereum-etl", "fromaddress value nonce blockhash transactionindex", unit="wei", whole_blocks=True),
    Format("JSON-RPC transaction", "from value blockhash r s", unit="wei"),
    Format("Dune", "blocktime from to", {"amount": "value amount"}),
    Format("transaction table", "", {"amount": "value amount"}),
)


_tokens = partial(Format, holds="token_transfers", unit="wei")
_EXPORT_TIME = "unixtimestamp|datetimeutc|datetime"
TOKENTX = _tokens("tokentx", "contractaddress value tokendecimal", standard="erc20", row_limits=_API_LIMITS)
NFTTX = _tokens(
    "tokennfttx or token1155tx",
    "contractaddress tokenid timestamp !value !amount",
    {"quantity": "tokenvalue"},
    standard="erc721",
    row_limits=_API_LIMITS,
)
CRYO_TOKENS = _tokens("cryo", "erc20 valuestring", {"quantity": "valuestring"}, standard="erc20", whole_blocks=True)
# Its columns are those of cryo's transfers. Only the file's name tells the two apart.
CRYO_APPROVALS = Format("cryo", "", CRYO_TOKENS.fields, "approvals", unit="wei")
TOKEN_TABLE = _tokens("token table", "", unit=None)  # a table of transactions whose rows all prove to be tokens'
_TOKEN_FORMATS = (
    _tokens(
        "Blockscout export",
        "tokencontractaddress tokenstransferred",
        {"quantity": "tokenstransferred", "standard": ""},
        standard="erc20",
        row_limits=_BLOCKSCOUT_LIMIT,
    ),
    TOKENTX,
    NFTTX,
    _tokens(
        "Etherscan NFT export",
        f"contractaddress tokenid {_EXPORT_TIME} tokenname|tokensymbol",
        {"quantity": "quantity tokenvalue"},
        standard="erc721",
        row_limits=_ETHERSCAN_LIMIT,
    ),
    _tokens(
        "Etherscan token export",
        f"contractaddress tokenvalue|value tokenname tokensymbol {_EXPORT_TIME}",
        {"quantity": "tokenvalue value"},
        unit="eth",
        standard="erc20",
        row_limits=_ETHERSCAN_LIMIT,
    ),
    CRYO_TOKENS,
    _tokens("cryo", "erc20 tokenid|tokenidstring", standard="erc721", whole_blocks=True),
    _tokens("ethereum-etl, BigQuery or AWS", "tokenaddress value logindex", whole_blocks=True),
    _tokens("Dune", "contractaddress value evttxhash !id", whole_blocks=True),
    _tokens(
        "phish sql",
        "token standard amount tokenid",
        {"token": "token", "quantity": "amount", "whole_units": "wholeunits", "exact": "amountexact"},
    ),
)


_internal = partial(Format, holds="internal_transfers", unit="wei")
TXLISTINTERNAL = _internal("txlistinternal", "from timestamp traceid|calltype", row_limits=_API_LIMITS)
_INTERNAL_FORMATS = (
    _internal(
        "traces",
        "traceaddress",
        {
            "path": "traceaddress",
            "sender": "actionfrom fromaddress from",
            "receiver": "actionto toaddress to",
            "created": "resultaddress address",
            "amount": "actionvalue valuestring actionvaluestring value",
            "succeeded": "status success",
        },
        whole_blocks=True,
    ),
    _internal(
        "Etherscan export",
        "parenttxfrom|txto valueineth valueouteth",
        _IN_AND_OUT | {"receiver": "txto to", "reverted": "status"},
        row_limits=_ETHERSCAN_LIMIT,
    ),
    _internal("Blockscout export", "fromaddress calltype errcode", row_limits=_BLOCKSCOUT_LIMIT),
    TXLISTINTERNAL,
    _internal("txlistinternal", "from errcode type gasused", row_limits=_API_LIMITS),  # asked for by hash
    _internal(
        "phish sql",
        "valuewei valueexact failed occurrence !kind !feewei !createdaddress",
        {"amount": "valuewei", "failed": "failed", "exact": "valueexact"},
    ),
)


def _without(*names: str) -> str:
    return " ".join(f"!{name}" for name in " ".join(names).split())


_NO_PARTIES = _without(_PARTIES["sender"], _PARTIES["receiver"])
_NO_ACCOUNT = _without(SHARED_COLUMNS["labels"]["address"])
_NO_AMOUNT = _without("value amount valueineth", *(SHARED_COLUMNS["transactions"][name] for name in ("wei", "eth")))
OTHER_FORMATS = (
    Format("event logs", "topics|topic0|firsttopic", holds="logs"),
    *_INTERNAL_FORMATS,
    *_TOKEN_FORMATS,
    Format(
        "receipts",
        f"transactionhash gasused cumulativegasused|effectivegasprice|status {_NO_AMOUNT}",
        holds="receipts",
    ),
    Format(
        "block headers",
        f"number|blocknumber timestamp|blocktimestamp|blocktime|time {_NO_PARTIES} {_NO_ACCOUNT} {_NO_AMOUNT}",
        holds="blocks",
    ),
    Format("token list", f"address|tokenaddress symbol decimals {_NO_PARTIES} !label", holds="tokens"),
)


def _list(name: str, marks: str, tolerant: bool = True, mainnet_only: bool = True, **columns: str) -> Format:
    return Format(name, marks, columns, holds="labels", tolerant=tolerant, mainnet_only=tolerant and mainnet_only)


_LABEL = "label labels flag class isphishing phishing isfraud fraud isscam"
ADDRESS_LIST = _list("address list", "", tolerant=False)
LIST_FORMATS = (
    _list("Forta list", "etherscanlabels", tags="etherscanlabels", note="etherscantag"),
    _list("Forta list", "bannedaddress datasource", tags="datasource", note="wallettag"),
    _list("eth-labels", "chainid label nametag", mainnet_only=False, tags="label", note="nametag"),
    _list("CryptoScamDB", "scamdbcategory", tags="scamdbcategory"),
    _list("ScamSniffer", "scamsite", mainnet_only=False, note="scamsite"),
    _list("known accounts", "accounttags", tags="accounttags"),
    _list("label table", _LABEL.replace(" ", "|"), tolerant=False, label=_LABEL),
    _list("MyEtherWallet darklist", "address comment date"),
    ADDRESS_LIST,
)

# What is in none of the formats above, and must not be taken for transactions or for a list.
LOOK_ALIKES = {
    "parenttxfrom|parenttransactionhash|txto|traceid|tracetype|calltype|actionfrom": (
        "holds internal transactions or traces, but in no known format. Traces need their trace_address."
    ),
    "transferindex fromaddress": (
        "holds cryo's native_transfers, which count transactions and delegated calls too. Export traces instead."
    ),
    "totaltxs sentreceivedratio": "holds statistics of accounts, not transactions.",
    "address bytecode !label": "holds contracts' code, not transactions.",
    "validatorindex": "holds withdrawals of validators, not transactions.",
}
