"""Takes in the tables of many files, accounts for every file and row, and hands back checked rows in pieces."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import polars as pl

from phish_assets.chain.chains import chain_name
from phish_assets.sources.files.containers.inputs import SPREADSHEET_ROWS
from phish_assets.sources.files.containers.table import Table
from phish_assets.sources.files.errors import Unreadable, Unwanted
from phish_assets.sources.files.formats.mappings import CRYO_APPROVALS, CRYO_TOKENS, SUBGRAPH
from phish_assets.sources.files.lists import file_names, statements
from phish_assets.sources.files.lists.chains import chain_of_list
from phish_assets.sources.files.options import Options, chain_of
from phish_assets.sources.files.report import REFUSED, FileReport, raise_for_problems
from phish_assets.sources.files.rows import histories
from phish_assets.sources.files.rows.assets import in_one_asset
from phish_assets.sources.files.rows.blocks import (
    SEVERAL_IN_A_TRANSACTION,
    in_two_blocks,
    is_another_block,
)
from phish_assets.sources.files.rows.cells import Parsed
from phish_assets.sources.files.rows.kinds import HISTORY_KINDS, ROWS_OF
from phish_assets.sources.files.rows.parser import Parser
from phish_assets.sources.files.rows.shared import sound
from phish_assets.sources.files.rows.traces import says_something
from phish_assets.sources.files.rows.transactions import with_clashes_refused, with_receipts
from phish_assets.sources.files.staging import Staging

_FILE, _CAUSE, _UNTIMED = pl.col("file"), pl.col("cause"), pl.col("block_time").is_null()
_TIMED = (*HISTORY_KINDS, "logs", "approvals")
_NONE_REFUSED = REFUSED.to_frame()
_ADVICE = "Give blocks or transactions with their times in the same command."


@dataclass
class Intake:
    """A file that holds several kinds, as a node's receipts hold logs, has a report for each."""

    options: Options
    staging: Staging
    files: list[FileReport] = field(default_factory=list)
    common_parties: histories.CommonParties = field(default_factory=histories.CommonParties)
    _times: pl.DataFrame | None = None  # by block, if some file has no column for them
    _unread: Counter[int] = field(default_factory=Counter)  # blank and refused rows, by file
    _last_cause: str = ""
    _refused: list[pl.DataFrame] = field(default_factory=list)
    _whole: dict[str, list[pl.DataFrame]] = field(default_factory=dict)  # the kinds that are needed all at once

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - Options.__annotations__.keys():
            raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")
        self._parser = Parser(self.options, self._keep)

    def add(self, file: FileReport, path: PurePath, tables: Iterator[Table]) -> None:
        """Take in a file's tables, which may raise Unreadable as they are made."""
        numbers: dict[str, int] = {}
        try:
            for table in tables:
                table = _as_named(in_one_asset(table, chain_of(self.options)), path)
                if (holds := table.layout.format.holds) not in numbers:
                    self.files.append(self._described(file, path, table))
                    numbers[holds] = len(self.files) - 1
                report = self.files[numbers[holds]]
                if report.other_chain:
                    report.rows += table.cells.height
                    continue
                report.rows += table.unused
                report.notes += [note for note in table.notes if note not in report.notes]
                self._parser.add(numbers[holds], table)
                if self._unread[numbers[holds]] > SPREADSHEET_ROWS + report.rows // 2:
                    raise Unreadable(
                        f"has over a million rows that are blank or cannot be read. {self._last_cause}".strip()
                    )
        except Unreadable as error:
            if not numbers:
                self.files.append(file)
            for number in numbers.values() or [-1]:
                self.files[number].give_up(error)

    def _described(self, file: FileReport, path: PurePath, table: Table) -> FileReport:
        layout, format = table.layout, table.layout.format
        report = replace(file, format=format.name, holds=format.holds, layout=layout, notes=[])
        report.counted_in, report.cut_short = table.counted_in, table.cut_short
        if format.holds == "labels":
            chosen = self.options.get("label")
            report.label = file_names.implied_label(layout, path, chosen, file.given_as_labels)
            report.tolerant = statements.is_public(table, path, report.label)
            if report.label and not format.tolerant and not chosen:
                report.notes.append(f"every address in it was taken as {report.label} (see --label).")
            about, chain = chain_of_list(format, path), chain_of(self.options)
            if about and about != chain.id:
                report.other_chain = True
                report.notes = [
                    f"it is a list for {chain_name(about)}, so none of it counts on {chain.name}. If it is meant for "
                    f"this chain, put chain-{chain.id} in its name."
                ]
        elif file.given_as_labels:
            raise Unreadable(f"holds {report.contents}, not labels." if table.cells.height else "holds no labels.")
        elif format.holds in HISTORY_KINDS:
            report.account, report.label = histories.named_account(path), file_names.folder_label(path)
        return report

    def _keep(self, parsed: Parsed) -> None:
        holds, chain = parsed.layout.format.holds, chain_of(self.options)
        if holds == "labels":
            rows = statements.statement_rows(parsed, [file.label for file in self.files], chain)
            found = {"labels": rows.with_columns(blank=False)}
        else:
            found = ROWS_OF[holds](parsed, chain)
        kind, rows = next(iter(found.items()))
        for number, count in rows["file"].filter(~rows["blank"]).value_counts().iter_rows():
            self.files[number].rows += count
        if rows["cause"].count() or rows["blank"].any():
            unread = rows.select("file", "line", "cause").filter(rows["blank"] | rows["cause"].is_not_null())
            self._unread.update(dict(unread["file"].value_counts().iter_rows()))
            self._last_cause = "".join(f"On line {line}: {cause}" for _, line, cause in unread.drop_nulls()[:1].rows())
        if kind in HISTORY_KINDS:
            self.common_parties.add(rows, self.files)
        if kind == "logs":
            found[kind] = rows.filter(_CAUSE.is_not_null() | _UNTIMED, blank=False)
        elif kind == "internal_transfers" and not parsed.layout.format.row_limits:
            found[kind] = rows.filter(_CAUSE.is_not_null() | says_something() | pl.col("account").is_not_null())
        elif kind not in HISTORY_KINDS:
            self._refuse(rows)
            found[kind] = sound(rows)
        for kind, rows in found.items():
            if kind in ("labels", "tokens", "token_lists", "blocks"):
                self._whole.setdefault(kind, []).append(rows)
            else:
                self.staging.add(kind, rows)

    def _refuse(self, rows: pl.DataFrame) -> None:
        if rows["cause"].count():
            self._refused.append(rows.select(*REFUSED).drop_nulls())
            for number, count in self._refused[-1]["file"].value_counts().iter_rows():
                self.files[number].refused += count

    def whole(self, kind: str) -> pl.DataFrame | None:
        """Return all sound rows of labels, tokens or blocks."""
        return self._of_readable_files(pl.concat(self._whole[kind])) if kind in self._whole else None

    def _of_readable_files(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows without those of a file that proved unreadable further down."""
        broken = [number for number, file in enumerate(self.files) if file.problem and file.format]
        return rows.remove(_FILE.is_in(broken)) if broken else rows

    def close(self) -> None:
        """Parse what is waiting, and give up the files that prove to be of no use."""
        self._parser.flush()
        untimed = [n for n, file in enumerate(self.files) if file.holds in _TIMED and "time" not in file.fields]
        if untimed:
            self._times = self._block_times()
            needed = (rows.filter(_FILE.is_in(untimed)).select("file", "block_number") for rows in self.staging.runs())
            blocks = pl.concat(rows.unique() for rows in needed).join(self._times, on="block_number", how="left")
            lacking = blocks.group_by("file").agg(pl.col("block_number").min(), _UNTIMED.all()).filter("block_time")
            for number, block, _ in lacking.drop_nulls().iter_rows():
                cause = f"has no column for a time, and no file beside it gives the time of block {block}. {_ADVICE}"
                self.files[number].give_up(Unreadable(cause))
        only_times = all(file.holds == "blocks" for file in self.files if file.is_read)
        for file in self.files:
            if file.holds in ("labels", "receipts") and not file.rows and not file.problem:
                file.give_up(Unreadable(f"holds no {file.holds}."))
            elif file.holds == "blocks" and only_times:
                file.give_up(Unwanted("holds block headers, or a block with only its transactions' hashes."))

    def _block_times(self) -> pl.DataFrame:
        """Return the time of each block that any file gives one for."""
        blocks = self.whole("blocks")
        sources = (sound(rows) if "cause" in rows.columns else rows for rows in self.staging.runs())
        known = [rows.select("block_number", "block_time").drop_nulls().unique() for rows in sources]
        known += [] if blocks is None else [blocks.select("block_number", "block_time").drop_nulls()]
        return pl.concat(known).group_by("block_number").min()

    def pieces(self) -> Iterator[dict[str, pl.DataFrame]]:
        """Yield the rows of whole blocks by kind, with their times, receipts and declared accounts.

        The rows of histories include refused and blank ones.
        """
        tokens, matched = self.whole("tokens"), Counter[int]()
        for staged in self.staging.pieces():
            piece = {kind: self._of_readable_files(rows) for kind, rows in staged.items()}
            receipts = piece.pop("receipts", None)
            piece = {kind: self._after_reorgs(kind, self._timed(rows)) for kind, rows in piece.items()}
            if receipts is not None and "transactions" in piece:
                used = receipts.join(piece["transactions"], on="hash", how="semi")
                matched.update(dict(used["file"].value_counts().iter_rows()))
                for kind in piece.keys() & {"transactions", "calls", "call_actions"}:
                    piece[kind] = with_receipts(piece[kind], receipts)
            if "transactions" in piece:
                piece["transactions"] = with_clashes_refused(piece["transactions"])
            for kind in piece.keys() & HISTORY_KINDS:
                rows = piece[kind] if piece[kind]["file"].is_sorted() else piece[kind].sort("file", maintain_order=True)
                piece[kind] = histories.with_declared_accounts(rows, [file.account for file in self.files])
            for kind in piece.keys() & {*HISTORY_KINDS, "logs"}:
                self._refuse(piece[kind])
            if "transactions" in piece and piece["transactions"]["cause"].count():
                for kind in piece.keys() & {"calls", "call_actions", "delegations"}:
                    piece[kind] = piece[kind].join(sound(piece["transactions"]), on="hash", how="semi")
            yield piece if tokens is None else piece | {"tokens": tokens}
        self._account_for_receipts(matched)

    def _after_reorgs(self, kind: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows without those of a transaction's earlier block: the chain dropped it, and took it again."""
        if kind not in SEVERAL_IN_A_TRANSACTION or (moved := in_two_blocks(rows)).is_empty():
            return rows
        rows = rows.join(moved, on="hash", how="left", maintain_order="left")
        is_orphan = is_another_block("_last")
        for number, count in rows.filter(is_orphan).group_by("file").agg(pl.col("hash").n_unique()).iter_rows():
            self.files[number].notes.append(
                f"{count:,} of its transactions stand in a later block too, as after a reorg. Only that one counts."
            )
        return rows.remove(is_orphan).drop("block_number_last", "block_time_last")

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows with the times of their blocks. Where none is known, a row is refused."""
        if not rows["block_time"].has_nulls():
            return rows
        if self._times is not None:
            time = pl.col("block_number").replace_strict(
                *self._times, default=None, return_dtype=rows.schema["block_time"]
            )
            rows = rows.with_columns(pl.col("block_time").fill_null(time))
        if "cause" not in rows.columns:
            return rows.drop_nulls("block_time")
        block = pl.col("block_number").cast(pl.String).fill_null("unknown")
        untimed = pl.when(_UNTIMED, ~pl.col("blank")).then(pl.format("no file gives the time of its block, {}.", block))
        return rows.with_columns(cause=pl.coalesce(_CAUSE, untimed))

    def _account_for_receipts(self, matched: Counter[int]) -> None:
        with_logs = {file.name for file in self.files if file.holds == "logs"}
        for number, file in enumerate(self.files):
            if file.holds == "receipts" and (spare := file.rows - file.refused - matched[number]) > 0:
                if spare == file.rows and file.name not in with_logs:
                    file.give_up(Unwanted("holds receipts, which add nothing without their transactions."))
                else:
                    file.notes.append(f"{spare:,} of its receipts are for transactions that were not given.")

    def refused(self) -> pl.DataFrame:
        """Return the refused rows so far. Raise if they or a bad file stop the reading."""
        rows = (
            self._of_readable_files(pl.concat(self._refused).sort("file", "line")) if self._refused else _NONE_REFUSED
        )
        raise_for_problems(self.files, rows, self.options.get("skip_bad", False))
        return rows


def _as_named(table: Table, path: PurePath) -> Table:
    """Return the table as its file's name says that it must be read."""
    format = table.layout.format
    if format is CRYO_TOKENS and "erc20_approvals" in f"{path.parent.name}/{path.name}":
        return replace(table, layout=replace(table.layout, format=CRYO_APPROVALS))
    account = histories.named_account(path) if format is SUBGRAPH else None
    return table.of_account(account) if account else table
