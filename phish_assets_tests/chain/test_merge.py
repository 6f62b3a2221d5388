from datetime import date

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.merge import versions
from phish_assets.chain.token_facts import CALL_ACTIONS, KINDS


def test_a_call_that_is_decoded_anew_takes_no_column_from_its_old_decoding():
    approval = {"action": "approve", "token": "token", "owner": "safe", "receiver": "spender", "amount": "5"}
    new = [{"position": 0, "action": "execute", "owner": "safe"}, {"position": 1, **approval}]
    copies = pl.concat(
        conform(pl.DataFrame(rows).with_columns(hash=pl.lit("0x1"), input_bytes=500), CALL_ACTIONS).with_columns(
            crawl_date=day
        )
        for rows, day in (([{"position": 0, **approval}], date(2026, 1, 1)), (new, date(2026, 2, 1)))
    )
    current = versions(KINDS["call_actions"], copies).filter(pl.col("valid_until").is_null()).sort("position")
    assert current.select(*approval).rows() == [("execute", None, "safe", None, None), tuple(approval.values())]
