import polars as pl

from phish_assets.alerts.queue import Queue
from phish_assets.chain.protocols import MIXER_DEPOSITS
from phish_assets.pages.evidence import with_evidence
from phish_assets.pages.links import Links
from phish_assets.store.landing import land
from phish_assets_tests.alerts.nights import hash_of, land_histories, run_night
from phish_assets_tests.helpers import DAY1, address, transactions, tx


def test_an_account_that_only_the_rule_on_mixers_flags_is_an_alert_without_the_models_themes(home):
    deposit = tx(1, 77, 10, 60, kind="call")  # far too short a history for the model
    call = transactions([deposit | {"hash": hash_of(1, 0)}]).with_columns(selector=pl.lit(MIXER_DEPOSITS[0]))
    land(home, "calls", DAY1, {"calls": call})
    land_histories(home, DAY1, {1: [deposit]})
    run_night(home, DAY1)
    queue = Queue.of(home)
    assert queue.alerts.select("address", "kinds", "themes").rows() == [(address(1), ["payment_scam"], [])]
    (alert,) = with_evidence(home, queue, queue.alerts, Links(None))
    assert [step["hash"] for step in alert["steps"]] == [hash_of(1, 0)]
