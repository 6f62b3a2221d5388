from datetime import timedelta

import pytest

from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.detectors.registry import built_in
from phish_assets.engine.answers import find
from phish_assets.models.package import BUNDLED, Model
from phish_assets.sources.simulation import SimulatedChain
from phish_assets_tests.helpers import DAY1


@pytest.mark.parametrize("night", [1, 2, 3])
def test_each_kind_of_phishing_is_found_and_its_honest_twin_is_not(night):
    chain, day = SimulatedChain(first_date=DAY1, accounts_per_day=0, backlog_days=5), DAY1 + timedelta(night)
    parts = chain.crawl(day)
    facts = Facts({kind: rows for kind, rows in parts.items() if kind in KINDS})
    findings, culprits = find(facts, model=Model.load(BUNDLED)).findings, parts["case_labels"]
    assert set(findings["address"]) == set(culprits["address"])
    assert set(culprits.rows()) <= set(findings["address", "kind"].rows())
    assert set(culprits["kind"]) == built_in().keys() - {"payment_scam"}
