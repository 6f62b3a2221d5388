"""One scan, of files or of a node's blocks. The command, the desk and Python all call these functions."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl
from polars import col

from phish_assets.chain.token_facts import Facts
from phish_assets.clock import today
from phish_assets.detectors.approvals import GRANTS, open_approvals
from phish_assets.detectors.finding import Context, summarised
from phish_assets.detectors.lookalikes import ALL_TIME
from phish_assets.detectors.screening.digest import Digest, accounts_of, digest
from phish_assets.detectors.screening.keeping import keep
from phish_assets.detectors.screening.kept import kept_steps
from phish_assets.detectors.screening.wording import allowances, blind_spots, losses_in_words
from phish_assets.store.home import Home

_TOLD = ("span", "blocks", "accounts", "open", "tokens", "kinds")  # the parts of digests that a Scan reports on


@dataclass(frozen=True)
class Scan:
    findings: pl.DataFrame  # FINDINGS: urgent ones first, then by score
    losses: pl.DataFrame  # block_time, victim, lost, kind, taken_by, hash, how; only the accounts' own if there are any
    open_approvals: pl.DataFrame  # of the accounts: GRANTS, `allows` in words, and whether the spender is `flagged`
    tokens: pl.DataFrame  # TOKENS, as the files name them
    accounts: list[str]  # whose own exports were scanned
    blocks: int  # of the dumps or the node
    transactions: int  # in those blocks
    messages: list[str]  # what was assumed, skipped or could not be seen


def scan_facts(facts: Facts, context: Context) -> Digest:
    """Return the digest of a piece, with what a scan tells of accounts' own exports."""
    accounts = accounts_of(facts)
    approvals = GRANTS.to_frame() if accounts.is_empty() else open_approvals(facts, accounts.to_list())
    kinds = pl.Series("kind", [kind for kind, rows in facts.items() if rows.height], pl.String)
    told = {"accounts": accounts.to_frame(), "open": approvals, "tokens": facts["tokens"], "kinds": kinds.to_frame()}
    return digest(facts, context) | told


def scan_digests(digests: Iterable[Digest], home: Home, context: Context, keep_on: date | None = None) -> Scan:
    """Return the scan of pieces that `scan_facts` digested. The home is touched only given a date to keep it on."""
    seen = {name: [rows] for name, rows in scan_facts(Facts(), context).items() if name in _TOLD}

    def noted() -> Iterator[Digest]:
        for piece in digests:
            for name, frames in seen.items():
                frames.append(piece[name])
            yield piece

    with ExitStack() as stack:
        if keep_on is None:
            home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="phish-scan-"))), home.chain)
        day = keep_on or today()
        keep(home, day, noted())
        told = {name: pl.concat(frames).unique(maintain_order=True) for name, frames in seen.items()}
        first, last = told["span"].select(col("first").min(), col("last").max()).row(0)
        steps = kept_steps(home, context, day, span=(first, last) if first else ALL_TIME[::-1])
    findings = summarised(steps).sort("urgent", "score", "address", "kind", descending=[True, True, False, False])
    accounts, tokens = sorted(told["accounts"]["address"]), told["tokens"].unique("token", keep="first")
    flagged = col("spender").is_in(findings["address"].implode()) | col("spender").is_in(list(context.listed))
    approvals = told["open"].with_columns(allows=allowances(told["open"], tokens, context.chain), flagged=flagged)
    return Scan(
        findings,
        losses_in_words(steps.filter(col("victim").is_in(accounts)) if accounts else steps, tokens, context.chain),
        approvals.sort("flagged", descending=True, maintain_order=True),
        tokens,
        accounts,
        told["blocks"]["block_number"].n_unique(),
        int(told["blocks"]["transactions"].cast(pl.Int64).sum()),
        blind_spots(set(told["kinds"]["kind"]), context.chain),
    )
