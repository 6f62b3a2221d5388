"""Reads the rows of a history that a wallet sends, and names those that it should hide."""

import json
from typing import Any

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.units import held_accounts
from phish_assets.engine.answers import observe_facts
from phish_assets.engine.judging import judge
from phish_assets.errors import PhishError
from phish_assets.investigation.check.knowledge import Knowledge
from phish_assets.investigation.spam import spam_rows
from phish_assets.service.models import MOST_ROWS
from phish_assets.sources.files import read_frame

MOST_LAYOUTS = 16


def read_rows(rows: Any, account: str | None, chain: Chain) -> Facts:
    """Return the facts in JSON rows. Those with the same keys are read as one file would be."""
    if not isinstance(rows, list) or not all(isinstance(row, dict) and row for row in rows):
        raise PhishError("A history is a list of JSON objects, one a row.")
    if len(rows) > MOST_ROWS:
        raise PhishError(f"A history may have at most {MOST_ROWS:,} rows. Send the newest.")
    layouts: dict[frozenset[str], list[dict[str, str | None]]] = {}
    for row in rows:
        layouts.setdefault(frozenset(row), []).append({key: _text(value) for key, value in row.items()})
    if len(layouts) > MOST_LAYOUTS:
        raise PhishError(f"A history's rows may have at most {MOST_LAYOUTS} different sets of keys.")
    frames = [pl.DataFrame(alike, dict.fromkeys(alike[0], pl.String)) for alike in layouts.values()]
    return read_frame(frames, accounts=[account] if account else None, chain=chain).facts if frames else Facts()


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def rows_to_hide(rows: Any, account: str | None, knowledge: Knowledge) -> pl.DataFrame:
    facts = read_rows(rows, account, knowledge.chain)
    accounts = [account] if account else held_accounts(facts).to_list()
    if rows and not accounts:
        raise PhishError("These rows do not say whose history they are. Give `account`.")
    judgement = judge(observe_facts(facts, None, knowledge.chain)[0], knowledge.standings, knowledge.policy)
    return spam_rows(facts, accounts, judgement, knowledge.chain)
