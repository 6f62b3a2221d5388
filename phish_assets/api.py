"""The Python interface."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from phish_assets.engine.answers import assess_facts
from phish_assets.engine.choosing import chosen_model
from phish_assets.investigation.decisions import decide
from phish_assets.models.package import Model
from phish_assets.settings import configured_home
from phish_assets.sources.files import Options, parse_address, read_frame, read_paths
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
    home = _home(options)
    return score_frames(home, transactions, addresses, chosen_model(home, model), **options)


def scan(
    source: Path | str | pl.DataFrame | Sequence[Path | str] | Sequence[pl.DataFrame],
    accounts: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> pl.DataFrame:
    """Return the findings in files or frames, as `phish scan` does: whole blocks, logs, or accounts' exports."""
    from phish_assets.investigation.scan import scan_paths

    sources = [source] if isinstance(source, Path | str) else source
    return scan_paths(sources, _home(options), accounts=accounts, **options).findings


def check(
    requests: Mapping[str, Any] | Iterable[Any],
    transactions: Path | str | pl.DataFrame | Sequence[Path | str] | Sequence[pl.DataFrame] | None = None,
    **options: Unpack[Options],
) -> pl.DataFrame:
    """Return a row for each wallet request, in their order, as `phish check` does.

    A request is `{"method": ..., "params": ...}`, as in EIP-1193. `transactions` is the user's history, as files or
    frames, by which look-alike recipients are known.
    """
    from phish_assets.investigation.check.checking import check_with_home
    from phish_assets.sources.live.settings import LiveSettings

    home, history = _home(options), None
    if transactions is not None:
        given: list[Any] = [transactions] if isinstance(transactions, Path | str | pl.DataFrame) else [*transactions]
        read = read_frame if any(isinstance(each, pl.DataFrame) for each in given) else read_paths
        history = read(given, **options).facts
    return check_with_home(home, LiveSettings(), requests, history)


def _home(options: Options) -> Home:
    """Return PHISH_HOME, on the chain that the options name. They name its own from now on if they named none."""
    home = configured_home()
    return replace(home, chain=options.setdefault("chain", home.chain))


def score_frames(
    home: Home,
    frames: pl.DataFrame | Sequence[pl.DataFrame],
    addresses: Sequence[str] | None,
    model: Model,
    **options: Unpack[Options],
) -> pl.DataFrame:
    """As `score`, with a model that is loaded."""
    options["chain"] = home.chain
    facts = read_frame(frames, accounts=addresses, **options).facts
    return decide(assess_facts(home, facts, addresses, model), home).scores
