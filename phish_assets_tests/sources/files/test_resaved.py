"""Files as people, Windows and spreadsheets save them again: the same rows, or a message with the cause."""

import csv
import re
from datetime import UTC, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phish_assets.sources.files import read_frame, read_paths
from phish_assets_tests.sources.files.exports import (
    HISTORY,
    OWNER,
    PAYER,
    as_csv,
    bigquery,
    dune,
    eth,
    etherscan,
    export,
    refusal,
    rows_of,
    saved,
    txlist,
    utc,
)


def with_decimal_commas(text):
    return re.sub(r"(?<=\d)\.(?=\d+(;|\n))", ",", text.replace(",", ";"))


def joined(text):
    header, *rows = text.splitlines(keepends=True)
    return "".join([header, *rows[:2], "\ufeff", header.replace("Transaction Hash", "Txhash"), *rows[2:]])


RESAVED = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": with_decimal_commas,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "title": lambda text: f'Case 7 "final,,\nAddress,{OWNER}\n\n{text}',
    "blank rows": lambda text: text.replace("\n", "\n\n  \n,,,\n"),
    "trailing cell": lambda text: text.replace("\n", ",\n"),
    "trailing cell below the header only": lambda text: text.replace("\n", ',""\n').replace(',""\n', "\n", 1),
    "joined": joined,
    "joined by copy on Windows": lambda text: joined(text) + "\x1a",
    "each line one cell": lambda text: "".join(f'"{line}"\n' for line in text.splitlines()),
    "spaces": lambda text: text.replace(",", " , "),
    "spaces before quotes": lambda text: "".join('"' + line.replace(",", '", "') + '"\n' for line in text.splitlines()),
    "capitals": str.upper,
    "guarded from the spreadsheet": lambda text: text.replace(",0x", ",'0x"),
    "columns reversed, index last": lambda text: "".join(
        ",".join([*line.split(",")[::-1], str(number or "")]) + "\n" for number, line in enumerate(text.splitlines())
    ),
    "note in windows-1252": lambda text: text.replace("\n", ",caf\xe9\n").encode("cp1252"),
    "note of two lines": lambda text: text.replace("\n", ',"a\nb"\n').replace('"a\nb"', "PrivateNote", 1),
}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize("format", [txlist, etherscan, bigquery, dune])
def test_a_resaved_file_gives_the_same_rows(format, change):
    assert rows_of(saved(RESAVED[change](export(format)))) == HISTORY


def test_numbers_that_went_through_pandas():
    floats = {"value": "1.234e+18", "gasUsed": "21000.0", "isError": "1.0", "blockNumber": "11800002.0", "nonce": "NaN"}
    reading = read_paths(saved(as_csv([txlist(HISTORY[1]) | floats])))
    assert rows_of(reading.files[0].name) == [HISTORY[1]]
    assert not reading.transactions["value_exact"].any()
    assert "may be rounded" in reading.messages[0]


def test_empty_last_cells_may_be_left_out():
    text = as_csv([etherscan(row) | {"PrivateNote": ""} for row in HISTORY])
    assert rows_of(saved(text.replace(",\n", "\n").rstrip())) == HISTORY


def payments(column, cells, **dialect):
    rows = [{"time": 1612325106, "from": PAYER, "to": OWNER, "value_eth": 1} | {column: cell} for cell in cells]
    if column == "value":
        rows = [{name: cell for name, cell in row.items() if name != "value_eth"} for row in rows]
    return saved(as_csv(rows, **dialect))


def amounts(path, **options):
    return [eth(row["value_wei"]) for row in rows_of(path, **options)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234"], ["1.234"]),
        (["1.234", "0,5"], ["1234", "0.5"]),
        (["1,234", "0,5"], ["1.234", "0.5"]),
        (["1,234", "0.5"], ["1234", "0.5"]),
        (["1,234", "1,234,567"], ["1234", "1234567"]),
        (["1.234,5", "1\u00a0234,5", "1,5E-05"], ["1234.5", "1234.5", "0.000015"]),
        (["\uff11\uff12", "0.5"], ["12", "0.5"]),
        (["1'234.5", "0.5 ETH"], ["1234.5", "0.5"]),
    ],
)
def test_any_number_in_a_file_settles_its_decimal_mark(cells, expected):
    assert amounts(payments("value_eth", cells, delimiter=";")) == expected


def test_an_unclear_decimal_mark_names_its_option():
    path = payments("value_eth", ["2", "1,234"])
    assert re.search(r'line 3: value_eth "1,234" .* --decimal', refusal(path))
    assert amounts(path, decimal="comma") == ["2", "1.234"]
    assert amounts(path, decimal="point") == ["2", "1234"]
    assert amounts(payments("value_eth", ["1.234"]), decimal="comma") == ["1234"]


def test_each_file_has_its_own_decimal_mark():
    german = payments("value_eth", ["1.234", "0,5"]).rename("a.csv")
    assert [eth(row["value_wei"]) for row in rows_of(german, payments("value_eth", ["1.234"]))] == [
        "1234",
        "0.5",
        "1.234",
    ]


@pytest.mark.parametrize("cell", ["-1", "NaN", "inf", "#VALUE!", "$5", "1,2,3", "1e30", "5 BNB", ""])
def test_what_is_no_amount_is_refused(cell):
    assert "line 3: value_eth " in refusal(payments("value_eth", ["0.5", cell]))


def test_the_unit_of_a_bare_value_column():
    assert amounts(payments("value", ["2", "0.5"])) == ["2", "0.5"]
    assert amounts(payments("value", ["2", "5e17"])) == ["0.000000000000000002", "0.5"]
    assert amounts(payments("value", ["2 ETH"])) == ["2"]
    unclear = payments("value", ["2", "30"])
    assert "Pass --unit wei or --unit eth" in refusal(unclear)
    assert amounts(unclear, unit="eth") == ["2", "30"]
    assert amounts(unclear, unit="gwei") == ["0.000000002", "0.00000003"]


def test_a_format_that_promises_wei_does_not_round_eth():
    path = saved(as_csv([txlist(HISTORY[1]) | {"value": "1.234"}]))
    assert "--unit eth" in refusal(path)
    assert rows_of(path, unit="eth") == [HISTORY[1]]


@pytest.mark.parametrize(
    "cell",
    [
        "1613232059", "1613232059000", "1.613232059e9", "1,613,232,059", "0x6027f7bb", "44240.66734954",
        "2021-02-13T16:00:59Z", "2021-02-13 21:30:59+05:30", "2021-02-13T11:00:59.000-0500", "2021/02/13 16:00:59",
        "13/02/2021 16:00:59", "2/13/21 4:00:59 PM", "13.02.2021 16:00:59", "13 Feb 2021 16:00:59",
        "Feb-13-2021 04:00:59 PM +UTC", "February 13, 2021, 4:00:59\u202fPM", "Sat, 13 Feb 2021 16:00:59 GMT",
    ],
)  # fmt: skip
def test_ways_to_write_a_time(cell):
    assert rows_of(payments("time", [cell]))[0]["block_time"] == utc(2021, 2, 13, 16, 0, 59)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1.61323E+09", "rounded by a spreadsheet"),
        ("2021-02-13", "time of day"),
        ("2021-02-30 10:00:00", "not a date"),
        ("2021-02-13 16:00:59 CET", "not a date"),
        ("20210213", "not a date"),
    ],
)
def test_what_is_no_time_is_refused(cell, cause):
    assert cause in refusal(payments("time", [cell]))


def test_an_unclear_date_order_names_its_option():
    def first_time(cells, **options):
        return rows_of(payments("time", cells), **options)[0]["block_time"]

    assert "--date-order" in refusal(payments("time", ["03/02/2021 12:05 AM"]))
    assert first_time(["03/02/2021 12:05 AM"], date_order="mdy") == utc(2021, 3, 2, 0, 5)
    assert first_time(["03/02/2021 0:05"], date_order="dmy") == utc(2021, 2, 3, 0, 5)
    assert first_time(["03/02/2021 0:05", "13/02/2021 0:05"]) == utc(2021, 2, 3, 0, 5)
    assert first_time(["03/02/2021 0:05", "02/13/2021 0:05"]) == utc(2021, 3, 2, 0, 5)


@given(st.lists(st.integers(0, 10**26), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,"]))
def test_no_digit_of_an_amount_is_lost(wei, marks):
    written = [f"{value // 10**18:,}.{value % 10**18:018}".translate(str.maketrans(",.", marks)) for value in wei]
    frame = pl.DataFrame({"time": 1612325106, "from": PAYER, "to": OWNER, "value_eth": written})
    assert read_frame(frame).transactions["value_wei"].to_list() == wei


@given(st.datetimes(utc(2015, 8, 1), utc(2026, 1, 1)), st.integers(-48, 56))
def test_a_time_in_any_zone_is_the_same_instant(time, quarters):
    local = time.replace(tzinfo=UTC).astimezone(timezone(timedelta(minutes=15 * quarters)))
    frame = pl.DataFrame([{"time": local.isoformat(), "from": PAYER, "to": OWNER, "value_eth": "1"}])
    assert read_frame(frame).transactions["block_time"].item() == time.replace(microsecond=0)


def test_a_refusal_names_the_line_as_an_editor_counts_it():
    records = [txlist(row) | {"note": "two\nlines"} for row in HISTORY]
    records[2]["from"] = "0x123"
    assert 'line 8: from "0x123" is not an address' in refusal(saved("Title\n\n" + as_csv(records)))
    records = [record | {"note": ""} for record in records]
    assert "line 6: from" in refusal(saved("Title\n\n" + as_csv(records, quoting=csv.QUOTE_ALL)))


def test_shifted_and_broken_off_rows_are_refused():
    header = "time,from,to,value_eth"
    assert "line 2: it has more cells" in refusal(saved(f"{header}\n1612325106,{PAYER},{OWNER},1,5\n"))
    assert "line 2: the file ends in the middle" in refusal(saved(f"{header},isError\n1612325106,{PAYER},{OWNER},1"))


def test_a_header_in_another_order_is_no_repeat():
    swapped = export(txlist).replace("from,to", "to,from")
    assert "line 6:" in refusal(saved(export(txlist) + swapped))


def test_payments_that_share_a_hash_are_refused():
    records = [txlist(row) | {"hash": HISTORY[0]["hash"]} for row in HISTORY[:2]]
    assert "line 3: another row has the same hash" in refusal(saved(as_csv(records)))
    assert len(rows_of(saved(export(txlist, HISTORY * 2)))) == 8


def test_skipping_bad_rows_reports_them_and_marks_the_history():
    path = saved(export(txlist).replace("1234000000000000000", "lots"))
    junk = saved("name,age\n", "junk.csv")
    reading = read_paths([path, junk], skip_bad=True)
    assert reading.transactions["hash"].to_list() == [HISTORY[n]["hash"] for n in (0, 2, 3)]
    assert reading.refused.select("file", "line").rows() == [(0, 3)]
    assert [(file.rows, file.refused, file.is_read) for file in reading.files] == [(4, 1, True), (0, 0, False)]
    assert reading.coverage["complete"].to_list() == [False]
    assert "junk.csv" in refusal(junk, skip_bad=True)
