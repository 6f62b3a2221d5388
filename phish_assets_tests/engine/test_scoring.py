import json
from contextlib import closing
from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import phish_assets
from phish_assets.chain.chains import MAINNET
from phish_assets.cli import app
from phish_assets.clock import today
from phish_assets.engine.predicting import predict
from phish_assets.models.package import BUNDLED, Model
from phish_assets.sources.files import read_frame
from phish_assets.store.load import load
from phish_assets.store.recording import record
from phish_assets_tests.chain.encoding import call
from phish_assets_tests.crawl.servers import KEY, LocalExplorer, Reply, TinyChain
from phish_assets_tests.detectors.scenes import DOLLAR, USDT, pull
from phish_assets_tests.helpers import EPOCH, address, disguised, mirrored, simulated_facts, transactions, tx

HOUR, DAY = 3600, 86_400
AMOUNTS = [1, 0.5, 2, 5, 0.7, 10, 3, 1.5, 0.62, 4]
GIVEAWAY = [tx(100 + i, 1, AMOUNTS[i % 10], i * 1500 + i * i * 40) for i in range(41)] + [tx(1, 99, 113.2791, 3 * DAY)]
SALARY = [
    row
    for month in range(12)
    for row in (tx(50, 2, 1.2345678 + month / 97, month * 30 * DAY), tx(2, 60 + month % 2, 0.8, (month * 30 + 9) * DAY))
]
SHORT = [tx(70, 3, 1, 0), tx(71, 3, 0, 5), tx(3, 72, 0.9, 50)]
ACCOUNTS = [address(number) for number in (1, 2, 3, 4)]


def command(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)])


def scored(*arguments):
    done = command("score", *arguments, "--format", "json")
    assert done.exit_code == 0, done.exception
    return json.loads(done.stdout)


def exported(rows, **columns):
    """As an explorer lists them, with call data."""
    return transactions(rows).drop("kind", "value_exact", "occurrence").with_columns(**columns)


def pulls_by(thief, receiver, owners):
    data = pl.Series(["0x" + pull(address(owner), address(receiver), 900 * DOLLAR).hex() for owner in owners])
    rows = [tx(thief, 0, 0, owner, to_address=USDT) for owner in owners]
    return exported(rows, input=data, nonce=pl.int_range(60, 60 + len(rows)), account=pl.lit(address(thief)))


def test_verdicts_and_reasons_in_an_empty_home(home):
    scores = phish_assets.score(transactions(GIVEAWAY + SALARY + SHORT), ACCOUNTS)
    assert scores.select("verdict", "transactions").rows() == [
        ("phishing", 42),
        ("not_flagged", 24),
        ("too_little_history", 3),
        ("too_little_history", 0),
    ]
    assert "41 senders paid 114 ETH, all of them only once" in scores["reasons"][0]
    assert scores["reasons"][2] == "a verdict needs 5 payments of 0.01 ETH or more, and it has 2"
    assert scores["score"][3] is None
    assert scores["model"][0].startswith("bundled-")
    assert not home.root.exists()


def test_the_cli_agrees_with_python_and_stores_nothing(home, tmp_path):
    rows = transactions(GIVEAWAY + SALARY)
    rows.write_csv(tmp_path / "rows.csv")
    printed = scored(ACCOUNTS[0].upper().replace("0X", "0x"), ACCOUNTS[1], "--transactions", tmp_path / "rows.csv")
    expected = phish_assets.score(rows, ACCOUNTS[:2])
    assert [(r["address"], r["score"], r["reasons"]) for r in printed] == expected.select(
        "address", "score", "reasons"
    ).rows()
    assert not home.root.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["0x12"], "0x12"),
        ([], "no account to score"),
        ([address(1), "--model", "magic"], "no model called magic"),
        (["--transactions", "missing.csv"], "missing.csv"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    error = command("score", *arguments).exception
    assert isinstance(error, phish_assets.PhishError) and cause in str(error)


def test_rows_that_belong_to_nobody_are_refused():
    with pytest.raises(phish_assets.PhishError, match="whose history"):
        phish_assets.score(transactions(GIVEAWAY + SALARY))


def test_dates_addresses_order_and_company_change_no_payment_score():
    def by_payments(rows, accounts=None):
        reading = read_frame(rows, accounts=accounts)
        return predict(reading.facts, accounts or reading.coverage["address"], Model.load(BUNDLED), MAINNET)

    rows = simulated_facts()["transactions"].with_columns(pl.col("block_time") - timedelta(days=1500))
    scores = by_payments(rows)
    other = by_payments(disguised(rows), mirrored(scores["address"]).to_list())
    assert other.select("score", "verdict", "reasons").equals(scores.select("score", "verdict", "reasons"))
    for account, score in scores.remove(transactions=0).select("address", "score").head(8).iter_rows():
        assert by_payments(rows.filter(account=account))["score"].item() == score


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.integers(2, 30), st.booleans(), st.sampled_from([1, 0.25]), st.integers(0, 3)),
        min_size=5,
        max_size=40,
    )
)
def test_ties_within_a_block_are_not_broken_by_address(payments):
    def score(rename):
        rows = [
            tx(*((rename(peer), 1) if inward else (1, rename(peer))), eth, block * HOUR)
            for peer, inward, eth, block in payments
        ]
        return phish_assets.score(transactions(rows), address(1))["score"].item()

    assert score(lambda peer: peer) == score(lambda peer: 100 - peer)


def test_the_bundled_model_is_small_and_holds_no_address():
    files = [path for path in BUNDLED.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 5_000_000
    assert not any("0x" in path.read_text() for path in files if path.suffix != ".npz")
    assert 0.5 < json.loads((BUNDLED / "model.json").read_text())["threshold"] < 1


def test_a_finding_gives_the_verdict_however_short_the_history():
    (row,) = phish_assets.score(pulls_by(7, 8, [20, 21])).to_dicts()
    assert (row["verdict"], row["kinds"], row["decision"]) == ("phishing", ["approval_theft"], "review")
    assert row["reasons"] == f"it took other people's tokens for {address(8)} (2 transactions, 2 victims)"


def test_python_takes_token_transfers_beside_transactions():
    approvals = pl.Series(["0x" + call("approve", ["address", "uint256"], address(9), 1).hex()] * 3)
    own = exported([tx(7, 30 + n, 0, HOUR + n) for n in range(3)], input=approvals)
    tokens = pl.DataFrame(
        {
            "transaction_hash": f"0x{100 + n:064x}",
            "block_timestamp": EPOCH + timedelta(seconds=n),
            "token_address": address(30 + n),
            "from_address": address(40 + n),
            "to_address": address(7),
            "value": str(5 * 10**18),
        }
        for n in range(3)
    )
    assert phish_assets.score(own, address(7))["kinds"].to_list() == [[]]
    assert phish_assets.score([own, tokens], address(7))["kinds"].to_list() == [["approval_theft"]]


def paid_in(token, unit, rows, signed=True):
    """The payments as transfers of a token, and the account's own calls that sent it on."""
    listed = transactions(rows).with_columns(account=pl.lit(address(1)))
    amounts = pl.Series([str(int(wei) * unit // 10**18) for wei in listed["value_wei"]])
    moved = listed.select(
        "account",
        "from_address",
        "to_address",
        transaction_hash="hash",
        block_timestamp="block_time",
        token_address=pl.lit(token),
        value=amounts,
    )
    calls = listed.filter(from_address=address(1)).with_columns(to_address=pl.lit(token), value_wei=0)
    gas_money = transactions([tx(99, 1, 0.005, 0, hash=f"0x{2**200:064x}")]).with_columns(account=pl.lit(address(1)))
    return [pl.concat([gas_money, calls], how="vertical_relaxed") if signed else gas_money, moved]


@pytest.mark.parametrize(
    ("token", "unit", "signed", "kinds"),
    [
        (USDT, 1000 * DOLLAR, True, ["payment_scam"]),
        (USDT, 2 * DOLLAR, True, []),  # the largest payment is 20 dollars
        (address(77), 10**21, True, ["payment_scam"]),
        (address(77), 10**21, False, []),  # a token that the account never touched can tell any story
    ],
)
def test_a_giveaway_in_tokens_is_a_payment_scam_unless_anyone_could_have_staged_it(token, unit, signed, kinds):
    (row,) = phish_assets.score(paid_in(token, unit, GIVEAWAY, signed), address(1), unit="wei").to_dicts()
    assert row["kinds"] == kinds
    assert ("it was paid tokens in the pattern of a payment scam (" in row["reasons"]) == bool(kinds)


def test_tokens_are_not_judged_unless_the_accounts_own_transactions_can_tell_purchases_apart():
    own, moved = paid_in(USDT, 1000 * DOLLAR, GIVEAWAY)
    bought = moved.select("account", hash="transaction_hash", block_time="block_timestamp").with_columns(
        from_address="account", to_address=pl.lit(address(98)), value_wei=0
    )
    for frames in ([moved], [own.drop("hash"), moved], [bought, moved]):
        assert phish_assets.score(frames, address(1), unit="wei")["kinds"].to_list() == [[]]


def test_a_forged_token_cannot_accuse_a_victim_who_was_lured_into_calling_it():
    own, moved = paid_in(address(77), 10**21, GIVEAWAY)
    claim = pl.when(to_address=address(77)).then(pl.lit("0x" + call("claim", []).hex()))
    lured = own.drop("kind").with_columns(input=claim)
    assert phish_assets.score([lured, moved], address(1), unit="wei")["kinds"].to_list() == [[]]


def test_wages_in_tokens_from_two_employers_are_no_scam():
    wages = [
        row
        for month in range(12)
        for row in (tx(50 + month // 6, 1, 2.345 + month / 97, month * 30 * DAY), tx(1, 60, 2, (month * 30 + 9) * DAY))
    ]
    assert phish_assets.score(paid_in(USDT, 1000 * DOLLAR, wages), address(1), unit="wei")["kinds"].to_list() == [[]]


@pytest.mark.parametrize(("senders", "kinds"), [(1, []), (3, ["payment_scam"])])
def test_mixing_other_peoples_money_is_flagged_and_ones_own_is_not(senders, kinds):
    rows = [tx(20 + n % senders, 7, 4, n * 40 * DAY) for n in range(3)] + [tx(7, 9, 10, 200 * DAY)]
    data = pl.Series(["0x"] * 3 + ["0x" + call("deposit", ["bytes32"], b"n" * 32).hex()])
    assert phish_assets.score(exported(rows, input=data), address(7))["kinds"].to_list() == [kinds]


def test_an_account_alone_gets_what_other_histories_show_of_it(home):
    payments = transactions([*GIVEAWAY, tx(8, 50, 1, DAY)]).with_columns(pl.col("hash").str.replace("0x0", "0xf"))
    frames = [pulls_by(7, 8, [20, 21]), payments.with_columns(account=pl.Series([address(1)] * 42 + [address(8)]))]
    columns = ["address", "score", "verdict", "kinds", "decision", "reasons"]
    from_files = phish_assets.score(frames).select(columns)
    assert from_files["kinds"].to_list() == [["payment_scam"], ["approval_theft"], ["approval_theft"]]
    record(home, "files", today(), read_frame(frames).copies)
    load(home, today())
    assert pl.DataFrame(scored()).select(columns).sort("address").equals(from_files)
    assert pl.DataFrame(scored(address(8))).select(columns).equals(from_files.tail(1))


def test_the_worst_decision_comes_first_and_a_sanction_shows(home, tmp_path):
    transactions(GIVEAWAY + SALARY).write_csv(tmp_path / "rows.csv")
    for source, name in (("ofac", "Sanctioned"), ("tags", "Some Wallet")):
        names = pl.DataFrame({"address": [address(4)], "name": [name], "service": [False]})
        record(home, source, today(), {"names": names})
    files = ["--transactions", tmp_path / "rows.csv"]
    rows = scored(address(2), address(1), address(4), *files)
    assert [(row["address"], row["decision"]) for row in rows] == [
        (address(4), "block"),
        (address(1), "review"),
        (address(2), "allow"),
    ]
    assert "sanctions" in rows[0]["decision_reason"]
    for account, limit, code in ((4, "review", 3), (1, "review", 3), (1, "block", 0), (2, "review", 0)):
        assert command("score", address(account), *files, "--fail-on", limit).exit_code == code


def test_a_bad_address_or_a_failed_fetch_loses_no_batch(home, tmp_path, monkeypatch):
    (tmp_path / "batch.txt").write_text(f"{address(1)}\n0x12345\n{address(3)}\n")
    with closing(LocalExplorer(TinyChain())) as explorer:
        explorer.trouble = lambda query: query.get("address") == address(3) and Reply(b"", 502)
        variables = {"explorer_url": f"{explorer.url}/v2/api", "explorer_api_key": KEY, "retry_seconds": 0.001}
        for name, value in (variables | {"explorer_calls_per_second": 2000}).items():
            monkeypatch.setenv(f"PHISH_{name.upper()}", str(value))
        assert "0x12345" in str(command("score", "--accounts", "batch.txt").exception)
        done = command("score", "nonsense", "--accounts", "batch.txt", "--skip-bad", "--format", "json")
    assert "0x12345" in done.stderr and "nonsense" in done.stderr
    failed, fetched = json.loads(done.stdout)
    assert (failed["address"], failed["decision"], fetched["decision"]) == (address(3), "review", "allow")
    assert "502" in failed["decision_reason"]


def test_another_chain_has_its_coin_and_a_warning(monkeypatch):
    monkeypatch.setenv("PHISH_CHAIN_ID", "137")
    reasons = phish_assets.score(transactions(GIVEAWAY), address(1))["reasons"].item()
    assert " POL" in reasons and " ETH" not in reasons
    assert reasons.endswith("trained on Ethereum mainnet only")


@pytest.mark.slow
def test_a_real_export_read_in_parts_gets_the_same_answers(real_data, monkeypatch):
    frames = [pl.read_parquet(path) for path in sorted((real_data / "early-2022").glob("*.parquet"))]
    whole = phish_assets.score(frames)
    monkeypatch.setenv("PHISH_UNIT_ROWS", "20000")
    monkeypatch.setattr("phish_assets.parts.PART_ROWS", 10_000)  # so that the merged rows lie on disk
    in_parts = phish_assets.score(frames)
    assert whole["kinds"].explode().drop_nulls().n_unique() >= 3
    assert in_parts.sort("address").equals(whole.sort("address"))


def test_a_new_wallet_that_one_payer_funds_is_no_scam():
    rows = [tx(8, 7, 1, 0), tx(8, 7, 2, 60), tx(7, 9, 1, 600), tx(7, 10, 1.99, 700)]
    assert phish_assets.score(transactions(rows), address(7))["verdict"].item() == "too_little_history"
