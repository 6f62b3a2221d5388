"""Five token transfers of one account, written out as each tool would export them. The first two are twins."""

from decimal import Decimal, localcontext

import polars as pl

from phish_assets_tests.chain.encoding import log
from phish_assets_tests.sources.files.exports import HISTORY, OWNER, PAYER, SHOP, seconds

USDT, SPAM, APES = "0xdac17f958d2ee523a2206206994597c13d831ec7", "0x" + "5a" * 20, "0x" + "bc" * 20
DECIMALS, SYMBOLS = {USDT: 6, SPAM: 18}, {USDT: "USDT", SPAM: "U5DT"}
MOST = 2**256 - 1
PLACE = ("hash", "block_number", "block_time")
TRANSFERS = [
    {name: HISTORY[transaction][name] for name in PLACE}
    | {"token": token, "from_address": sender, "to_address": receiver, "amount": str(amount), "occurrence": occurrence}
    for transaction, token, sender, receiver, amount, occurrence in [
        (0, USDT, PAYER, OWNER, 25_000 * 10**6, 1),
        (0, USDT, PAYER, OWNER, 25_000 * 10**6, 2),
        (1, USDT, OWNER, SHOP, 3_067_671_000, 1),
        (2, SPAM, OWNER, SHOP, 0, 1),
        (3, SPAM, PAYER, OWNER, MOST, 1),
    ]
]


def index_of(row):
    return 10 + 3 * row["occurrence"]


def whole(row):
    with localcontext(prec=100):
        return f"{Decimal(row['amount']).scaleb(-DECIMALS[row['token']]).normalize():,f}"


def tokentx(row):
    return {
        "blockNumber": str(row["block_number"]),
        "timeStamp": str(seconds(row)),
        "hash": row["hash"],
        "from": row["from_address"],
        "contractAddress": row["token"],
        "to": row["to_address"],
        "value": row["amount"],
        "tokenName": "A token",
        "tokenSymbol": SYMBOLS[row["token"]],
        "tokenDecimal": str(DECIMALS[row["token"]]),
        "gasUsed": "50000",
        "input": "deprecated",
    }


def etherscan_start(row):
    return {
        "Transaction Hash": row["hash"],
        "Blockno": row["block_number"],
        "UnixTimestamp": seconds(row),
        "DateTime (UTC)": str(row["block_time"]),
        "From": row["from_address"],
        "To": row["to_address"],
    }


def etherscan_tokens(row):
    token = {"ContractAddress": row["token"], "TokenName": "A token", "TokenSymbol": SYMBOLS[row["token"]]}
    return etherscan_start(row) | {"TokenValue": whole(row), "USDValueDayOfTx": "N/A"} | token


def blockscout_tokens(row):
    return {
        "TxHash": row["hash"],
        "BlockNumber": row["block_number"],
        "UnixTimestamp": f"{row['block_time']}.000000Z",
        "FromAddress": "0x" + row["from_address"][2:].upper(),
        "ToAddress": row["to_address"],
        "TokenContractAddress": row["token"],
        "Type": "IN" if row["to_address"] == OWNER else "OUT",
        "TokenDecimals": DECIMALS[row["token"]],
        "TokenSymbol": SYMBOLS[row["token"]],
        "TokensTransferred": row["amount"],
        "TransactionFee": "420000000000000",
        "Status": "ok",
        "ErrCode": "",
    }


def position(row):
    return {"transaction_hash": row["hash"], "log_index": index_of(row), "block_number": row["block_number"]}


def etl_tokens(row):
    parties = {"from_address": row["from_address"], "to_address": row["to_address"]}
    return {"token_address": row["token"], **parties, "value": row["amount"], **position(row)}


def bigquery_tokens(row):
    return etl_tokens(row) | {"block_timestamp": f"{row['block_time']} UTC"}


def cryo_tokens(row):
    parties = {"from_address": row["from_address"], "to_address": row["to_address"]}
    return position(row) | {"erc20": row["token"], **parties, "value_string": row["amount"], "chain_id": 1}


def cryo_log(row):
    arguments = [row["from_address"], row["to_address"], int(row["amount"])]
    return position(row) | log("Transfer", ["address", "address", "uint256"], arguments, 2, row["token"])


def listed_topics(record):
    topics = [record[f"topic{index}"] for index in range(4) if record[f"topic{index}"]]
    return {name: value for name, value in record.items() if not name.startswith("topic")} | {"topics": topics}


def etl_log(row):
    record = listed_topics(cryo_log(row))
    return record | {"topics": ",".join(record["topics"])}


def node_log(row):
    record = listed_topics(cryo_log(row))
    place = {"transactionHash": row["hash"], "blockNumber": hex(row["block_number"]), "logIndex": hex(index_of(row))}
    return {name: record[name] for name in ("address", "topics", "data")} | place | {"removed": False}


def block(row):
    return {"number": row["block_number"], "hash": "0x" + "bb" * 32, "miner": SHOP, "timestamp": seconds(row)}


def as_raw_bytes(records):
    """Return a frame with hexadecimal text as bytes, as cryo writes it."""
    frame = pl.DataFrame(records)
    raw = [name for name, cell in records[0].items() if str(cell).startswith("0x")]
    return frame.with_columns(pl.col(raw).str.slice(2).str.decode("hex"))


def transfers_in(facts):
    return facts["token_transfers"].select(*TRANSFERS[0]).sort("block_time", "occurrence").to_dicts()
