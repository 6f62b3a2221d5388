import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import phish_assets
from phish_assets.models.package import BUNDLED
from phish_assets_tests.helpers import (
    address,
    disguised,
    mirrored,
    phish,
    phish_rows,
    simulated_facts,
    transactions,
    tx,
)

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


def test_verdicts_and_reasons_in_an_empty_home(home):
    scores = phish_assets.score(transactions(GIVEAWAY + SALARY + SHORT), ACCOUNTS)
    assert scores.select("verdict", "transactions").rows() == [
        ("phishing", 42),
        ("not_flagged", 24),
        ("too_little_history", 3),
        ("too_little_history", 0),
    ]
    assert "41 senders paid 114 ETH, all of them only once" in scores["reasons"][0]
    assert scores["reasons"][2] == "a verdict needs 5 transactions of value, and it has 2"
    assert scores["score"][3] is None
    assert scores["model"][0].startswith("bundled-")
    assert not home.root.exists()


def test_the_cli_agrees_with_python_and_stores_nothing(home, tmp_path):
    rows = transactions(GIVEAWAY + SALARY)
    rows.write_csv(tmp_path / "rows.csv")
    printed = phish_rows(
        "score", ACCOUNTS[0].upper().replace("0X", "0x"), ACCOUNTS[1], "--transactions", tmp_path / "rows.csv"
    )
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
    assert cause in phish("score", *arguments, succeeds=False).stderr


def test_rows_that_belong_to_nobody_are_refused():
    with pytest.raises(phish_assets.PhishError, match="whose history"):
        phish_assets.score(transactions(GIVEAWAY))


def test_dates_addresses_order_and_company_change_no_score():
    rows = simulated_facts()["transactions"]
    scores = phish_assets.score(rows)
    other = phish_assets.score(disguised(rows), mirrored(scores["address"]).to_list())
    assert other.select("score", "verdict", "reasons").equals(scores.select("score", "verdict", "reasons"))
    for account, score in scores.select("address", "score").head(15).iter_rows():
        assert phish_assets.score(rows.filter(account=account))["score"].item() == score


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
