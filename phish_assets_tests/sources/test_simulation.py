from datetime import timedelta

import pytest

from phish_assets.chain.token_facts import Facts
from phish_assets.engine.answers import find
from phish_assets.sources.simulation import SimulatedChain
from phish_assets_tests.helpers import DAY1

KINDS = {"approval_theft", "payable_lure", "address_poisoning", "hostile_delegation"}


@pytest.mark.parametrize("night", [1, 2, 3])
def test_each_kind_of_phishing_is_found_and_its_honest_twin_is_not(night):
    chain, day = SimulatedChain(first_date=DAY1, accounts_per_day=1, backlog_days=5), DAY1 + timedelta(night)
    cast, findings = chain.scenes(day).cast, find(Facts(chain.crawl(day))).findings
    found = {address: kind for address, kind in findings.select("address", "kind").iter_rows() if address in cast}
    assert found == {address: part for address, part in cast.items() if part in KINDS}
    assert set(findings["kind"]) == KINDS
