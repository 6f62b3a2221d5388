"""The one reader: files or a frame in, facts and a report out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Unpack

import polars as pl

from phish_assets import parts
from phish_assets.chain.merge import merge_facts
from phish_assets.chain.token_facts import Facts
from phish_assets.sources.files import remarks
from phish_assets.sources.files.addresses import parse_addresses
from phish_assets.sources.files.containers.inputs import find_inputs, plain_file
from phish_assets.sources.files.containers.opening import open_tables
from phish_assets.sources.files.containers.table import frame_table
from phish_assets.sources.files.intake import Intake
from phish_assets.sources.files.lists import statements
from phish_assets.sources.files.options import Options, chain_of
from phish_assets.sources.files.reading import Reading
from phish_assets.sources.files.report import FileReport, messages
from phish_assets.sources.files.rows import histories
from phish_assets.sources.files.rows.coverage import coverage_facts, spans
from phish_assets.sources.files.rows.kinds import HISTORY_KINDS, facts_of, schema_of
from phish_assets.sources.files.rows.shared import sound
from phish_assets.sources.files.staging import Staging

Paths = Iterable[Path | str] | Path | str
_NO_HISTORIES = schema_of("transactions").to_frame()
Frames = Sequence[pl.DataFrame] | pl.DataFrame
Progress = Callable[[int, int], None]


def read_paths(
    paths: Paths,
    *,
    labels: Path | str | None = None,
    accounts: Sequence[str] | None = None,
    on_file: Progress | None = None,
    **options: Unpack[Options],
) -> Reading:
    """Read files, folders and archives. Any bad row or file raises a PhishError, unless `skip_bad` is set.

    Rows that neither an account column nor a file's name gives to an account go to `accounts`, or without
    those to the labelled addresses. `on_file` is called with the number of files opened and their total.
    """
    return _reading(_take_in(paths, labels, on_file, Intake(options, Staging(2 * parts.PART_ROWS))), accounts)


def read_frame(frames: Frames, *, accounts: Sequence[str] | None = None, **options: Unpack[Options]) -> Reading:
    """Read a frame in any known format as if it were a file, or several as if they were a folder."""
    return _reading(_take_in_frames(frames, Intake(options, Staging(2 * parts.PART_ROWS))), accounts)


def read_label_list(path: Path | str, **options: Unpack[Options]) -> Reading:
    """Read a label file or a public list, and leave its bad entries in `skipped`.

    Bare addresses are phishing, unless `label` or the file's name says otherwise.
    """
    options.setdefault("skip_bad", True)
    return read_paths([], labels=path, **options)


def read_pieces(
    given: Paths | Frames,
    *,
    accounts: Sequence[str] | None = None,
    on_file: Progress | None = None,
    **options: Unpack[Options],
) -> "Pieces":
    """Read files or frames, for a caller that takes dumps of any size some blocks at a time."""
    intake = Intake(options, Staging(parts.PART_ROWS * 2 // 3))
    inputs: list[Any] = [given] if isinstance(given, Path | str | pl.DataFrame) else list(given)
    if any(isinstance(each, pl.DataFrame) for each in inputs):
        _take_in_frames(inputs, intake)
    else:
        _take_in(inputs, None, on_file, intake)
    intake.common_parties.assign(intake.files, dumps_too=False)
    if accounts or any(file.account or "account" in file.fields for file in intake.files):
        return Pieces(intake, _reading(intake, accounts))
    intake.refused()
    return Pieces(intake)


@dataclass(frozen=True)
class Pieces:
    """Iterate over it once, for the facts of whole blocks in block order, with one row for each fact.

    Accounts' histories come as one piece, which alone has `coverage`. A bad row raises a PhishError before its piece
    is yielded, unless `skip_bad` is set.
    """

    _intake: Intake
    histories: Reading | None = None

    def __len__(self) -> int:
        return 1 if self.histories else len(self._intake.staging.starts)

    def __iter__(self) -> Iterator[Facts]:
        if self.histories:
            yield self.histories.facts
            return
        chain, found = chain_of(self._intake.options), []
        for piece in self._intake.pieces():
            self._intake.refused()
            found += [remarks.findings(sound(piece[kind])) for kind in HISTORY_KINDS if kind in piece]
            yield merge_facts(facts_of(piece, chain))
        remarks.remark_on_rows(found, self._intake.files, chain)
        self._intake.refused()

    @property
    def messages(self) -> list[str]:
        """What the user should be told, once all pieces have been taken."""
        return messages(self._intake.files, self._intake.refused())


def _take_in(paths: Paths, labels: Path | str | None, on_file: Progress | None, intake: Intake) -> Intake:
    label_files = [Path(labels)] if labels else []
    given = [Path(paths)] if isinstance(paths, Path | str) else [Path(path) for path in paths]
    inputs = [*map(plain_file, label_files), *find_inputs(given, leave_out=label_files)]
    for number, file in enumerate(inputs):
        report = FileReport(str(file.path), file.in_folder, given_as_labels=number < len(label_files))
        intake.add(report, Path(file.path).absolute(), open_tables(file))
        if on_file:
            on_file(number + 1, len(inputs))
    intake.close()
    return intake


def _take_in_frames(given: Frames, intake: Intake) -> Intake:
    frames = [given] if isinstance(given, pl.DataFrame) else given
    for number, frame in enumerate(frames, 1):
        report = FileReport(f"Table {number}", in_folder=True) if len(frames) > 1 else FileReport("The table")
        intake.add(report, PurePath(), map(frame_table, [frame]))
    intake.close()
    return intake


def _reading(intake: Intake, accounts: Sequence[str] | None) -> Reading:
    """Return the intake's facts, with each row of a history given to its account."""
    chain, files, said = chain_of(intake.options), intake.files, intake.whole("labels")
    asked = parse_addresses(list(accounts)) if accounts else []
    listed = asked or statements.labelled_accounts(said, files)
    if not listed:
        intake.common_parties.assign(files)
    copies: dict[str, pl.DataFrame] = {}
    held, found = [], []
    for piece in intake.pieces():
        for kind in (kind for kind in HISTORY_KINDS if kind in piece):
            piece[kind] = histories.with_listed_accounts(piece[kind], listed)
            held.append(spans(piece[kind]))
            found.append(remarks.findings(sound(piece[kind])))
        for kind, rows in facts_of(piece, chain).items():
            copies[kind] = parts.stacked(copies[kind], rows) if kind in copies and kind != "tokens" else rows
    remarks.remark_on_rows(found, files, chain)
    remarks.remark_on_owners(found, files)
    if held:
        copies |= coverage_facts(pl.concat(held), files, asked)
        said = statements.with_folder_labels(said, pl.concat(held).filter("any_sound"), files)
    if said is not None:
        remarks.remark_on_statements(said, files)
        copies |= statements.labels_and_names(said, files)
    return Reading(Facts({"transactions": _NO_HISTORIES} | copies), files, intake.refused())
