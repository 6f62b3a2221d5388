"""Four transactions of one account, written out as each tool would export them."""

import csv
import json
from datetime import UTC, datetime
from decimal import Decimal
from io import StringIO
from pathlib import Path

import pytest

from phish_assets.errors import PhishError
from phish_assets.sources.files import read_paths

OWNER, PAYER, SHOP, CONTRACT = ("0x" + digits * 20 for digits in ("a1", "b2", "c3", "d4"))
COLUMNS = ("hash", "block_number", "block_time", "from_address", "to_address", "value_wei", "fee_wei", "kind", "failed")
GAS_PRICE = 20 * 10**9


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).replace(tzinfo=None)


HISTORY = [
    dict(zip(COLUMNS, row, strict=True))
    for row in [
        (
            "0x" + "1e" * 32,
            11_700_001,
            utc(2021, 2, 3, 4, 5, 6),
            PAYER,
            OWNER,
            1234500000000000000001,
            420 * 10**12,
            "transfer",
            False,
        ),
        (
            "0x" + "2e" * 32,
            11_800_002,
            utc(2021, 2, 13, 16, 0, 59),
            OWNER,
            SHOP,
            1234 * 10**15,
            420 * 10**12,
            "transfer",
            True,
        ),
        ("0x" + "3e" * 32, 11_900_003, utc(2021, 3, 1, 0, 30, 1), OWNER, CONTRACT, 0, 10**15, "call", False),
        ("0x" + "4e" * 32, 12_000_004, utc(2021, 3, 9, 12, 0, 7), OWNER, None, 10**13, 2 * 10**15, "create", False),
    ]
]


def seconds(row):
    return int(row["block_time"].replace(tzinfo=UTC).timestamp())


def eth(wei):
    return f"{Decimal(wei).scaleb(-18).normalize():f}"


def call_data(row):
    return "0x" if row["kind"] == "transfer" else "0xa9059cbb00"


def txlist(row):
    return {
        "blockNumber": str(row["block_number"]),
        "timeStamp": str(seconds(row)),
        "hash": row["hash"],
        "from": row["from_address"],
        "to": row["to_address"] or "",
        "value": str(row["value_wei"]),
        "gasPrice": str(GAS_PRICE),
        "isError": str(int(row["failed"])),
        "input": call_data(row),
        "gasUsed": str(row["fee_wei"] // GAS_PRICE),
    }


def etherscan(row):
    incoming = row["to_address"] == OWNER
    return {
        "Transaction Hash": row["hash"],
        "Blockno": row["block_number"],
        "UnixTimestamp": seconds(row),
        "DateTime (UTC)": row["block_time"],
        "From": row["from_address"],
        "To": row["to_address"],
        "ContractAddress": "",
        "Value_IN(ETH)": eth(row["value_wei"] if incoming else 0),
        "Value_OUT(ETH)": eth(0 if incoming else row["value_wei"]),
        "CurrentValue @ $2538.69/Eth": "12.5",
        "TxnFee(ETH)": eth(row["fee_wei"]),
        "Status": "Error(0)" if row["failed"] else "Error(1)" if row["kind"] == "call" else "",
        "ErrCode": "",
        "Method": "Transfer" if row["kind"] == "transfer" else "Swap",
    }


def etl(row):
    named = {name: row[name] for name in ("hash", "block_number", "from_address", "to_address")}
    return named | {
        "value": row["value_wei"],
        "gas_price": GAS_PRICE + 7,  # only an offer: the receipt has the price paid
        "input": call_data(row),
        "block_timestamp": seconds(row),
    }


def receipt(row):
    return {
        "transaction_hash": row["hash"],
        "gas_used": row["fee_wei"] // GAS_PRICE,
        "status": int(not row["failed"]),
        "effective_gas_price": GAS_PRICE,
    }


def bigquery(row):
    paid = {f"receipt_{name}": value for name, value in receipt(row).items() if name != "transaction_hash"}
    return etl(row) | paid | {"block_timestamp": f"{row['block_time']}.000000 UTC"}


def dune(row):
    return {
        "block_time": f"{row['block_time']}.000 UTC",
        "block_number": row["block_number"],
        "hash": row["hash"].replace("0x", "\\x"),
        "from": row["from_address"].replace("0x", "\\x"),
        "to": row["to_address"],
        "value": row["value_wei"],
        "gas_price": GAS_PRICE,
        "gas_used": row["fee_wei"] // GAS_PRICE,
        "success": str(not row["failed"]).lower(),
        "data": call_data(row),
    }


def as_csv(records, **dialect):
    text = StringIO()
    writer = csv.DictWriter(text, records[0], lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def as_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def export(format, rows=HISTORY, **dialect):
    return as_csv([format(row) for row in rows], **dialect)


def saved(content, name=f"export-{OWNER}.csv"):
    """A file in the test's own working directory."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def rows_of(*paths, **options):
    return read_paths(paths, **options).transactions.select(COLUMNS).to_dicts()


def refusal(*paths, **options):
    with pytest.raises(PhishError) as raised:
        read_paths(paths, **options)
    return str(raised.value)
