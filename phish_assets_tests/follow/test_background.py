from dataclasses import replace

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.clock import today
from phish_assets.engine.evidence_store import keep
from phish_assets.engine.screening import SCREENED, observe_blocks
from phish_assets.follow.background import MOST_ROWS, Background
from phish_assets_tests.helpers import address


def test_a_crowded_address_is_sampled_until_it_is_accused(home):
    router, quiet, unasked = address(1), address(2), address(3)
    users = [address(number) for number in range(10, 10 + 4 * MOST_ROWS)]
    rows = pl.DataFrame({"address": [router] * len(users) + [quiet, unasked], "counterparty": [*users, *users[:2]]})
    rows = rows.with_columns(
        kind=pl.lit("approval_theft"), sign=pl.lit("approval_given"), block_number=1, windowed=False
    )
    piece = replace(observe_blocks(Facts(), home.chain), evidence=conform(rows, SCREENED))
    keep(home, today(), [piece], [range(1, 2)])
    background = Background(home)

    def counts():
        return dict(background.evidence["address"].value_counts().rows())

    assert background.recall({router, quiet}, set()) and not background.recall({quiet}, set())
    assert counts().keys() == {router, quiet} and MOST_ROWS / 2 < counts()[router] < MOST_ROWS
    minor_claims = pl.DataFrame({"address": [router, quiet], "minor": True})
    assert background.accused_by(minor_claims) == {router}
    assert background.recall(set(), {router})
    assert counts() == {router: len(users), quiet: 1}
