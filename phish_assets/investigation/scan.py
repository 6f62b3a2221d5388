"""One scan, of files or of a node's blocks. The command, the desk and Python all call these functions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl
from polars import col

from phish_assets.chain.grants import open_approvals
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.units import held_accounts
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import judge_with_home, observe_facts
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.evidence_store import keep
from phish_assets.engine.judging import Judgement
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.screening import Piece, Screen, observe_blocks, temporary_screen
from phish_assets.frames import among
from phish_assets.investigation.caveats import blind_spots, missing_exports
from phish_assets.investigation.decisions import with_links
from phish_assets.investigation.losses import (
    UNEXPLAINED,
    allowances,
    amounts_in_words,
    described_tokens,
    distinct_losses,
    payments_to_suspects,
    total_losses,
)
from phish_assets.investigation.spam import spam_rows
from phish_assets.sources.files import Options, Reading, read_pieces
from phish_assets.store.home import Home
from phish_assets.store.imports import keep_exports
from phish_assets.store.standings import load_standings

if TYPE_CHECKING:
    from phish_assets.crawl.context import CrawlContext

Progress = Callable[[int, int], None]

_FETCHED_AHEAD = timedelta(hours=12)  # of the chain's time: it bounds the pieces that wait in memory


@dataclass(frozen=True)
class Scan:
    findings: pl.DataFrame  # FINDINGS: urgent ones first, then by score
    steps: pl.DataFrame  # STEPS in which something was lost; only the accounts' own if there are any
    open_approvals: pl.DataFrame  # of the accounts: GRANTS, `allows` in words, and whether the spender is `flagged`
    tokens: pl.DataFrame  # TOKENS, as the files name them
    accounts: list[str]  # whose own exports were scanned
    messages: list[str]  # what was assumed, skipped or could not be seen
    standings: Standings
    judgement: Judgement
    facts: Facts  # of the exports; blocks are not held
    blocks: int = 0  # of the dumps or the node
    transactions: int = 0  # in those blocks
    unread: Sequence[str] = ()  # a sentence for each range of blocks that could not be read
    caveats: Sequence[str] = ()  # a sentence for each export without which a loss may be unseen

    @cached_property
    def losses(self) -> pl.DataFrame:
        """A row for each thing that a victim lost, oldest first."""
        lost = distinct_losses(self.steps)
        words = amounts_in_words(lost, self.tokens, self.standings.chain).alias("lost")
        return lost.select("block_time", "victim", words, "kind", "taken_by", "hash", "how", receiver="counterparty")

    @cached_property
    def spam(self) -> pl.DataFrame:
        """The rows of the accounts' histories that a wallet should hide."""
        return spam_rows(self.facts, pl.Series(self.accounts, dtype=pl.String), self.judgement, self.standings.chain)

    @cached_property
    def totals(self) -> list[str]:
        """How much of each asset was lost in all, in words. What is only `unexplained` is left out."""
        totals = total_losses(distinct_losses(self.steps).remove(kind=UNEXPLAINED), self.standings.chain)
        return amounts_in_words(totals, self.tokens, self.standings.chain).to_list()


def scan_paths(
    paths: Iterable[Path | str] | pl.DataFrame | Sequence[pl.DataFrame],
    home: Home,
    *,
    accounts: Sequence[str] | None = None,
    keep_on: date | None = None,
    on_file: Progress | None = None,
    on_piece: Progress | None = None,
    **options: Unpack[Options],
) -> Scan:
    """Return the scan of any files or frames: dumps of blocks and logs, or accounts' exports.

    Nothing is stored, unless `keep_on` gives a crawl date under which to keep it. `on_file` and `on_piece` are called
    with the number done and the total.
    """
    options["chain"] = home.chain
    given: list[Any] = [paths] if isinstance(paths, pl.DataFrame) else list(paths)
    about = {"paths": [str(Path(one).resolve()) for one in given if not isinstance(one, pl.DataFrame)]}
    pieces = read_pieces(given, accounts=accounts, on_file=on_file, **options)
    if pieces.histories and pieces.histories.coverage.height:
        scan = scan_exports(pieces.histories, home)
        if keep_on:
            keep_exports(home, keep_on, pieces.histories.copies, about)
        return replace(scan, messages=[*pieces.messages, *scan.messages])
    kinds: set[str] = set()
    tokens = [Facts()["tokens"]]

    def observed() -> Iterator[Piece]:
        for done, facts in enumerate(pieces, 1):
            kinds.update(kind for kind, rows in facts.items() if rows.height)
            tokens[0] = facts["tokens"] if facts["tokens"].height else tokens[0]
            yield observe_blocks(facts, home.chain)
            if on_piece:
                on_piece(done, len(pieces))

    screen = _screened(home, keep_on, observed(), [], about)
    return _of_blocks(home, screen, Facts(tokens=tokens[0]), [*pieces.messages, *blind_spots(kinds, home.chain)])


def scan_exports(reading: Reading, home: Home) -> Scan:
    """Return the scan of accounts' own exports."""
    facts, model, standings = reading.facts, chosen_model(home), load_standings(home, facts=reading.facts)
    accounts, (evidence, predictions) = held_accounts(facts), observe_facts(facts, model, home.chain, home.unit_rows)
    judgement = judge_with_home(home, evidence, standings, model, accounts, replacing=facts)
    findings = with_links(Assessment.of(predictions, judgement, standings, facts), home).findings
    standings = standings.with_findings(findings.remove("minor"))
    suffered = judgement.counted.filter(among("victim", accounts), ~among("victim", standings.services))
    suffered = pl.concat([suffered, payments_to_suspects(facts, accounts, suffered, standings)], how="diagonal")
    approvals, tokens = open_approvals(facts, accounts.to_list(), home.chain), described_tokens(facts)
    flagged = among("spender", standings.suspicions(approvals["spender"]).drop_nulls("suspicion")["address"])
    approvals = approvals.with_columns(allows=allowances(approvals, tokens, home.chain), flagged=flagged)
    return Scan(
        _shown_by(findings, evidence, accounts),
        suffered,
        approvals.sort("flagged", descending=True, maintain_order=True),
        tokens,
        accounts.to_list(),
        [*blind_spots({kind for kind, rows in facts.items() if rows.height}, home.chain), *_failures(judgement)],
        standings,
        judgement,
        facts,
        caveats=missing_exports(facts),
    )


def scan_blocks(
    crawl: "CrawlContext",
    numbers: range,
    *,
    keep_on: date | None = None,
    each: Callable[..., Iterator[Any]] = map,
    on_piece: Progress | None = None,
) -> Scan:
    """Return the scan of a range of blocks from the node or the explorer. `each` may be a Dask executor's `map`.

    Blocks that no source serves are left out, and named in `unread`.
    """
    from phish_assets.crawl import blocks

    home, read = crawl.home, list[range]()
    notes: dict[str, None] = {}
    unread: dict[range, str | None] = {}

    def observed() -> Iterator[Piece]:
        done, size, observe = 0, home.chain.blocks_in(_FETCHED_AHEAD), partial(observe_blocks, chain=home.chain)
        for start in range(0, len(numbers), size):
            for piece in blocks.read_pieces(crawl, [numbers[start : start + size]], observe, each):
                if piece.digest is None:
                    unread[piece.blocks] = piece.problem
                else:
                    read.append(piece.blocks)
                    notes.update(dict.fromkeys(filter(None, [piece.method.blind_spot, piece.fallback])))
                    yield piece.digest
                done += len(piece.blocks)
                if on_piece:
                    on_piece(done, len(numbers))

    screen = _screened(home, keep_on, observed(), read, {"paths": [f"blocks {numbers[0]}:{numbers[-1]}"]})
    # The method says better than the facts do what was not seen: a quiet range has no token transfers either.
    scan = _of_blocks(home, screen, Facts(), [*notes, *blind_spots(set(), home.chain)])
    problems = [f"Blocks {one[0]}:{one[-1]} were not read: {unread[one]}" for one in sorted(unread, key=min)]
    return replace(scan, blocks=sum(map(len, read)), unread=problems)


def _screened(
    home: Home, keep_on: date | None, pieces: Iterable[Piece], ranges: Iterable[range], about: dict[str, Any]
) -> Screen:
    if keep_on:
        return keep(home, keep_on, pieces, ranges, {"import": about})
    with temporary_screen(home.chain) as screen:
        screen.add(pieces)
    return screen


def _of_blocks(home: Home, screen: Screen, facts: Facts, messages: list[str]) -> Scan:
    standings, tokens = load_standings(home), facts["tokens"]
    judgement = judge_with_home(home, OBSERVED.to_frame(), standings, scanned=screen.evidence)
    steps = judgement.counted.drop_nulls("score")
    has_a_part = among("hash", steps["hash"]) | col("hash").is_null()
    evidence = screen.evidence.select("address", "victim", "hash").filter(has_a_part)
    approvals = open_approvals(Facts())
    return Scan(
        _shown_by(judgement.findings, evidence),
        steps.filter(among("hash", evidence["hash"]) | col("hash").is_null()),
        approvals.with_columns(allows=allowances(approvals, tokens, home.chain), flagged=False),
        tokens,
        [],
        [*messages, *_failures(judgement)],
        standings.with_findings(judgement.findings.remove("minor")),
        judgement,
        facts,
        screen.blocks.filter(col("block_number") >= 0).height,
        int(screen.blocks["transactions"].sum()),
    )


def _shown_by(findings: pl.DataFrame, evidence: pl.DataFrame, accounts: Sequence[str] | pl.Series = ()) -> pl.DataFrame:
    """Return the findings against the scanned accounts, and those that the scanned evidence has a part in."""
    cites = col("transactions").list.eval(among(pl.element(), evidence["hash"])).list.any()
    unhashed = among("address", evidence.filter(col("hash").is_null(), col("victim").is_not_null())["address"])
    shown = findings.filter(among("address", accounts) | cites | unhashed)
    return shown.sort("urgent", "score", "address", "kind", descending=[True, True, False, False])


def _failures(judgement: Judgement) -> list[str]:
    return [
        f"The detector {kind} failed, so its findings are missing. {why}" for kind, why in judgement.failures.items()
    ]
