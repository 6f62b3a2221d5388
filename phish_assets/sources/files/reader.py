"""The one reader: tables in, facts and a report out."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import Unpack

import polars as pl

from phish_assets.chain.facts import COVERAGE, LABELS, NAMES, TRANSACTIONS
from phish_assets.parts import in_parts, stacked
from phish_assets.sources.files import histories, label_lists, remarks
from phish_assets.sources.files.addresses import parse_addresses
from phish_assets.sources.files.cells import Parsed
from phish_assets.sources.files.containers import open_tables
from phish_assets.sources.files.documents import NO_TRANSACTIONS
from phish_assets.sources.files.formats import SUBGRAPH
from phish_assets.sources.files.inputs import find_inputs, plain_file
from phish_assets.sources.files.options import Options
from phish_assets.sources.files.parser import Parser
from phish_assets.sources.files.report import REFUSED, FileReport, Reading, Unreadable, Unwanted, raise_for_problems
from phish_assets.sources.files.table import Table, frame_table
from phish_assets.sources.files.transactions import receipt_rows, transaction_rows, with_clashes_refused, with_receipts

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
        reader.add(report, Path(file.path).absolute(), partial(open_tables, file), number < len(label_files))
        if on_file:
            on_file(number + 1, len(inputs))
    return reader.finish()


def read_frame(frame: pl.DataFrame, *, accounts: Sequence[str] | None = None, **options: Unpack[Options]) -> Reading:
    """Read a frame in any known format as if it were a file. One without columns holds no transactions."""
    if not frame.width:
        frame = pl.DataFrame(schema=dict.fromkeys(NO_TRANSACTIONS, pl.String))
    reader = _Reader(options, accounts)
    reader.add(FileReport("The table"), PurePath(), lambda: [frame_table(frame)])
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
    """Gives each row to its account, and accounts for every file and row."""

    options: Options
    accounts: Sequence[str] | None
    reports: list[FileReport] = field(default_factory=list)
    opened: list[_Opened] = field(default_factory=list)
    typed: dict[str, pl.DataFrame] = field(default_factory=dict)  # by what the files hold
    refused: list[pl.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - Options.__annotations__.keys():
            raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")
        self.parser = Parser(self.options, self._keep)

    def add(
        self, report: FileReport, path: PurePath, load: Callable[[], Iterable[Table]], as_labels: bool = False
    ) -> None:
        number = len(self.reports)
        self.reports.append(report)
        self.opened.append(_Opened())
        try:
            for table in load():
                self._add_table(number, path, table, as_labels)
        except Unreadable as error:
            report.give_up(error)

    def _add_table(self, number: int, path: PurePath, table: Table, as_labels: bool) -> None:
        report, opened, layout, format = self.reports[number], self.opened[number], table.layout, table.layout.format
        if format.holds == "labels":
            opened.implied_label = label_lists.implied_label(layout, path, self.options.get("label"), as_labels)
            opened.names_accounts = as_labels or "label" in layout.positions
        elif as_labels:
            raise Unreadable(f"holds {format.holds}, not labels." if table.cells.height else "holds no labels.")
        elif format.holds == "transactions":
            opened.named_account, opened.folder_label = histories.named_account(path), label_lists.folder_label(path)
            if format is SUBGRAPH and opened.named_account:
                table = table.of_account(opened.named_account)
        opened.row_limits = format.row_limits
        report.format, report.holds, report.tolerant = format.name, format.holds, format.tolerant
        report.counted_in, report.notes = table.counted_in, list(table.notes)
        if opened.implied_label and not format.tolerant and not self.options.get("label"):
            report.notes.append(f"every address in it was taken as {opened.implied_label} (see --label).")
        self.parser.add(number, table)

    def finish(self) -> Reading:
        self.parser.flush()
        statements, receipts = self._sound("labels"), self._sound("receipts")
        transactions, coverage = _HISTORIES.to_frame(), COVERAGE.to_frame()
        if "transactions" in self.typed:
            transactions, spans, coverage = self._histories(self._take("transactions"), receipts, statements)
            statements = self._with_folder_labels(statements, spans.filter("any_sound"))
        if receipts is not None:
            self._account_for_receipts(receipts, transactions.lazy())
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

    def _keep(self, parsed: Parsed) -> None:
        holds = parsed.layout.format.holds
        if holds == "labels":
            rows = label_lists.statement_rows(parsed, [file.implied_label for file in self.opened])
        else:
            rows = receipt_rows(parsed) if holds == "receipts" else transaction_rows(parsed)
        self.typed[holds] = stacked(self.typed.get(holds, pl.DataFrame()), rows)

    def _take(self, holds: str) -> pl.DataFrame:
        """Return the rows of one kind, without the first rows of a file that proved unreadable further down."""
        broken = [number for number, report in enumerate(self.reports) if report.problem and report.format]
        rows = self.typed.pop(holds)
        return rows.remove(pl.col("file").is_in(broken)) if broken else rows

    def _sound(self, holds: str) -> pl.DataFrame | None:
        """Return the rows of one kind that were not refused."""
        if holds not in self.typed:
            return None
        rows = self._take(holds)
        self._count(rows)
        return rows.filter(pl.col("cause").is_null())

    def _count(self, rows: pl.DataFrame) -> None:
        for number, count in rows["file"].value_counts().iter_rows():
            self.reports[number].rows += count
        if rows["cause"].count():
            self.refused.append(rows.drop_nulls("cause").select(*REFUSED))
            for number, count in self.refused[-1]["file"].value_counts().iter_rows():
                self.reports[number].refused += count

    def _histories(
        self, typed: pl.DataFrame, receipts: pl.DataFrame | None, statements: pl.DataFrame | None
    ) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """Return the sound rows with their accounts, what each file holds of each account, and the coverage."""
        asked = parse_addresses(list(self.accounts)) if self.accounts else []
        listed, undeclared = asked or self._labelled(statements), False
        declared, spans, findings = [], [], []
        transactions = _HISTORIES.to_frame()
        # Rows that are checked against each other share a part: those with one hash, or with none and one sender.
        for rows in in_parts(typed, pl.coalesce("hash", "from_address")) if typed.height else [typed]:
            rows = rows if rows["file"].is_sorted() else rows.sort("file", maintain_order=True)
            rows = with_clashes_refused(rows if receipts is None else with_receipts(rows, receipts))
            rows = histories.with_declared_accounts(rows, [file.named_account for file in self.opened])
            self._count(rows.select("file", "line", "cause").filter(~rows["blank"]))
            spans.append(histories.spans(rows))
            declared.append(spans[-1].select("file", "account").drop_nulls())
            if rows["account"].has_nulls():
                undeclared |= not rows["blank"].filter(rows["account"].is_null()).all()
                rows = histories.with_listed_accounts(rows, listed)
                spans[-1] = histories.spans(rows)
            if rows["cause"].count() or rows["blank"].any():
                rows = rows.filter(pl.col("cause").is_null(), blank=False)
            findings.append(remarks.findings(rows))
            transactions = stacked(transactions, histories.with_occurrences(rows).select(*_HISTORIES))
        cut_short, empty = self._short_files(pl.concat(declared).unique()["file"], asked)
        remarks.remark_on_transactions(findings, self.reports)
        held = pl.concat(spans)
        return transactions, held, histories.coverage(held, cut_short, empty + asked * undeclared)

    def _short_files(self, declared: pl.Series, asked: list[str]) -> tuple[list[int], list[str]]:
        """The files that were cut short, and the accounts of empty ones. `declared` has a file once per account."""
        accounts_in, cut_short, empty = Counter(declared), [], []
        for number, (report, file) in enumerate(zip(self.reports, self.opened, strict=True)):
            if report.holds == "transactions" and not (report.rows or report.problem or accounts_in[number]):
                empty += (owners := [file.named_account] if file.named_account else asked)
                if not owners:
                    report.give_up(Unwanted("holds no rows, and its name does not say whose empty history that is."))
            if report.rows in file.row_limits and accounts_in[number] <= 1:
                cut_short.append(number)
                report.notes.append(f"it has exactly {report.rows:,} rows, where exports stop: marked as cut short.")
        return cut_short, empty

    def _labelled(self, statements: pl.DataFrame | None) -> list[str]:
        if statements is None:
            return []
        naming = [number for number, file in enumerate(self.opened) if file.names_accounts]
        return statements.filter(pl.col("file").is_in(naming)).drop_nulls("label")["address"].to_list()

    def _with_folder_labels(self, statements: pl.DataFrame | None, rows: pl.DataFrame) -> pl.DataFrame | None:
        """A folder's class goes to the accounts of its files, unless a label file speaks of them."""
        classed = {
            number: file
            for number, file in enumerate(self.opened)
            if file.folder_label and not self.reports[number].problem
        }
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

    def _account_for_receipts(self, receipts: pl.DataFrame, transactions: pl.LazyFrame) -> None:
        spare = receipts.lazy().join(transactions, on="hash", how="anti").collect()
        for number, count in spare["file"].value_counts().iter_rows():
            report = self.reports[number]
            if count == report.rows:
                report.give_up(Unwanted("holds receipts, which add nothing without their transactions."))
            else:
                report.notes.append(f"{count:,} of its receipts are for transactions that were not given.")
