"""The Python interface."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import polars as pl

from phish_assets.engine.answers import assess_facts
from phish_assets.engine.choosing import chosen_model
from phish_assets.investigation.decisions import decide
from phish_assets.models.package import Model
from phish_assets.settings import configured_home
from phish_assets.sources.files import Options, parse_address, read_frame
from phish_assets.store.home import Home


def score(
    transactions: pl.DataFrame | Sequence[pl.DataFrame],
    accounts: Sequence[str] | str | None = None,
    model: str = "champion",
    **options: Unpack[Options],
) -> pl.DataFrame:
    """Return a row for each account, as `phish score --transactions` does.

    `transactions` may have the columns of any format that `phish import` reads. A list of frames may also hold token
    transfers, internal transfers and logs. An `account` column says whose history a row belongs to; without one, name
    the `accounts`. The lists, labels and evidence in PHISH_HOME count too. Bad input raises `PhishError`.
    """
    addresses = (
        None if accounts is None else [*map(parse_address, [accounts] if isinstance(accounts, str) else accounts)]
    )
    home = configured_home()
    return score_frames(home, transactions, addresses, chosen_model(home, model), **options)


def scan(
    source: Path | str | pl.DataFrame | Sequence[Path | str] | Sequence[pl.DataFrame],
    accounts: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> pl.DataFrame:
    """Return the findings in files or frames, as `phish scan` does: whole blocks, logs, or accounts' exports."""
    from phish_assets.investigation.scan import scan_paths

    home = configured_home()
    sources = [source] if isinstance(source, Path | str) else source
    return scan_paths(
        sources, replace(home, chain=options.get("chain", home.chain)), accounts=accounts, **options
    ).findings


def score_frames(
    home: Home,
    frames: pl.DataFrame | Sequence[pl.DataFrame],
    addresses: Sequence[str] | None,
    model: Model,
    **options: Unpack[Options],
) -> pl.DataFrame:
    """As `score`, with a model that is loaded."""
    home = replace(home, chain=options.setdefault("chain", home.chain))
    facts = read_frame(frames, accounts=addresses, **options).facts
    return decide(assess_facts(home, facts, addresses, model), home).scores
