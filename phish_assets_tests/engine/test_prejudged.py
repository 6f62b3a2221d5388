import json

import polars as pl
import pytest

from phish_assets.chain.facts import conform
from phish_assets.detectors.standings import Standings
from phish_assets.engine.judging import judge
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.policy import Policy
from phish_assets.engine.prejudged import PREJUDGED
from phish_assets_tests.chain.encoding import address

CALLER, RECEIVER, SPLITTER, LURE, DELEGATE, VICTIM = map(address, range(6))
KIT = "0x0000" + "5" * 32 + "0000"
# Each is a kind, an address, its counterparty, its transaction and the score that release 0.2.0 gave.
KEPT = [
    ("approval_theft", CALLER, RECEIVER, 1, 0.95),
    ("approval_theft", RECEIVER, RECEIVER, 1, 0.85),
    ("approval_theft", SPLITTER, SPLITTER, 2, 0.97),
    ("payable_lure", LURE, LURE, 3, 0.97),
    ("payable_lure", KIT, KIT, 4, 0.97),
    ("hostile_delegation", DELEGATE, None, 5, 0.95),
]


@pytest.mark.parametrize(
    ("listed", "by_lists"), [([], []), ([CALLER], [CALLER, RECEIVER]), ([LURE, DELEGATE], [LURE, DELEGATE])]
)
def test_an_old_step_that_a_list_caused_goes_with_that_list(listed, by_lists):
    rows = pl.DataFrame(
        {
            "kind": kind,
            "address": accused,
            "counterparty": counterparty,
            "hash": f"0x{number:064x}",
            "details": json.dumps({"shows": "took something", "score": score, "urgent": False}),
        }
        for kind, accused, counterparty, number, score in KEPT
    ).with_columns(sign=pl.lit(PREJUDGED), victim=pl.lit(VICTIM), amount=pl.lit("1"))
    findings = judge(conform(rows, OBSERVED), Standings.of(listed), Policy()).findings
    assert set(findings["address"]) == {SPLITTER, KIT, *by_lists}
