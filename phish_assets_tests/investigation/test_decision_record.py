import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from phish_assets.investigation.decision_record import night_decision, record_decisions, recorded_decisions
from phish_assets.investigation.decisions import decide
from phish_assets.store.records import FILE
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address
from phish_assets_tests.investigation.scenes import assessed, label, pay, scene, store

FACTS = scene([pay(80, 1, 5, 1), pay(77, 2, 5, 2)], held=[1, 2], names={80: ("Sanctioned", False)})


def ask(home, numbers, night=None, **accused):
    decided = decide(assessed(home, numbers, **accused), home)
    record_decisions(home, decided, "night" if night else "score", night)
    return decided.scores


def test_a_decision_reads_the_same_after_a_list_a_label_and_a_detector_changed(home):
    given = ask(store(home, FACTS), [1, 2])
    before = recorded_decisions(home)
    assert before.select(given.columns).equals(given)

    store(home, scene([], listed=[2]), source="a list")
    label(home, 1, "phishing")
    ask(replace(home, detectors=(("payable_lure", "off"),)), [1, 2])
    after = recorded_decisions(home)
    assert after.head(2).equals(before)
    assert after["decision"].to_list() == ["review", "allow", "block", "block"]
    assert [after[name].n_unique() for name in ("data", "lists", "labels", "detectors", "rules")] == [2, 2, 2, 2, 1]
    with closing(sqlite3.connect(home.root / FILE)) as connection, pytest.raises(sqlite3.Error, match="only added to"):
        connection.execute("DELETE FROM decisions")


def test_a_night_records_what_changed_and_a_rerun_erases_nothing(home):
    def said(number, day):
        answer = night_decision(home, address(number), day)
        return answer and (answer["decision"], answer["reruns"])

    ask(store(home, FACTS), [1, 2], DAY1)
    ask(home, [1, 2], DAY2)
    ask(home, [2], flagged=[2])  # a question between two nights
    ask(home, [1, 2], DAY2, flagged=[2])
    ask(home, [2], DAY3)
    assert [said(2, day) for day in (DAY1, DAY2, DAY3)] == [("allow", 0), ("allow", 1), ("allow", 0)]
    assert [said(1, day) for day in (DAY1, DAY2, DAY3)] == [("review", 0), ("review", 1), None]
    assert recorded_decisions(home, address(2)).select("night", "decision").rows() == [
        (DAY1, "allow"),
        (None, "review"),
        (DAY2, "review"),
        (DAY3, "allow"),
    ]


def test_an_absent_home_stays_absent(home):
    ask(home, [1], facts=FACTS)
    assert recorded_decisions(home).is_empty()
    assert not home.root.exists()
