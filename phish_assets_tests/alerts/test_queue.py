import hashlib
import tempfile
from datetime import datetime, time, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phish_assets.alerts.flagging import raise_alerts
from phish_assets.alerts.queue import Queue
from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query
from phish_assets_tests.alerts.nights import (
    AWKWARD,
    LAUNDERER,
    MODEL,
    SCAMS,
    command,
    csv_of,
    flag,
    hash_of,
    land_histories,
    land_list,
    land_names,
    numbers,
    rows_of,
    run_night,
    scam,
)
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address, tx


def test_an_alert_has_its_id_takings_and_real_transactions(reviewed):
    alerts = rows_of("alerts")
    assert sorted(numbers(alerts)) == list(SCAMS)
    assert [alert["rank"] for alert in alerts] == [1, 2, 3]
    first = next(alert for alert in alerts if alert["address"] == address(1))
    assert first["id"] == "A-" + hashlib.sha256(address(1).encode()).hexdigest()[:10]
    assert (first["status"], first["eth_received"], first["senders"]) == ("new", 10 * 8.5, 40)
    history = {hash_of(1, n): row for n, row in enumerate(scam(1))}
    assert first["evidence"]
    for shown in first["evidence"]:
        row = history[shown["hash"]]
        assert shown["eth"] == pytest.approx(row["value_wei"] / 1e18)
        assert shown["time"] == row["block_time"].isoformat()
        assert shown["counterparty"] == row["from_address" if shown["direction"] == "in" else "to_address"]
        assert shown["url"] == f"https://etherscan.io/tx/{shown['hash']}"
    assert first["evidence"][0]["url"] in command("alerts", "--evidence").stdout
    assert first["id"] in command("alerts").stdout


@pytest.mark.slow
def test_new_victims_change_an_alert_but_dust_does_not(reviewed):
    later = 600 * 40 + 7300
    land_histories(
        reviewed, DAY2, {1: [*scam(1), tx(77, 1, 2, later)], 2: [*scam(2), tx(77, 2, "1e-9", later)], 4: scam(4)}
    )
    run_night(reviewed, DAY2)
    alerts = {alert["address"]: alert for alert in rows_of("alerts")}
    assert [alerts[address(n)]["status"] for n in (1, 2, 3, 4)] == ["changed", "unchanged", "unchanged", "new"]
    assert alerts[address(1)]["change"].startswith("senders +1; ETH +2.000")
    assert alerts[address(1)]["first_flagged"] == str(DAY1)
    assert {alert["eth_received"] for alert in rows_of("alerts", "--date", DAY1)} == {85}


def test_the_budget_cuts_by_rank_and_cleared_alerts_follow(home, monkeypatch):
    flag(home, DAY1, {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6})
    flag(home, DAY3, {1: 0.2, 2: 0.81, 3: 0.99, 4: 0.6})
    monkeypatch.setenv("PHISH_REVIEW_BUDGET", "2")
    shown = [(int(a["address"], 16), a["rank"], a["status"], a["score"], a["change"]) for a in rows_of("alerts")]
    assert shown == [
        (3, 1, "changed", 0.99, "score was 0.700"),
        (2, 2, "unchanged", 0.81, None),
        (1, None, "cleared", 0.2, "score was 0.900"),
    ]
    assert "3 to review, of which the budget admits 2" in command("alerts").stderr
    assert numbers(rows_of("alerts", "--budget", 0)) == [3, 2, 4, 1]


@pytest.mark.slow
@settings(max_examples=4)
@given(st.lists(st.sets(st.integers(1, 5)), min_size=3, max_size=3), st.permutations(range(3)))
def test_statuses_follow_the_dates_in_whatever_order_they_ran(flagged, order):
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        for night in order:
            flag(home, DAY1 + timedelta(night), {n: 0.9 if n in flagged[night] else 0.1 for n in range(1, 6)})
        for night, (before, now) in enumerate(zip([set(), *flagged], flagged, strict=False)):
            queue = Queue.of(home, DAY1 + timedelta(night))
            found = [set(numbers(queue.view(name).to_dicts())) for name in ("open", "new", "cleared")]
            assert found == [now, now - before, before - now]


@pytest.mark.slow
def test_running_a_night_again_changes_nothing(reviewed):
    def tables():
        return [query(reviewed, f"FROM {name} ORDER BY ALL").rows() for name in ("flagged_accounts", "alert_nights")]

    before = tables()
    run_night(reviewed, DAY1)
    assert tables() == before


@pytest.mark.slow
def test_listed_accounts_and_services_are_kept_apart_and_counted(reviewed):
    land_list(reviewed, DAY2, "darklist", "phishing", 1)
    land_names(reviewed, DAY2, {2: "Big Exchange"}, service=True)
    land_list(reviewed, DAY2, "sample", "normal", 3)
    (open_alert,) = rows_of("alerts")
    assert (open_alert["address"], open_alert["known_label"]) == (address(3), "normal")
    assert [(a["address"], a["lists"]) for a in rows_of("alerts", "--show", "listed")] == [
        (address(1), "darklist: phishing")
    ]
    assert [a["name"] for a in rows_of("alerts", "--show", "services")] == ["Big Exchange"]
    assert "1 already listed, 1 known services" in command("alerts").stderr
    assert len(rows_of("alerts", "--date", DAY1)) == 3  # that night knew none of these lists


def test_counterparties_are_named_and_flagged(reviewed):
    land_names(reviewed, DAY1, {LAUNDERER: AWKWARD[2]})
    land_list(reviewed, DAY1, "darklist", "phishing", LAUNDERER)
    alert = rows_of("alerts")[0]
    assert alert["reasons"].endswith("85 ETH went to '; --")
    (peer,) = alert["flagged_counterparties"]
    assert (peer["counterparty"], peer["suspicion"]) == (address(LAUNDERER), "on a phishing list")
    assert (peer["eth_in"], peer["eth_out"]) == (0, 84.999)
    assert f"{address(LAUNDERER)} (on a phishing list)" in csv_of("alerts")[0]["flagged_counterparties"]
    command("label", address(LAUNDERER), "normal")
    assert rows_of("alerts")[0]["flagged_counterparties"] == []


def test_links_follow_the_chain_and_are_absent_for_a_simulation(reviewed, monkeypatch):
    for name, value in {"CHAIN_ID": "424242", "CHAIN_COIN": "ETH", "BLOCK_SECONDS": "12"}.items():
        monkeypatch.setenv(f"PHISH_{name}", value)
    assert rows_of("alerts")[0]["url"] is None
    monkeypatch.setenv("PHISH_LINK_URL", "https://explorer.example/")
    assert rows_of("alerts")[0]["url"].startswith("https://explorer.example/address/0x")
    reviewed.simulation.write_text("{}")
    assert "http" not in command("alerts", "--format", "json").stdout


@pytest.mark.slow
def test_a_night_that_was_not_run_is_an_error_and_an_empty_one_is_not(home):
    with pytest.raises(PhishError, match="No night has been run"):
        command("alerts")
    run_night(home, DAY1)
    assert rows_of("alerts") == []
    assert command("alerts", "--format", "csv").stdout.startswith("rank,id,address")
    with pytest.raises(PhishError, match=f"phish run --date {DAY2}"):
        command("alerts", "--date", DAY2)


def test_stale_scores_raise_no_alerts(reviewed):
    land_histories(reviewed, DAY1, {4: scam(4)})
    with pytest.raises(PhishError, match="missing or out of date"):
        raise_alerts(take_snapshot(reviewed, DAY1), DAY1, MODEL)


def test_a_scam_that_is_still_running_outranks_a_surer_one_that_is_over(home):
    days_ago = [datetime.combine(DAY1, time()) - timedelta(days) for days in (31, 29, 1)]
    flag(home, DAY1, {1: 0.99, 2: 0.7, 3: 0.6}, last_active=days_ago)
    assert numbers(rows_of("alerts")) == [2, 3, 1]
