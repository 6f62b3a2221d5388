from dataclasses import replace

import polars as pl
import pytest
from scipy.stats import binomtest

from phish_assets.alerts.labels import state_labels
from phish_assets.clock import today
from phish_assets.detectors import registry
from phish_assets.detectors.detector import Detector, Sign
from phish_assets.engine.answers import assess_store
from phish_assets.investigation.measuring import measure_flags, night_scorecard, rule_kinds
from phish_assets.models.package import export_champion
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.warehouse import replace_date
from phish_assets.training.scorecard import scorecard, with_interval
from phish_assets_tests.alerts.nights import MODEL, land_histories, land_list
from phish_assets_tests.helpers import DAY1, DAY2, address, tx


def observe(unit):
    rows = unit.facts["transactions"]
    return rows.select("hash", "block_time", sign=pl.lit("paid"), address="to_address", victim="from_address")


def judge(evidence, standings):
    """Flags whoever 90 paid, whoever a listed account paid, and whoever is listed."""
    listed = standings.listed.implode()
    rules = {
        "paid": pl.col("victim") == address(90),
        "paid_by_listed": pl.col("victim").is_in(listed),
        "is_listed": pl.col("address").is_in(listed),
    }
    return pl.concat(evidence.filter(rule).with_columns(sign=pl.lit(sign)) for sign, rule in rules.items())


@pytest.fixture
def world(home, monkeypatch):
    """90 pays 1, 2, 3 and 5. 1 pays 6, and 91 pays 4 and 7. The lists call 1, 2, 6 and 7 phishing, 3 and 4 normal."""
    toy = Detector("toy", [Sign(name, "", 0.5) for name in ("paid", "paid_by_listed", "is_listed")], judge, observe)
    monkeypatch.setitem(registry.plugins()[0], "toy", toy)
    payers = {1: 90, 2: 90, 3: 90, 5: 90, 6: 1, 4: 91, 7: 91}
    land_histories(home, DAY1, {account: [tx(payer, account, 0.01, account)] for account, payer in payers.items()})
    land_list(home, DAY1, "users", "normal", 3, 4)
    kinds = {"address": [*map(address, (1, 2, 6, 7))], "label": "phishing", "kind": ["toy", None, "toy", "toy"]}
    land(home, "scams", DAY1, {"labels": pl.DataFrame(kinds)})
    load(home, DAY1)
    export_champion(home.champion, MODEL)
    return home


def night(home, day, **modes):
    home = replace(home, detectors=tuple(modes.items()))
    replace_date(home, day, champions=pl.DataFrame({"version": [MODEL.version]}))
    measure_flags(home, day)
    return night_scorecard(home, day)


def test_each_sign_is_measured_without_its_own_labels(world):
    card = night(world, DAY1)
    assert card.rows.filter(kind="toy")["sign", "flagged", "precision", "recall"].rows() == [
        (None, 6, 3 / 4, 2 / 3),
        ("is_listed", 4, None, 0),
        ("paid", 4, 2 / 3, 1 / 3),
        ("paid_by_listed", 1, 1, 1 / 3),
    ]
    assert "too few labelled flags (1) to tell a precision of 21% from 100%" in card.rows["remark"]
    lure = card.rows.filter(kind="payable_lure").row(0, named=True)
    assert lure["recall"] is None and lure["remark"].startswith("no labels")
    assert card.rows.filter(kind="any")["recall"].item() == 3 / 4
    alarms = card.false_alarms.filter(sign="paid")
    assert alarms["population", "accounts", "flagged", "rate"].rows() == [("users", 2, 1, 0.5)]
    assert rule_kinds(world, DAY1, MODEL).filter(kind="toy").row(0) == ("toy", 2, 1 / 3, 1, 0.5, None)


def test_a_shadow_is_measured_and_a_change_lists_its_flags_with_their_labels(world):
    shadow = night(world, DAY1, toy="shadow")
    assert shadow.rows.filter(sign="paid")["mode", "flagged"].row(0) == ("shadow", 4)
    assert shadow.rows.filter(kind="any")["flagged"].item() == 0 and shadow.changes.is_empty()
    for _ in range(2):
        card = night(world, DAY2, paid="off")
        assert [(int(who, 16), *rest) for who, *rest in card.changes["address", "change", "label"].rows()] == [
            (1, "lost", "phishing"),
            (2, "lost", "phishing"),
            (3, "lost", "normal"),
            (5, "lost", None),
        ]
    assert card.rows.filter(sign="paid")["lost"].item() == 4
    assert night(world, DAY2).changes["change"].to_list() == ["gained"] * 4


def test_the_analysts_verdicts_move_a_score_from_the_next_run_on(world):
    def score():
        return assess_store(world, today(), [address(5)], MODEL).scores["score"].item()

    night(world, DAY1)
    state_labels(world, pl.DataFrame({"address": [address(3)], "label": "normal"}), "ada")
    assert score() == 0.5
    night(world, today())
    assert score() == 0.4  # (4 * 0.5 + 0) / (4 + 1)


def test_a_label_that_a_model_learnt_from_does_not_measure_it():
    rows = pl.DataFrame({"kind": "model", "sign": [None, "s"], "version": "1", "mode": "on"})
    flags = pl.DataFrame({"kind": "model", "sign": "s", "address": ["a", "b"], "flagged": True, "unaided": True})
    labels = pl.DataFrame(
        {"address": ["a", "b"], "label": ["phishing", "normal"], "taught": ["model", None], "kinds": [["model"], []]}
    ).with_columns(source=pl.lit("list"), held=True)
    changes = flags.clear().with_columns(change=pl.lit("lost"))
    assert set(scorecard(rows, flags, labels, changes).rows["flagged", "precision", "labels"].rows()) == {(2, 0, 0)}


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (3, 3), (8, 10), (1, 5000)])
def test_intervals_are_wilsons(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    found = pl.select(with_interval("share", pl.lit(hits), pl.lit(trials))).row(0)
    assert found == pytest.approx((hits / trials, *expected), abs=1e-6)
