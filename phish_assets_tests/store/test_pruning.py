from datetime import timedelta

import polars as pl

from phish_assets.clock import now, today
from phish_assets.store.landing import land, landed
from phish_assets.store.load import load
from phish_assets.store.pruning import prune_evidence
from phish_assets.store.warehouse import query


def test_expired_evidence_goes_with_its_rows_and_changes_no_finding(home):
    for age in (366, 32, 31, 0):
        day = today() - timedelta(days=age)
        block = pl.DataFrame({"block_number": [age], "found_on": day, "kept_at": now()})
        rows = block.with_columns(kind=pl.lit("k"), sign=pl.lit("s"), windowed=False, minor=False, refuted=False)
        parts = {"screened": block.with_columns(transactions=1), "evidence": rows, "brief_evidence": rows}
        land(home, "screening", day, parts)
    load(home, today())
    shown = "FROM kept_evidence_on(current_date) ORDER BY ALL"
    before = query(home, shown)

    def ages(part):
        stored = query(home, f"SELECT DISTINCT current_date - found_on AS age FROM {part}_facts ORDER BY ALL")
        assert stored.height == sum(batch.path(part).exists() for batch in landed(home))
        return stored["age"].to_list()

    assert ages("evidence") == ages("brief_evidence") == [0, 31, 32, 366]
    assert [prune_evidence(home), prune_evidence(home), load(home, today())] == [3, 0, 0]
    assert (ages("evidence"), ages("brief_evidence")) == ([0, 31, 32], [0, 31])
    assert before.height and query(home, shown).equals(before)
