import json
from contextlib import closing

import polars as pl
import pytest
from typer.testing import CliRunner

from phish_assets.cli import app
from phish_assets.clock import today
from phish_assets.engine import screening
from phish_assets.errors import PhishError
from phish_assets.investigation import scan as scanning
from phish_assets.store.recording import record
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.crawl.servers import KEY, LocalNode, Reply, TinyChain
from phish_assets_tests.detectors.test_address_poisoning import FAKE, REAL, THOUSAND, USDT, VICTIM

THIEF, ROUTER, FAKE_TOKEN = map(address, ("thief", "router", "fake"))
A, U = "address", "uint256"


def scan(*arguments):
    return CliRunner().invoke(app, ["scan", *map(str, arguments)], catch_exceptions=False)


def rows(*arguments):
    return json.loads(scan(*arguments, "--format", "json").stdout)


def command(*arguments):
    return json.loads(CliRunner().invoke(app, [*arguments, "--format", "json"], catch_exceptions=False).stdout)


def flagged(*addresses):
    return {row["address"] for row in command("score", *addresses) if row["verdict"] == "phishing"}


@pytest.fixture
def exports(tmp_path):
    """A customer's txlist and tokentx: an approval is abused, another stands, and a payment goes to a look-alike."""

    def at(minute):
        return {
            "blockNumber": 19_000_000 + 5 * minute,
            "timeStamp": 1_705_000_000 + 60 * minute,
            "hash": f"0x{minute:064x}",
        }

    def sent(minute, data):
        fees = {"gas": 90_000, "gasPrice": 10**9, "gasUsed": 50_000, "isError": 0, "nonce": minute}
        return at(minute) | {"from": VICTIM, "to": USDT, "value": "0", "input": "0x" + data.hex(), **fees}

    def moved(minute, receiver, amount, token=USDT, symbol="USDT"):
        about = {"contractAddress": token, "tokenName": symbol, "tokenSymbol": symbol, "tokenDecimal": 6}
        return at(minute) | {"from": VICTIM, "to": receiver, "value": str(amount), **about}

    txlist = [
        sent(1, call("approve", [A, U], ROUTER, 50 * 10**6)),
        sent(2, call("transfer", [A, U], REAL, THOUSAND)),
        sent(9, call("transfer", [A, U], FAKE, 2 * THOUSAND)),
        sent(20, call("approve", [A, U], THIEF, 2**256 - 1)),
    ]
    tokentx = [
        moved(2, REAL, THOUSAND),
        moved(3, FAKE, THOUSAND, FAKE_TOKEN, "USD\u0422\x1b[2J"),
        moved(9, FAKE, 2 * THOUSAND),
        moved(21, THIEF, 7_654_321_098),
    ]
    folder = tmp_path / "customer"
    folder.mkdir()
    pl.DataFrame(txlist).write_csv(folder / f"{VICTIM}_normal.csv")
    pl.DataFrame(tokentx).write_csv(folder / f"{VICTIM}_tokens.csv")
    return folder


def test_a_customers_exports_tell_who_took_what_and_what_to_revoke(exports, home):
    told = scan(exports).stdout
    assert f"{VICTIM} lost 2,000 USDT (address_poisoning).\n    Taken by {FAKE}" in told
    assert f"{VICTIM} lost 7,654.321 USDT (approval_theft).\n    Taken by {THIEF}" in told
    assert f"lets {THIEF} move an unlimited amount of USDT, since 2024-01-11. The spender is flagged" in told
    assert f"lets {ROUTER} move 50 USDT, since 2024-01-11.\n" in told
    assert "\x1b" not in told
    assert not home.root.exists()


def test_each_table_can_be_read_by_a_program(exports):
    findings = {row["address"]: row for row in rows(exports)}
    assert set(findings) == {FAKE, THIEF, FAKE_TOKEN}
    assert findings[FAKE]["victims"] == [VICTIM]
    assert findings[FAKE]["transactions"] == [f"0x{3:064x}", f"0x{9:064x}"]
    assert [row["lost"] for row in rows(exports, "--show", "losses")] == ["2,000 USDT", "7,654.321 USDT"]
    assert [(row["spender"], row["flagged"]) for row in rows(exports, "--show", "approvals")] == [
        (THIEF, True),
        (ROUTER, False),
    ]
    assert {row["address"] for row in rows(exports, "--show", "evidence")} == {FAKE, THIEF, FAKE_TOKEN}
    assert len(pl.read_csv(scan(exports, "--format", "csv").stdout_bytes)) == 3


def test_a_wallet_is_told_to_hide_the_bait_and_no_real_payment(exports):
    assert [row["hash"] for row in rows(exports, "--show", "spam")] == [f"0x{3:064x}"]


def test_a_payment_to_a_listed_address_is_a_loss_and_each_loss_is_told_once(exports, home):
    record(home, "list", today(), {"labels": pl.DataFrame({"address": [REAL, FAKE], "label": "phishing"})})
    result = scanning.scan_paths([exports], home)
    assert result.losses.select("lost", "kind").rows() == [
        ("1,000 USDT", "payment_scam"),
        ("2,000 USDT", "address_poisoning"),
        ("7,654.321 USDT", "approval_theft"),
    ]
    assert set(result.findings["address"]) == {FAKE, THIEF, FAKE_TOKEN}
    assert result.totals == ["10,654.321 USDT"]


def test_the_findings_of_exports_can_be_kept_too(exports, home):
    assert {row["address"] for row in rows(exports, "--keep")} == {FAKE, THIEF, FAKE_TOKEN}
    assert flagged(FAKE, THIEF, REAL) == {FAKE, THIEF}
    (kept,) = command("imports")
    CliRunner().invoke(app, ["withdraw", kept["id"]], catch_exceptions=False)
    assert flagged(FAKE, THIEF) == set()


def test_mended_exports_replace_the_kept_scan_of_the_wrong_ones(exports):
    scan(exports, "--keep")
    tokens = exports / f"{VICTIM}_tokens.csv"
    tokens.write_text(tokens.read_text().replace(f",{THIEF},7654321098", f",{VICTIM},7654321098"))
    scan(exports, "--keep")
    assert flagged(FAKE, THIEF) == {FAKE}
    assert len(command("imports")) == 1


def test_no_all_clear_is_given_for_what_the_files_cannot_show(exports):
    (exports / f"{VICTIM}_tokens.csv").unlink()
    own = exports / f"{VICTIM}_normal.csv"
    own.write_text("\n".join(own.read_text().splitlines()[:3]))
    told = scan(exports).stdout
    assert "no loss" not in told
    assert "The export of token transfers is missing, so tokens that others took are unseen." in told


def dump(path, *payments, seconds=12):
    """BigQuery's transactions, of payments (block, sender, receiver, wei)."""
    columns = ("block_number", "from_address", "to_address", "value")
    frame = pl.DataFrame(payments, columns, orient="row").with_columns(
        hash=pl.Series([f"0x{payment[0]:024x}{payment[1][2:]}" for payment in payments]),
        block_timestamp=pl.from_epoch(1_705_000_000 + (seconds * pl.col("block_number")).cast(int)),
        input=pl.lit("0x"),
        transaction_index=0,
        nonce=1,
        receipt_status=1,
    )
    frame.write_parquet(path)
    return path


def test_dumps_are_kept_only_on_request_and_then_join_up(tmp_path, home):
    first = dump(tmp_path / "first.parquet", (1, VICTIM, REAL, 10**18), (2, THIEF, ROUTER, 10**18))
    second = dump(tmp_path / "second.parquet", (7000, FAKE, VICTIM, 10**9), (7001, THIEF, ROUTER, 10**18))
    assert [row["address"] for row in rows(first, second)] == [FAKE]
    assert not home.root.exists()
    assert rows(first, "--keep") == []
    assert [row["address"] for row in rows(second, "--keep")] == [FAKE]
    assert flagged(FAKE, REAL) == {FAKE}


def test_blocks_of_one_second_do_not_overwrite_each_other(tmp_path, monkeypatch):
    monkeypatch.setenv("PHISH_CHAIN_ID", "42161")
    payments = [(1, VICTIM, REAL, 10**18), (2, THIEF, ROUTER, 10**18), (900, FAKE, VICTIM, 10**9)]
    for payment in payments:
        others = (payment[0], address(payment[0]), address("someone"), 1)
        path = dump(tmp_path / f"{payment[0]}.parquet", payment, others, seconds=0.25)
        scan(path, "--keep")
    assert flagged(FAKE) == {FAKE}


def test_another_chain_is_scanned_in_its_own_coin(tmp_path, monkeypatch):
    monkeypatch.setenv("PHISH_CHAIN_ID", "56")
    payments = (1, VICTIM, REAL, 10**18), (2, FAKE, VICTIM, 10**9), (3, VICTIM, FAKE, 3 * 10**18), (4, THIEF, ROUTER, 1)
    result = scan(dump(tmp_path / "blocks.parquet", *payments))
    assert "was paid 3 BNB" in result.stdout
    assert "trained on mainnet only" in result.stderr


@pytest.mark.parametrize("arguments", [(), ("a.csv", "--blocks", "1:2")])
def test_it_takes_either_files_or_blocks(arguments):
    with pytest.raises(PhishError, match="either the files to scan, or --blocks"):
        scan(*arguments)


@pytest.fixture
def node(monkeypatch):
    """A node of 250 blocks, in which a payment and its look-alike lie in different pieces."""
    chain = TinyChain(finalized=249)
    chain.pay(int(VICTIM, 16), int(REAL, 16), 10)
    chain.pay(int(FAKE, 16), int(VICTIM, 16), 240, wei=1)
    with closing(LocalNode(chain)) as server:
        monkeypatch.setenv("PHISH_RPC_URL", f"{server.url}/v3/{KEY}")
        monkeypatch.setenv("PHISH_RPC_CALLS_PER_SECOND", "5000")
        monkeypatch.setenv("PHISH_RETRY_SECONDS", "0.001")
        yield server


def test_a_range_of_blocks_is_scanned_from_the_node(node, home, monkeypatch):
    monkeypatch.setattr(scanning, "_FETCHED_AHEAD", scanning._FETCHED_AHEAD / 30)
    result = scan("--blocks", "0:249", "--format", "json")
    assert [row["address"] for row in json.loads(result.stdout)] == [FAKE]
    assert "Scanned 250 blocks with 2 transactions" in result.stderr
    assert rows("--blocks", "-100:") == []
    assert not home.warehouse.exists()


def test_blocks_that_cannot_be_read_fail_the_scan_by_name(node, monkeypatch):
    answer = node.answer
    monkeypatch.setattr(
        node, "answer", lambda *sent: Reply(status=502) if '"0x7"' in json.dumps(sent[2]) else answer(*sent)
    )
    with pytest.raises(PhishError, match=r"The scan is incomplete\. Blocks 0:49 were not read"):
        scan("--blocks", "0:249")


@pytest.mark.slow
def test_the_real_blocks_at_once_and_piece_by_piece(real_data, monkeypatch, home):
    findings = pl.DataFrame(rows(real_data / "blocks"))
    monkeypatch.setattr(screening, "MOVES_AT_ONCE", 1)
    monkeypatch.setattr("phish_assets.parts.PART_ROWS", 40_000)
    assert findings.to_dicts() == rows(real_data / "blocks")
    assert not home.root.exists()
    listed = pl.read_csv(real_data / "blocks-listed.csv").filter(pl.col("step").is_in(["pull", "payable_lure"]))
    assert listed["hash"].is_in(findings["transactions"].explode().implode()).mean() >= 0.7
    assert findings.filter(kind="address_poisoning").height > 250


@pytest.mark.slow
def test_a_range_is_split_over_dask(node, monkeypatch):
    from distributed import LocalCluster

    here = rows("--blocks", "0:249")
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        monkeypatch.setenv("PHISH_DASK_ADDRESS", cluster.scheduler_address)
        assert rows("--blocks", "0:249") == here != []
        assert cluster.scheduler.n_tasks == 3
