import polars as pl
import pytest

from phish_assets.chain.token_facts import Facts
from phish_assets.chain.units import digests, held_accounts, histories, histories_of
from phish_assets_tests.engine.worlds import random_world


def rows_of(facts):
    return {kind: sorted(map(repr, rows.rows())) for kind, rows in facts.items() if rows.height}


@pytest.mark.parametrize("unit_rows", [1, 60, 10**6])
def test_units_share_out_the_accounts_and_each_has_what_a_search_for_them_finds(unit_rows):
    facts = random_world(1)
    units = list(histories(facts, held_accounts(facts), unit_rows))
    assert sorted(account for unit in units for account in held_accounts(unit)) == held_accounts(facts).to_list()
    assert (len(units) == 1) == (unit_rows == 10**6)
    for unit in units:
        assert rows_of(unit) == rows_of(histories_of(facts, held_accounts(unit)))


def test_a_digest_changes_exactly_when_the_history_does():
    facts = random_world(2)
    held = held_accounts(facts)
    before = digests(facts, held)
    shuffled = Facts({kind: rows.sample(fraction=1, shuffle=True, seed=0) for kind, rows in facts.items()})
    assert digests(shuffled, held).equals(before)
    assert digests(histories_of(facts, held[:1]), held[:1]).item() == before[0]
    for kind in ("transactions", "token_transfers", "coverage"):
        time = "until" if kind == "coverage" else "block_time"
        later = pl.when(pl.int_range(pl.len()) < 3).then(pl.col(time).dt.offset_by("1s")).otherwise(time)
        changed = Facts(facts, **{kind: facts[kind].with_columns(later)})
        differs = [rows_of(histories_of(changed, one)) != rows_of(histories_of(facts, one)) for one in _each(held)]
        assert any(differs) and (digests(changed, held) != before).to_list() == differs


def _each(accounts):
    return (accounts[number : number + 1] for number in range(len(accounts)))
