"""The one reader: tables in, facts and a report out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Unpack

import polars as pl

from phish_assets.sources.facts import COVERAGE, LABELS, NAMES, TRANSACTIONS
from phish_assets.sources.files import histories, label_lists, remarks
from phish_assets.sources.files.addresses import parse_addresses
from phish_assets.sources.files.cells import Parsed, parse_cells
from phish_assets.sources.files.containers import open_table
from phish_assets.sources.files.documents import NO_TRANSACTIONS
from phish_assets.sources.files.formats import SUBGRAPH
from phish_assets.sources.files.inputs import find_inputs, plain_file
from phish_assets.sources.files.options import Options
from phish_assets.sources.files.report import REFUSED, FileReport, Reading, Unreadable, Unwanted, raise_for_problems
from phish_assets.sources.files.table import Table, frame_table
from phish_assets.sources.files.transactions import receipt_rows, transaction_rows

_HISTORIES = pl.Schema({**TRANSACTIONS, "account": pl.String()})


def read_paths(
    paths: Iterable[Path | str] | Path | str,
    *,
    labels: Path | str | None = None,
    accounts: Sequence[str] | None = None,
    on_file: Callable[[int, int], None] | None = None,
    **options: Unpack[Options],
) -> Reading:
    """Read files, folders and archives. Any bad row or file raises a PhishError, unless `skip_bad` is set.

    Rows that neither an account column nor a file's name gives to an account go to `accounts`, or without
    those to the labelled addresses. `on_file` is called with the number of files opened and their total.
    """
    label_files = [Path(labels)] if labels else []
    given = [Path(paths)] if isinstance(paths, Path | str) else [Path(path) for path in paths]
    inputs = [*map(plain_file, label_files), *find_inputs(given, leave_out=label_files)]
    reader = _Reader(options, accounts)
    for number, file in enumerate(inputs):
        report = FileReport(str(file.path), file.in_folder)
        reader.add(report, Path(file.path).absolute(), lambda: open_table(file), number < len(label_files))  # noqa: B023
        if on_file:
            on_file(number + 1, len(inputs))
    return reader.finish()


def read_frame(frame: pl.DataFrame, *, accounts: Sequence[str] | None = None, **options: Unpack[Options]) -> Reading:
    """Read a frame in any known format as if it were a file. One without columns holds no transactions."""
    if not frame.width:
        frame = pl.DataFrame(schema=dict.fromkeys(NO_TRANSACTIONS, pl.String))
    reader = _Reader(options, accounts)
    reader.add(FileReport("The table"), PurePath(), lambda: frame_table(frame))
    return reader.finish()


def read_label_list(path: Path | str, **options: Unpack[Options]) -> Reading:
    """Read a label file or a public list. Bare addresses are phishing, unless `label` or the file's name differs."""
    return read_paths([], labels=path, **options)


@dataclass
class _Opened:
    """What is known of a file besides its rows."""

    named_account: str | None = None
    folder_label: str | None = None
    implied_label: str | None = None
    names_accounts: bool = False  # its labelled addresses say whose history the other files hold
    row_limits: tuple[int, ...] = ()


@dataclass
class _Reader:
    """Files of one layout are parsed together: thousands of small ones then cost no more than one large one."""

    options: Options
    accounts: Sequence[str] | None
    reports: list[FileReport] = field(default_factory=list)
    opened: list[_Opened] = field(default_factory=list)
    batches: dict[object, dict[int, Table]] = field(default_factory=dict)
    refused: list[pl.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - Options.__annotations__.keys():
            raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")

    def add(self, report: FileReport, path: PurePath, load: Callable[[], Table], as_labels: bool = False) -> None:
        number, opened = len(self.reports), _Opened()
        self.reports.append(report)
        self.opened.append(opened)
        try:
            table = load()
            layout, format = table.layout, table.layout.format
            if format.holds == "labels":
                opened.implied_label = label_lists.implied_label(layout, path, self.options.get("label"), as_labels)
                opened.names_accounts = as_labels or "label" in layout.positions
            elif as_labels:
                raise Unreadable(f"holds {format.holds}, not labels." if table.cells.height else "holds no labels.")
            elif format.holds == "transactions":
                opened.named_account, opened.folder_label = (
                    histories.named_account(path),
                    label_lists.folder_label(path),
                )
                if format is SUBGRAPH and opened.named_account:
                    table = table.of_account(opened.named_account)
        except Unreadable as error:
            report.give_up(error)
            return
        opened.row_limits = format.row_limits
        report.format, report.holds, report.tolerant = format.name, format.holds, format.tolerant
        report.counted_in, report.notes = table.counted_in, list(table.notes)
        if opened.implied_label and not format.tolerant and not self.options.get("label"):
            report.notes.append(f"every address in it was taken as {opened.implied_label} (see --label).")
        alike = (format, *layout.headings.items(), *table.cells.schema.items())
        self.batches.setdefault(alike, {})[number] = table

    def finish(self) -> Reading:
        implied = [file.implied_label for file in self.opened]
        statements = self._sound([label_lists.statement_rows(parsed, implied) for parsed in self._parsed("labels")])
        receipts = self._sound([receipt_rows(parsed) for parsed in self._parsed("receipts")])
        parts = [transaction_rows(parsed, receipts) for parsed in self._parsed("transactions")]
        transactions, coverage = _HISTORIES.to_frame(), COVERAGE.to_frame()
        if parts:
            rows, coverage = self._histories(parts, statements)
            statements = self._with_folder_labels(statements, rows)
            rows = rows.filter(~pl.col("blank")) if rows["blank"].any() else rows
            remarks.remark_on_transactions(rows, self.reports)
            transactions = histories.with_occurrences(rows).select(*_HISTORIES)
        if receipts is not None:
            self._account_for_receipts(receipts, transactions)
        labels, names = LABELS.to_frame(), NAMES.to_frame()
        if statements is not None:
            remarks.remark_on_statements(statements, self.reports)
            labels, names = label_lists.labels_and_names(statements)
        for report in self.reports:
            if report.holds in ("labels", "receipts") and not report.rows:
                report.give_up(Unreadable(f"holds no {report.holds}."))
        refused = pl.concat(self.refused).sort("file", "line") if self.refused else REFUSED.to_frame()
        raise_for_problems(self.reports, refused, self.options.get("skip_bad", False))
        return Reading(transactions, coverage, labels, names, self.reports, refused)

    def _parsed(self, holds: str) -> Iterator[Parsed]:
        for alike, tables in list(self.batches.items()):
            layout = next(iter(tables.values())).layout
            if layout.format.holds == holds:
                del self.batches[alike]
                cells = pl.concat([table.cells for table in tables.values()], rechunk=len(tables) > 1)
                files = [
                    pl.Series("file", [number], pl.UInt32).new_from_index(0, table.cells.height)
                    for number, table in tables.items()
                ]
                yield parse_cells(cells.hstack([pl.concat(files, rechunk=True)]), layout, self.options)

    def _sound(self, parts: list[pl.DataFrame]) -> pl.DataFrame | None:
        """The rows that were not refused."""
        if not parts:
            return None
        rows = pl.concat(parts)
        self._count(rows)
        return rows.filter(pl.col("cause").is_null())

    def _count(self, rows: pl.DataFrame) -> None:
        for number, count in rows["file"].value_counts().iter_rows():
            self.reports[number].rows = count
        if rows["cause"].count():
            self.refused.append(rows.drop_nulls("cause").select(*REFUSED))
            for number, count in self.refused[-1]["file"].value_counts().iter_rows():
                self.reports[number].refused = count

    def _histories(
        self, parts: list[pl.DataFrame], statements: pl.DataFrame | None
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The sound and the blank rows with their accounts, and the coverage."""
        rows = parts[0] if len(parts) == 1 else pl.concat(parts).sort("file", maintain_order=True)
        rows = histories.with_declared_accounts(rows, [file.named_account for file in self.opened])
        self._count(rows.select("file", "line", "cause").filter(~rows["blank"]))
        asked = parse_addresses(list(self.accounts)) if self.accounts else []
        undeclared = rows["account"].has_nulls() and not rows["blank"].filter(rows["account"].is_null()).all()
        empty = set(asked if undeclared else [])
        declaring = set(rows.filter("blank").drop_nulls("account")["file"]) if rows["blank"].any() else set()
        cut_short = []
        for number, (report, file) in enumerate(zip(self.reports, self.opened, strict=True)):
            if report.holds == "transactions" and not report.rows and number not in declaring:
                empty.update(owners := [file.named_account] if file.named_account else asked)
                if not owners:
                    report.give_up(Unwanted("holds no rows, and its name does not say whose empty history that is."))
            if report.rows in file.row_limits and rows.filter(file=number)["account"].drop_nulls().n_unique() <= 1:
                cut_short.append(number)
                report.notes.append(f"it has exactly {report.rows:,} rows, where exports stop: marked as cut short.")
        rows = histories.with_listed_accounts(rows, asked or self._labelled(statements))
        coverage = histories.coverage(rows, cut_short, empty)
        return (rows.filter(pl.col("cause").is_null()) if rows["cause"].count() else rows), coverage

    def _labelled(self, statements: pl.DataFrame | None) -> list[str]:
        if statements is None:
            return []
        naming = [number for number, file in enumerate(self.opened) if file.names_accounts]
        return statements.filter(pl.col("file").is_in(naming)).drop_nulls("label")["address"].to_list()

    def _with_folder_labels(self, statements: pl.DataFrame | None, rows: pl.DataFrame) -> pl.DataFrame | None:
        """A folder's class goes to the accounts of its files, unless a label file speaks of them."""
        classed = {number: file for number, file in enumerate(self.opened) if file.folder_label}
        if not classed:
            return statements
        held = set(rows.filter(pl.col("file").is_in(list(classed))).select("file", "account").unique().iter_rows())
        held |= {(number, file.named_account) for number, file in classed.items() if not self.reports[number].rows}
        stated = set() if statements is None else set(statements.drop_nulls("label")["address"])
        labels = [
            {"file": number, "address": account, "label": classed[number].folder_label}
            for number, account in held
            if account and account not in stated
        ]
        from_folders = pl.DataFrame(labels, {"file": pl.UInt32(), **LABELS, **NAMES})
        return from_folders if statements is None else pl.concat([statements, from_folders], how="diagonal")

    def _account_for_receipts(self, receipts: pl.DataFrame, transactions: pl.DataFrame) -> None:
        for number, count in receipts.join(transactions, on="hash", how="anti")["file"].value_counts().iter_rows():
            report = self.reports[number]
            if count == report.rows:
                report.give_up(Unwanted("holds receipts, which add nothing without their transactions."))
            else:
                report.notes.append(f"{count:,} of its receipts are for transactions that were not given.")
