"""A scam that no rule knows, from its first labels to a new champion, through whole nights."""

import pytest

from phish_assets.cli.materialize import materialize
from phish_assets.sources.simulation import SimulatedChain
from phish_assets.store.warehouse import query
from phish_assets_tests.helpers import DAY1, DAY2, phish, simulate

pytestmark = pytest.mark.slow

SIZE = {"backlog_days": 60, "accounts_per_day": 16, "sampled_per_day": 12, "token_accounts_per_day": 14}


def verdict_of_two_nights(home):
    simulate(home, **SIZE)
    materialize(home, DAY1, models=[])
    materialize(home, DAY2, models=["behaviour"])
    return query(home, "SELECT verdict, why FROM model_comparison WHERE model = 'behaviour'").row(0)


def test_a_model_that_knows_only_simulated_normal_accounts_is_held_back(home):
    verdict, why = verdict_of_two_nights(home)
    assert verdict == "held back" and "unlike ordinary ones" in why


def test_beside_the_public_sets_a_night_promotes_a_model_that_finds_a_newly_labelled_token_scam(
    home, real_data, xblock_folder
):
    for path in (xblock_folder, real_data / "crawl-2022", real_data / "crawl-2025"):
        phish("import", path, "--date", DAY1, PHISH_HOME=str(home.root))
    verdict, why = verdict_of_two_nights(home)
    assert verdict == "promoted", why

    # The accounts that no list names: they were not trained on, and no label can flag them.
    truth = SimulatedChain(first_date=DAY1, **SIZE).roles(DAY1)
    unlisted = truth.join(query(home, "SELECT address FROM labels_facts"), on="address", how="anti")
    scores = query(home, "FROM scores").join(unlisted, on="address").remove(verdict="too_little_history")

    def flagged(role, day):
        verdicts = scores.filter(role=role, crawl_date=day)["verdict"]
        assert len(verdicts) > 30
        return (verdicts == "phishing").mean()

    assert flagged("fake_investment", DAY1) < 0.5
    assert flagged("fake_investment", DAY2) > 0.8
    assert flagged("wage_earner", DAY2) < 0.05
    assert flagged("veteran", DAY2) < 0.05
