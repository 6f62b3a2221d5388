from dataclasses import replace

import polars as pl
import pytest

from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.finding import FINDINGS, Context, findings_of
from phish_assets.engine.assessment import Assessment
from phish_assets.investigation.decisions import decide
from phish_assets_tests.helpers import address, phish, phish_rows
from phish_assets_tests.investigation.scenes import flag, label, pay, scene, store, victims_of

SCAM, MULE, SHOP, VICTIM, DUSTED, CUSTOMER, SANCTIONED, REFUNDED, EXCHANGE, UNKNOWN = range(1, 11)
ROWS = [
    *victims_of(SCAM, 1, count=10),
    pay(VICTIM, SCAM, 2, 20),
    *(pay(REFUNDED, SCAM, 2, 21), pay(SCAM, REFUNDED, 2, 22)),
    pay(SCAM, MULE, 6, 23),
    *(pay(SCAM, SHOP, 3, 24), pay(77, SHOP, 9, 25)),  # a quarter of the shop's money
    pay(SCAM, DUSTED, 0.05, 26),
    *(pay(SCAM, EXCHANGE, 5, 27), pay(EXCHANGE, CUSTOMER, 5, 28)),
]
NAMES = {EXCHANGE: ("Kraken 4", True), SANCTIONED: ("Sanctioned", False)}
FACTS = scene(ROWS, held=range(1, 10), listed=[SCAM], names=NAMES)


def assessed(numbers, from_store=True):
    """As if no detector had found anything."""
    held = [number != UNKNOWN for number in numbers]
    scores = pl.DataFrame({"address": [*map(address, numbers)], "complete": held}).with_columns(
        score=0.1,
        verdict=pl.lit("not_flagged"),
        transactions=pl.col("complete") * 9,
        kinds=pl.lit([], pl.List(pl.String)),
        reasons=pl.lit(""),
    )
    return Assessment(scores, FINDINGS.to_frame(), Facts() if from_store else Facts(FACTS), Context(), from_store)


def decisions(assessment, home=None):
    rows = decide(assessment, home).scores.select("address", "decision", "decision_reason").iter_rows()
    return {int(account, 16): (decision, reason) for account, decision, reason in rows}


@pytest.mark.parametrize("from_store", [True, False])
@pytest.mark.parametrize("together", [True, False])
def test_each_part_in_a_scam_gets_its_decision(home, from_store, together):
    given = store(home, FACTS) if from_store else None
    asked = [list(range(1, 11))] if together else [[number] for number in range(1, 11)]
    decided = {key: row for numbers in asked for key, row in decisions(assessed(numbers, from_store), given).items()}
    assert {number: decision for number, (decision, _) in decided.items()} == {
        **dict.fromkeys([SCAM, SANCTIONED], "block"),
        **dict.fromkeys([MULE, SHOP, UNKNOWN], "review"),
        **dict.fromkeys([VICTIM, REFUNDED, DUSTED, CUSTOMER, EXCHANGE], "allow"),
    }
    assert decided[MULE][1] == "it is flagged (linked)"
    assert decided[SHOP][1] == f"25% of its money came from blocked accounts, most of it from {address(SCAM)}"
    assert "could not be checked" in decided[UNKNOWN][1]


def test_a_label_or_a_list_changes_decisions_with_no_run(home):
    def now():
        return [decision for decision, _ in decisions(assessed([SCAM, MULE, SHOP, SANCTIONED]), home).values()]

    store(home, scene(ROWS, held=range(1, 10)))
    assert now() == ["allow"] * 4
    store(home, scene([], listed=[SCAM], names=NAMES), source="list")
    assert now() == ["block", "review", "review", "block"]
    label(home, SCAM, "normal")
    label(home, SANCTIONED, "normal")
    assert now() == ["allow", "allow", "allow", "block"]
    label(home, SHOP, "phishing")
    assert now() == ["allow", "allow", "block", "block"]


def test_another_lists_name_hides_no_sanction(home):
    store(store(home, FACTS), scene([], names={SANCTIONED: ("Some Exchange", True)}), source="a-later-list")
    assert decisions(assessed([SANCTIONED]), home)[SANCTIONED] == ("block", "it is on a list of sanctions")


def test_the_last_nights_flags_link_an_account_but_a_link_does_not(home):
    store(home, scene([*ROWS, pay(MULE, 50, 6, 40)], held=[*range(1, 10), 50]))
    flag(home, [SCAM])
    assert [decision for decision, _ in decisions(assessed([MULE, 50, SHOP]), home).values()] == [
        "review",
        "allow",
        "allow",
    ]
    flag(home, [MULE], kind="linked")
    assert decisions(assessed([50]), home)[50][0] == "allow"


def test_a_flag_calls_for_review_and_a_failed_fetch_is_never_allowed(home):
    found = findings_of("payable_lure", pl.DataFrame([{"address": address(CUSTOMER), "score": 0.9, "shows": "lured"}]))
    assessment = replace(assessed([CUSTOMER, VICTIM]).with_findings(found), unchecked={address(VICTIM): "HTTP 502."})
    assert decisions(assessment, store(home, FACTS)) == {
        CUSTOMER: ("review", "it is flagged (payable lure)"),
        VICTIM: ("review", "it could not be checked: HTTP 502."),
    }


def test_the_command_puts_the_worst_first_and_fails_on_request(home):
    store(home, FACTS)
    rows = phish_rows("score", *map(address, [CUSTOMER, MULE, SCAM]))
    assert [(row["decision"], row["verdict"] == "phishing") for row in rows[1:]] == [("review", True), ("allow", False)]
    assert rows[0]["decision"] == "block"
    assert phish("score", address(MULE), "--fail-on", "review", succeeds=False).returncode == 3
    phish("score", address(MULE), "--fail-on", "block")
