import pytest

from phish_assets.errors import PhishError
from phish_assets.pages.explanation import score_growth
from phish_assets.store.dataset import Dataset
from phish_assets.store.histories import read_dataset
from phish_assets_tests.alerts.nights import MODEL, USER, command, csv_of, land_histories, rows_of, scam
from phish_assets_tests.helpers import DAY1, DAY2, address, transactions, tx


def test_an_explanation_agrees_with_its_alert(reviewed):
    alert = rows_of("alerts")[0]
    (explained,) = rows_of("explain", alert["id"], "--date", DAY1)
    for name in ("address", "score", "reasons", "eth_received", "senders", "evidence"):
        assert explained[name] == alert[name]
    assert explained["growth"][-1]["score"] == alert["score"]
    assert explained["comparisons"]


def test_a_night_reads_the_same_after_a_label_and_a_detector_changed(reviewed, monkeypatch):
    def said():
        (row,) = rows_of("explain", address(1), "--date", DAY1)
        return [row[name] for name in ("decision", "decision_reason", "score", "kinds", "reasons", "standing")]

    before = said()
    command("label", address(1), "normal")
    monkeypatch.setenv("PHISH_DETECTORS", '{"payment_scam": "off"}')
    assert (said(), before[0]) == (before, "review")
    assert "On record since" in command("explain", address(1), "--date", DAY1).stdout
    assert rows_of("explain", address(1))[0]["decision"] == "allow"


def test_growth_is_the_score_of_each_earlier_history(reviewed):
    dataset = read_dataset(reviewed, DAY1, [address(1)])
    growth = score_growth(dataset, MODEL)
    assert growth["transactions"][0] == 5
    for count, score in growth.select("transactions", "score").gather_every(5).iter_rows():
        earlier = Dataset(dataset.accounts, dataset.histories.head(count))
        assert score == pytest.approx(MODEL.estimator.predict(earlier, [0])[0])


def test_accounts_that_are_not_flagged_are_explained_too(reviewed, monkeypatch):
    monkeypatch.setenv("PHISH_KEEP_REPORTS", "1")
    assert "Verdict: not_flagged" in command("explain", address(USER)).stdout
    land_histories(reviewed, DAY2, {20: [tx(20, 21, 0, 0)], 22: [tx(22, 21, 1, n, failed=True) for n in range(6)]})
    assert "A verdict needs 5 payments" in command("explain", address(20)).stdout
    assert csv_of("explain", address(22))[0]["eth_received"] == "0.0"
    assert [page.name for page in reviewed.reports.iterdir()] == [f"account-{address(22)}.html"]
    with pytest.raises(PhishError, match=f"No transaction of {address(21)} is held"):
        command("explain", address(21))


def test_a_long_export_is_explained_on_a_small_page_without_a_store(home, tmp_path):
    rows = transactions(scam(1, victims=20_000)).select("hash", "block_time", "from_address", "to_address", "value_wei")
    rows.write_csv(tmp_path / "export.csv")
    told = command("explain", address(1), "--transactions", "export.csv", "--out", "page.html").stdout
    assert "Received 42,500 ETH from 20,000 senders" in told
    assert (tmp_path / "page.html").stat().st_size < 300_000
    assert not home.warehouse.exists()
