"""What label files and public lists say of addresses."""

from collections import Counter
from pathlib import PurePath

import polars as pl

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import LABELS, NAMES, ZERO_ADDRESS, conform
from phish_assets.sources.files.containers.table import Table
from phish_assets.sources.files.formats.mappings import ADDRESS_LIST
from phish_assets.sources.files.lists.file_names import SANCTIONED, stem
from phish_assets.sources.files.lists.known_accounts import is_sanctioned, is_service
from phish_assets.sources.files.report import FileReport
from phish_assets.sources.files.rows.cells import Parsed

SANCTION = "Sanctioned"  # a sanction is a further name of its account


def is_public(table: Table, path: PurePath, label: str | None) -> bool:
    """Return whether a list is a public one, whose broken entries the user cannot mend.

    Bare addresses count as such if a program wrote them, if they are sanctions, or if they are BERT4ETH's.
    """
    is_published = table.counted_in == "record" or label == SANCTIONED or stem(path) == "phisher_account"
    return table.layout.format.tolerant or (table.layout.format is ADDRESS_LIST and is_published)


def statement_rows(parsed: Parsed, implied: list[str | None], chain: Chain = MAINNET) -> pl.DataFrame:
    """Return a label or a name per row, with `file`, `line` and `cause`. `implied` is by file."""
    fields, headings = parsed.layout.positions, parsed.layout.headings
    note = pl.col("note") if "note" in fields else pl.lit(None, pl.String)
    needed = [name for name in ("address", "label") if name in fields]
    causes = [pl.when(pl.col(name).is_null()).then(pl.lit(f"{headings[name]} has no value.")) for name in needed]
    if "chain" in fields:
        causes.append(
            pl.when(pl.col("chain") != chain.id).then(
                pl.format(f"it is for chain {{}}, not for {chain.name}.", "chain")
            )
        )
    label: pl.Expr
    kind = pl.col("phishing_kind") if "phishing_kind" in fields else pl.lit(None, pl.String)
    if "tags" in fields:
        tags = pl.col("tags")
        label = pl.when(tags.str.contains("(?i)phish|scamming")).then(pl.lit("phishing"))
        sanctioned, service = is_sanctioned(tags), is_service(note, tags)
        name = pl.coalesce(note, pl.when(~sanctioned).then(pl.coalesce(tags, pl.lit("Unnamed"))))
    else:
        label = (
            pl.col("label") if "label" in fields else pl.lit(pl.Series(implied, dtype=pl.String)).gather(pl.col("file"))
        )
        sanctioned, service, name = label.eq_missing(SANCTIONED), pl.lit(False), pl.lit(None, pl.String)
        label = pl.when(~sanctioned).then(label)
    return parsed.rows.filter(~pl.all_horizontal(pl.col("cause", *fields).is_null())).select(
        "file",
        "line",
        "address",
        cause=pl.coalesce("cause", *causes),
        label=label,
        note=note,
        name=pl.when(label.is_null()).then(name),
        service=service,
        sanctioned=sanctioned,
        kind=pl.when(label == "phishing").then(kind.str.to_lowercase().str.replace_all(r"[\s-]+", "_")),
    )


def labelled_accounts(statements: pl.DataFrame | None, files: list[FileReport]) -> list[str]:
    """Return the addresses in the user's label files, which say whose history the other files hold."""
    if statements is None:
        return []
    naming = [number for number, file in enumerate(files) if _names_accounts(file)]
    return statements.filter(pl.col("file").is_in(naming)).drop_nulls("label")["address"].to_list()


def _names_accounts(file: FileReport) -> bool:
    return file.given_as_labels or "label" in file.fields


def with_folder_labels(
    statements: pl.DataFrame | None, spans: pl.DataFrame, files: list[FileReport]
) -> pl.DataFrame | None:
    """Return the statements, and a folder's class for each account of its files that no label file speaks of."""
    classed = {n: file for n, file in enumerate(files) if file.label and file.holds != "labels" and not file.problem}
    if not classed:
        return statements
    held = set(spans.filter(pl.col("file").is_in(list(classed))).select("file", "account").iter_rows())
    held |= {(number, file.account) for number, file in classed.items() if not file.rows}
    stated = set() if statements is None else set(statements.drop_nulls("label")["address"])
    labels = [
        {"file": number, "address": account, "label": classed[number].label}
        for number, account in held
        if account and account not in stated
    ]
    from_folders = pl.DataFrame(labels, {"file": pl.UInt32(), **LABELS, **NAMES, "sanctioned": pl.Boolean()})
    return from_folders if statements is None else pl.concat([statements, from_folders], how="diagonal")


def labels_and_names(statements: pl.DataFrame, files: list[FileReport]) -> dict[str, pl.DataFrame]:
    """Return what each list says of each address. `source` is the list's own name, if it needs one."""
    source = pl.lit(pl.Series(_own_sources(files), dtype=pl.String)).gather(pl.col("file"))
    said = statements.filter(pl.col("address") != ZERO_ADDRESS).with_columns(source=source)
    sanctions = said.filter("sanctioned").with_columns(name=pl.lit(SANCTION), service=False)
    names = pl.concat([said.drop_nulls("name"), sanctions])
    return {
        "labels": conform(
            one_label_each(said.drop_nulls("label"), "source"), pl.Schema({**LABELS, "source": pl.String()})
        ),
        "names": conform(one_name_each(names, "source"), pl.Schema({**NAMES, "source": pl.String()})),
    }


def _own_sources(files: list[FileReport]) -> list[str | None]:
    """Return by file the name of each list that came in a folder or with others, so that its licence can be honoured.

    A label file beside histories describes those, and shares their source.
    """
    has_histories = any(file.holds not in ("labels", None) for file in files)
    lists = {
        number: PurePath(file.name)
        for number, file in enumerate(files)
        if file.holds == "labels" and not (has_histories and _names_accounts(file))
    }
    stems = Counter(map(stem, lists.values()))
    named = {
        number: stem(path) if stems[stem(path)] == 1 else f"{path.parent.name}/{path.name}"
        for number, path in lists.items()
        if files[number].in_folder or len(lists) > 1
    }
    return [named.get(number) for number in range(len(files))]


def one_label_each(labels: pl.DataFrame, *within: str) -> pl.DataFrame:
    """Return one label for each address. Phishing beats normal, as it does between sources."""
    ranked = labels.sort("address", *within, pl.col("label") == "normal", "note", nulls_last=True)
    return ranked.unique(["address", *within], keep="first", maintain_order=True)


def one_name_each(names: pl.DataFrame, *within: str) -> pl.DataFrame:
    """Return one name for each address, if possible one that is no service's, and after it any sanction."""
    key = [*map(pl.col, ["address", *within]), pl.col("name") == SANCTION]
    return names.sort(*key, "service", "name").filter(pl.struct(key).is_first_distinct())
