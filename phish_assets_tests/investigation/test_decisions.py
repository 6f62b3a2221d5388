from dataclasses import replace

import polars as pl

from phish_assets.investigation.decisions import decide, standing_decisions
from phish_assets_tests.alerts.nights import command, rows_of
from phish_assets_tests.helpers import address
from phish_assets_tests.investigation.scenes import assessed, label, pay, scene, store, victims_of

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


def decisions(assessment, home):
    rows = decide(assessment, home).scores.select("address", "decision", "decision_reason").iter_rows()
    return {int(account, 16): (decision, reason) for account, decision, reason in rows}


def test_each_part_in_a_scam_gets_its_decision_from_files_and_the_store_alone_and_together(home):
    decided = decisions(assessed(home, range(1, 10), facts=FACTS), home)
    assert {number: decision for number, (decision, _) in decided.items()} == {
        **dict.fromkeys([SCAM, SANCTIONED], "block"),
        **dict.fromkeys([MULE, SHOP], "review"),
        **dict.fromkeys([VICTIM, REFUNDED, DUSTED, CUSTOMER, EXCHANGE], "allow"),
    }
    assert decided[MULE][1] == "it is flagged (linked)"
    assert decided[SHOP][1] == f"25% of its money came from blocked accounts, most of it from {address(SCAM)}"
    assert decided[CUSTOMER][1] == "nothing was found against it; its history is held up to 2025-01-01"
    store(home, FACTS)
    listed = ("block", "it is on a phishing list (forta)")  # the files' list has no name
    assert decisions(assessed(home, range(1, 10)), home) == decided | {SCAM: listed}
    for number in (MULE, SHOP, REFUNDED):
        assert decisions(assessed(home, [number]), home) == {number: decided[number]}


def test_a_label_or_a_list_changes_decisions_with_no_run(home):
    def now():
        return [decision for decision, _ in decisions(assessed(home, [SCAM, MULE, SHOP, SANCTIONED]), home).values()]

    store(home, scene(ROWS, held=range(1, 10)))
    assert now() == ["allow"] * 4
    assert decisions(assessed(home, [SHOP]), home)[SHOP][1].endswith("; no sanctions list is held")
    store(home, scene([], listed=[SCAM], names=NAMES), source="list")
    assert now() == ["block", "review", "review", "block"]
    label(home, SCAM, "normal")
    label(home, SANCTIONED, "normal")
    assert now() == ["allow", "allow", "allow", "block"]
    label(home, SHOP, "phishing")
    assert now() == ["allow", "allow", "block", "block"]


def test_another_lists_name_hides_no_sanction(home):
    store(store(home, FACTS), scene([], names={SANCTIONED: ("Some Exchange", True)}), source="a-later-list")
    assert decisions(assessed(home, [SANCTIONED]), home)[SANCTIONED] == ("block", "it is on a list of sanctions")


def test_a_flag_links_an_account_but_a_link_does_not(home):
    facts = scene([*ROWS, pay(MULE, 50, 6, 40)], held=[*range(1, 10), 50])
    decided = decisions(assessed(home, [MULE, 50, SHOP], flagged=[SCAM], facts=facts), home)
    assert [decision for decision, _ in decided.values()] == ["review", "allow", "allow"]


def test_a_flag_calls_for_review_and_a_failed_fetch_is_never_allowed(home):
    assessment = assessed(home, [CUSTOMER, VICTIM], flagged=[CUSTOMER], kind="payable_lure", facts=FACTS)
    assert decisions(replace(assessment, unchecked={address(VICTIM): "HTTP 502."}), home) == {
        CUSTOMER: ("review", "it is flagged (payable lure)"),
        VICTIM: ("review", "it could not be checked: HTTP 502."),
    }


def test_standings_and_findings_alone_decide_as_a_score_does(home):
    assessment = assessed(home, flagged=[CUSTOMER], facts=FACTS)
    decided = standing_decisions(assessment.standings, assessment.findings).sort("address")
    assert decided.select(pl.col("address").str.slice(2).str.to_integer(base=16), "decision").rows() == [
        (SCAM, "block"),
        (CUSTOMER, "review"),
        (SANCTIONED, "block"),
        (EXCHANGE, "allow"),
    ]


def test_the_command_puts_the_worst_first_fails_on_request_and_is_on_record(home):
    store(home, FACTS)
    rows = rows_of("score", *map(address, [CUSTOMER, MULE, UNKNOWN, SCAM]))
    assert [row["decision"] for row in rows] == ["block", "review", "review", "allow"]
    assert rows[2]["decision_reason"] == "it could not be checked: its history is not held"
    assert command("score", address(MULE), "--fail-on", "review").exit_code == 3
    assert command("score", address(MULE), "--fail-on", "block").exit_code == 0
    assert [(row["asked_by"], row["decision"]) for row in rows_of("decisions", address(MULE))] == [
        ("score", "review")
    ] * 3
    assert len(rows_of("decisions")) == 6
