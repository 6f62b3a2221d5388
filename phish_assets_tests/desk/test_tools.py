import re

import polars as pl

from phish_assets_tests.alerts.nights import USER, land_list, rows_of
from phish_assets_tests.alerts.theft import LISTED, PAID, theft
from phish_assets_tests.detectors.scenes import VICTIM
from phish_assets_tests.helpers import DAY1, address


def test_pasted_addresses_get_decisions_worst_first_and_no_line_is_passed_over(reviewed, open_desk):
    land_list(reviewed, DAY1, "darklist", "phishing", 77)
    pasted = f"{address(USER)},12.5\n\n{address(1).upper()}\n{address(1)}\n{address(77)}\n{address(5)}f\nvitalik.eth"
    page = open_desk().post("/screen", data={"addresses": pasted}).text
    decided = re.findall(r'<td><span class="badge \w+">(\w+)</span></td>\s*<td>.*?/accounts/(\w+)', page)
    assert decided == [("block", address(77)), ("review", address(1)), ("allow", address(USER))]
    assert "2 lines could not be checked" in page
    assert "Line 7: vitalik.eth" in page


def test_a_customers_export_is_scanned_and_not_kept(home, open_desk):
    own = [row | {"value_wei": str(row["value_wei"])} for row in theft().rows if VICTIM in row.values()]
    export = pl.DataFrame(own).drop("gas_used").write_csv()
    desk = open_desk()
    page = desk.post(
        "/scan", files=[("files", (f"../{VICTIM}.csv", export)), ("files", ("notes.pdf", b"%PDF-\0"))]
    ).text
    losses = page[page.index('id="losses"') : page.index("</table>", page.index('id="losses"'))]
    assert "3 ETH" in losses
    assert f"/accounts/{PAID}" in losses
    assert LISTED in page[page.index("Approvals that are still open") :]
    assert "notes.pdf" in page[page.index('class="notice warn"') :]
    assert not list(home.landing.glob("*/*"))
    assert "/tmp" not in page + desk.post("/scan", files={"files": ("empty.csv", b"")}).text


def test_accounts_are_watched_and_let_go(open_desk):
    desk = open_desk()
    assert (
        "2 accounts" in desk.post("/watchlist", data={"addresses": f"{address(1)}, {address(2)}", "watched": True}).text
    )
    desk.post("/watchlist", data={"addresses": address(1), "watched": False})
    assert [row["address"] for row in rows_of("watch")] == [address(2)]
    assert "Stop watching" in desk.get(f"/accounts/{address(2)}").text
