import csv
import gzip
import hashlib
import html
import io
import os
import re
import tempfile
from pathlib import Path

import polars as pl
import pytest

from phish_assets.desk import uploads
from phish_assets.desk.pasted import read_pasted
from phish_assets.errors import PhishError
from phish_assets_tests.alerts.nights import USER, command, land_list, rows_of
from phish_assets_tests.alerts.theft import FRIEND, LISTED, PAID, theft
from phish_assets_tests.detectors.scenes import VICTIM
from phish_assets_tests.helpers import DAY1, address

ONE, TWO = "0x" + "ab" * 20, "0x" + "12" * 20


def text_of(page, id=None):
    """Return a page's words, or those from an element to the next heading."""
    part = page.text[page.text.index(f'id="{id}"') :].partition("<h2")[0] if id else page.text.partition("<body")[2]
    return " ".join(
        html.unescape(re.sub(r"<(?!/?mark)[^>]*>", " ", part).replace("<mark>", "").replace("</mark>", "")).split()
    )


def victims_export():
    own = [row | {"value_wei": str(row["value_wei"])} for row in theft().rows if VICTIM in row.values()]
    return pl.DataFrame(own).drop("gas_used").write_csv()


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE},12.5\n\n{TWO.upper()}\r\n{ONE}",
        f'["{ONE}", "{TWO}"]',
        f"Please check ({ONE}) and <{TWO}>.",
        f"https://etherscan.io/address/{ONE}#tokentxns ethereum:{TWO}@1?value=5",
        f"| `{ONE}`|0x{'f' * 64}|\u200b{TWO[:9]}\u200e{TWO[9:]}\u00a0|",
        f"{ONE[2:]}\t{TWO}:5",
    ],
)
def test_addresses_are_found_in_any_ordinary_paste(text):
    assert read_pasted(text) == ([ONE, TWO], [])


def test_exactly_the_lines_that_were_not_read_are_named():
    lines = ["payee", ONE, "", f"{TWO}f", TWO[:-1], "0x1212…1212", "vitalik.eth", "0x" + "f" * 64, f"{ONE} {TWO[:30]}"]
    addresses, bad = read_pasted("\n".join(lines))
    assert (addresses, [line.number for line in bad]) == ([ONE], [1, 4, 5, 6, 7, 8, 9])


def test_a_screening_has_an_address_and_a_download_and_loses_no_line(reviewed, open_desk):
    land_list(reviewed, DAY1, "darklist", "phishing", 77)
    pasted = "\n".join([address(USER), address(1), address(77), *(f"name{n}.eth" for n in range(30))])
    desk = open_desk()
    page = desk.get(desk.post("/screen", data={"addresses": pasted}).url)
    decided = re.findall(r'<td><span class="badge \w+">(\w+)</span></td>\s*<td>.*?/accounts/(\w+)', page.text)
    assert decided == [("block", address(77)), ("review", address(1)), ("allow", address(USER))]
    assert "30 lines could not be checked" in page.text
    assert "Line 33: name29.eth" in page.text
    assert pasted in page.text
    rows = csv.DictReader(io.StringIO(desk.get(f"{page.url}/decisions.csv").text))
    assert [(row["decision"], row["address"]) for row in rows] == decided
    too_many = "\n".join(map(address, range(1, 10_002)))
    assert too_many in desk.post("/screen", data={"addresses": too_many}).text


@pytest.mark.slow
def test_files_are_added_one_by_one_and_the_scan_is_kept_only_when_asked(home, open_desk, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    desk = open_desk()
    first = desk.post("/scan", files={"files": ("notes.pdf", b"%PDF-\0")})
    assert "notes.pdf" in first.text[first.text.index('class="notice') :]
    earlier = {"earlier": first.url.path.rpartition("/")[2]}
    page = desk.post("/scan", data=earlier, files={"files": (f"../{VICTIM}.csv", victims_export())})
    assert f"3 ETH {VICTIM} victim {PAID} receiver" in text_of(page, "losses")
    assert FRIEND + " receiver" not in text_of(page, "losses")
    assert "In all 3 ETH" in text_of(page, "total")
    assert LISTED in text_of(page, "approvals")
    assert str(scratch) not in first.text + page.text
    Path(f"{VICTIM}.csv").write_text(victims_export())
    printed = command("scan", f"{VICTIM}.csv", "--show", "losses", "--format", "json")
    assert desk.get(f"{page.url}/losses.json").text == printed.stdout
    caveats = [line for line in printed.stderr.splitlines() if line.startswith(("The export", "No "))]
    assert caveats
    assert all(caveat in text_of(page) for caveat in caveats)
    assert hashlib.sha256(victims_export().encode()).hexdigest() in desk.get(f"{page.url}/cases/{VICTIM}").text
    assert not list(home.landing.glob("*/*"))
    assert "address poisoning" not in text_of(desk.get(f"/accounts/{PAID}"))

    assert "Kept" in desk.post(f"{page.url}/keep").text
    thief = desk.get(f"/accounts/{PAID}")
    assert "Lost in all 3 ETH" in text_of(thief, "totals")
    assert 'id="evidence-graph"' in thief.text and 'id="evidence-timeline"' in thief.text
    assert list(scratch.iterdir()) == []


def die(folder):
    os._exit(1)


def unpack(folder):
    with gzip.open(folder / "big.gz") as packed:
        held = [packed.read()]
    os.read(os.pipe()[0], len(held))  # for ever


@pytest.mark.slow
def test_a_file_that_ends_its_reader_or_needs_too_much_is_only_refused(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with pytest.raises(PhishError, match="ended the process"):
        uploads.read_apart(die, {"a.csv": b"x"})
    monkeypatch.setattr(uploads, "MOST_MEMORY_BYTES", 250 * 10**6)
    with pytest.raises(PhishError, match="of memory"):
        uploads.read_apart(unpack, {"big.gz": gzip.compress(bytes(10**7), 1) * 30})
    (scratch / "phish-upload-99999999-x").mkdir()
    uploads.delete_leftovers()
    assert list(scratch.iterdir()) == []


def test_the_watchlist_keeps_a_bad_line_and_promises_nothing_that_is_not_set(open_desk):
    desk = open_desk()
    page = desk.post("/watchlist", data={"addresses": f"{address(1)}, {address(2)}\n0x12 Ben", "watched": True})
    assert "2 accounts added" in page.text
    assert ">0x12 Ben</textarea>" in page.text
    assert "nothing is fetched" in page.text and "webhook" not in text_of(page)
    assert "and to the webhook" in open_desk(webhook_url="http://127.0.0.1:9/hook").get("/watchlist").text
    desk.post("/watchlist", data={"addresses": address(1), "watched": False})
    assert [row["address"] for row in rows_of("watch")] == [address(2)]
    assert "Stop watching" in desk.get(f"/accounts/{address(2)}").text
