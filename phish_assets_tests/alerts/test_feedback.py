import re
from pathlib import Path

import pytest

from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.clock import today
from phish_assets.errors import PhishError
from phish_assets.pages.report import write_report
from phish_assets.store.histories import read_dataset
from phish_assets.store.load import load
from phish_assets.store.warehouse import named_query, query, user_query
from phish_assets_tests.alerts.nights import (
    AWKWARD,
    command,
    copy_home,
    csv_of,
    flag,
    land_list,
    land_names,
    numbers,
    rows_of,
    run_night,
)
from phish_assets_tests.helpers import DAY2, address


def queue():
    return sorted(numbers(rows_of("alerts")))


@pytest.mark.slow
def test_normal_clears_an_alert_at_once_and_for_good_until_undone(reviewed):
    land_list(reviewed, DAY2, "darklist", "phishing", 1)
    command("label", address(1), "normal", "--note", "our own sale")
    assert queue() == [2, 3]
    run_night(reviewed, DAY2)
    assert queue() == [2, 3]
    assert "1 dismissed (1 of them on a phishing list)" in command("alerts").stderr
    (dismissed,) = rows_of("alerts", "--show", "dismissed")
    kept = [dismissed[name] for name in ("known_label", "note", "labelled_on", "lists")]
    assert kept == ["normal", "our own sale", str(today()), "darklist: phishing"]
    command("label", address(1), "--undo")
    assert numbers(rows_of("alerts", "--show", "listed")) == [1]
    assert rows_of("label") == []


def test_an_alert_is_confirmed_by_its_id_and_feeds_training(reviewed):
    alert = rows_of("alerts")[0]
    command("label", alert["id"].upper(), "Phishing")
    assert [a["id"] for a in rows_of("alerts", "--show", "confirmed")] == [alert["id"]]
    assert len(queue()) == 2
    dataset = read_dataset(reviewed, today())
    assert dataset.accounts.filter(dataset.is_phishing)["address"].to_list() == [alert["address"]]


def test_the_last_word_stands_and_survives_a_rebuilt_store(home):
    for label in ("normal", "phishing", "normal"):
        command("label", address(1), label, "--note", f"seems {label}")
    command("label", address(1), "normal")
    home.warehouse.unlink()
    load(home, today())
    assert [(row["label"], row["note"]) for row in rows_of("label")] == [("normal", "seems normal")]


@pytest.mark.slow
def test_files_are_labelled_and_undone(reviewed, tmp_path):
    (tmp_path / "mine.csv").write_text(f"address;label;note\n{address(1)};normal;sale\n{address(2)};phishing;\n")
    command("label", "mine.csv", "--note", "monday")
    assert [(row["label"], row["note"]) for row in rows_of("label")] == [("normal", "sale"), ("phishing", "monday")]
    command("label", "--accounts", "mine.csv", "--undo")
    (tmp_path / "queue.csv").write_text(command("alerts", "--format", "csv").stdout)
    command("label", "queue.csv", "unsure")
    assert [row["label"] for row in rows_of("label")] == ["unsure"] * 3
    command("label", "queue.csv", "normal")
    assert queue() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([address(1)], "end with phishing or normal"),
        ([address(1), "fine"], '"fine" is not an address'),
        (["0x12", "normal"], '"0x12"'),
        (["normal"], "Name an address"),
        ([address(0), "normal"], "zero address"),
        ([address(1), "normal", "--undo"], "either normal or --undo"),
        (["A-0123456789", "normal"], "no alert A-0123456789"),
        (["bare.txt"], "has no label column"),
        (["mixed.csv", "normal"], "phishing, not normal"),
        (["broken.csv"], "line 3"),
        (["torn.csv"], "both phishing and normal"),
    ],
)
def test_a_doubtful_request_labels_nothing(home, tmp_path, arguments, message):
    (tmp_path / "bare.txt").write_text(address(1))
    (tmp_path / "mixed.csv").write_text(f"address,label\n{address(1)},normal\n{address(2)},phishing\n")
    (tmp_path / "torn.csv").write_text(f"address,label\n{address(1)},normal\n{address(1)},phishing\n")
    (tmp_path / "broken.csv").write_text(f"address,label\n{address(1)},normal\n{address(2)},maybe\n")
    with pytest.raises(PhishError, match=re.escape(message)):
        command("label", *arguments)
    assert rows_of("label", "--history") == []


def test_notes_stay_text_in_sql_csv_and_tables(reviewed):
    for account, note in enumerate(AWKWARD, 1):
        command("label", address(account), "normal", f"--note={note}")
    assert user_query(reviewed, "SELECT note FROM analyst_labels ORDER BY address")["note"].to_list() == AWKWARD
    assert {row["note"] for row in csv_of("alerts", "--show", "dismissed")} == {"'=1+1", *AWKWARD[1:3]}
    assert len(command("label").stdout.splitlines()) == 1 + len(AWKWARD)


def test_the_demo_takes_labels_of_its_own_accounts_only(first_night, home):
    copy_home(first_night, home.demo)
    home.demo.simulation.write_text("{}")
    command("label", address(1), "normal")
    assert queue() == [2, 3]
    command("label", address(555), "phishing")
    assert user_query(home, "SELECT address FROM analyst_labels").item() == address(555)


@pytest.mark.slow
def test_unsure_takes_a_label_out_of_training_and_earlier_ones_stay_visible(reviewed, monkeypatch):
    monkeypatch.setenv("PHISH_ANALYST", "ana")
    command("label", address(1), "phishing", "--note", "looks bad")
    monkeypatch.setenv("PHISH_ANALYST", "ben")
    command("label", address(1), "unsure", "--note", "a sale?")
    assert (queue(), numbers(rows_of("alerts", "--show", "unsure"))) == ([2, 3], [1])
    assert user_query(reviewed, "FROM labeled_accounts").is_empty()
    said = [(row["label"], row["author"], row["note"]) for row in rows_of("label", "--history", address(1))]
    assert said == [("unsure", "ben", "a sale?"), ("phishing", "ana", "looks bad")]
    assert "phishing, by ana: looks bad" in command("explain", address(1)).stdout


def test_labelling_a_service_as_phishing_asks_first(home):
    land_names(home, DAY2, {1: "Big Exchange", 2: "Other Exchange"}, service=True)
    for answer in ("", "n\n"):
        with pytest.raises(PhishError, match=r"Big Exchange.*Pass --yes"):
            command("label", address(1), address(3), "phishing", input=answer)
    assert rows_of("label") == []
    command("label", address(1), "phishing", input="y\n")
    command("label", address(2), "phishing", "--yes")
    assert numbers(rows_of("label")) == [1, 2]


@pytest.mark.slow
def test_a_label_refreshes_the_report_and_its_precision(home, monkeypatch):
    monkeypatch.setenv("PHISH_DESK_URL", "https://desk.example")
    kinds = [["payment_scam"]] * 4 + [["payment_scam", "approval_theft"], ["payable_lure"]]
    flag(home, DAY2, dict.fromkeys(range(1, 7), 0.9), kinds=kinds)
    page = write_report(home, Queue.of(home), ReviewSettings())
    assert f'href="https://desk.example/accounts/{address(1)}"' in page.read_text()
    Path("mine.csv").write_text(
        f"address,label\n{address(1)},normal\n" + "".join(f"{address(n)},phishing\n" for n in (2, 3, 5, 99))
    )
    command("label", "mine.csv")
    command("label", address(4), "unsure")
    assert address(1) not in page.read_text()
    assert query(home, named_query("review_precision"), day=DAY2).rows() == [
        ("2026-03", "approval_theft", 1, 0, 0, 1.0),
        ("2026-03", "payment_scam", 3, 1, 1, 0.75),
    ]
    assert ">75%<" in page.read_text()
    assert "Only reviewed alerts count" in page.read_text()
