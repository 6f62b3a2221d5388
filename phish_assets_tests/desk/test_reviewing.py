import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.pages.report import write_report
from phish_assets.store.records import LABELS
from phish_assets.store.warehouse import query, writing
from phish_assets_tests.alerts.nights import command, flag, land_list, land_names, numbers, rows_of
from phish_assets_tests.helpers import DAY1, DAY2, EPOCH, address


def cards(reply):
    assert reply.status_code == 200
    return [int(found, 16) for found in re.findall(r'<article[^>]* data-address="(\w+)"', reply.text)]


def fields(reply, action):
    """The hidden fields of the page's first form with this action."""
    form = re.search(f'<form[^>]* action="{action}">(.*?)</form>', reply.text, re.DOTALL)[1]
    return {name: html.unescape(value) for name, value in re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form)}


def label(desk, number, verdict, **more):
    return desk.post("/labels", data={"address": address(number), "label": verdict} | more)


def undo(desk, reply):
    return desk.post("/labels/undo", data=fields(reply, "/labels/undo"))


@contextmanager
def night_writing(home):
    """Holds the store as a night's step does."""
    held, done = threading.Event(), threading.Event()

    def hold():
        with writing(home):
            held.set()
            done.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_the_queue_is_paged_filtered_sorted_and_grouped(home, open_desk):
    every = range(1, 61)
    flag(home, DAY1, {1: 0.99, 99: 0.9})
    flag(
        home,
        DAY2,
        {n: 1 - n / 1000 for n in every},
        kinds=[["approval_theft" if n % 20 == 0 else "payment_scam"] for n in every],
        stake=[float(n % 7) for n in every],
        last_active=[EPOCH + timedelta(n) for n in every],
        campaign=["C-aa" if n in (2, 30, 59) else None for n in every],
    )
    desk = open_desk()
    pages = [cards(desk.get("/", params={"page": page})) for page in (1, 2, 3, 999)]
    assert [n for page in pages[:3] for n in page] == [n for n in every if n not in (30, 59)]
    assert (len(pages[0]), pages[3]) == (25, pages[2])
    assert cards(desk.get("/?group=none&page=2")) == list(range(26, 51))
    assert cards(desk.get("/?kind=approval_theft&night=&campaign=")) == [20, 40, 60]
    assert cards(desk.get("/?sort=amount"))[:3] == [6, 13, 20]
    assert cards(desk.get("/?sort=activity"))[:3] == [60, 59, 58]
    assert cards(desk.get("/?status=cleared")) == [99]
    assert cards(desk.get(f"/?night={DAY1}")) == [1, 99]
    assert cards(desk.get("/search?q=c-AA")) == [2, 30, 59]
    reply = desk.get("/api/alerts?limit=59")
    assert reply.headers["X-Total-Count"] == "60"
    assert numbers(reply.json() + desk.get(reply.links["next"]["url"]).json()) == numbers(
        rows_of("alerts", "--budget", 0)[:-1]  # the last has cleared
    )


def test_a_label_takes_an_alert_or_a_campaign_off_the_queue_and_undo_restores_what_stood(home, open_desk):
    flag(home, DAY1, {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6}, campaign=[None, "C-aa", "C-aa", None])
    desk = open_desk()
    assert cards(label(desk, 1, "unsure", note="ask Ben")) == [2, 4]
    confirmed = label(desk, 1, "phishing")
    assert cards(desk.get("/?status=confirmed")) == [1]
    undo(desk, confirmed)
    assert [(row["address"], row["note"]) for row in desk.get("/api/alerts?status=unsure").json()] == [
        (address(1), "ask Ben")
    ]
    dismissed = label(desk, 2, "normal", siblings=address(3))
    assert cards(dismissed) == [4]
    desk.put(f"/api/labels/{address(3)}", json={"label": "phishing"})
    assert cards(undo(desk, dismissed)) == [2, 4]  # the later word on 3 stands
    assert desk.get("/labels").text.count('<td data-label="by">ana') == 7


def test_a_campaigns_label_never_overrides_a_colleagues_dismissal(home, open_desk):
    flag(home, DAY1, {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6}, campaign=["C-aa"] * 4)
    desk = open_desk()
    label(desk, 2, "normal", note="our customer, Ticket 114")
    assert f'value="{address(3)} {address(4)}"' in desk.get("/?status=all").text
    seen = fields(desk.get("/?status=all&campaign=C-aa"), "/labels")
    label(desk, 3, "normal")  # after the page was loaded
    assert "1 other kept" in desk.post("/labels", data=seen | {"label": "phishing"}).text
    assert cards(desk.get("/?status=confirmed&group=none")) == [1, 4]
    assert cards(desk.get("/?status=dismissed&group=none")) == [2, 3]

    found = desk.get("/search?q=ticket+CUSTOMER")
    assert (address(2) in found.text, address(3) in found.text) == (True, False)
    undo(desk, found)
    undo(desk, desk.get(f"/labels?q={address(4)}"))
    assert cards(desk.get("/?group=none")) == [2, 4]


@pytest.mark.slow
def test_a_review_leads_from_account_to_account(reviewed, open_desk):
    desk = open_desk()
    first, second, third = (alert["address"] for alert in desk.get("/api/alerts").json())
    page = desk.get("/search", params={"q": f" {rows_of('alerts')[0]['id'].lower()} "})
    assert page.url.path == f"/accounts/{first}"
    for expected in (f"/accounts/{second}", f"/accounts/{third}", "/"):
        page = desk.post("/labels", data=fields(page, "/labels") | {"label": "phishing"})
        assert page.url.path == expected
    assert "Nothing is left to review" in page.text
    assert undo(desk, page).url.path == f"/accounts/{third}"


@pytest.mark.slow
def test_the_json_agrees_with_the_commands_and_a_label_decides_at_once(reviewed, open_desk):
    desk, path = open_desk(), f"/api/labels/{address(1)}"
    assert [desk.get(f"/api/accounts/{address(1)}").json()] == rows_of("score", address(1))
    assert desk.put(path, json={"label": "normal", "note": "ours"}).json()["author"] == "ana"
    assert desk.get(f"/api/accounts/{address(1)}").json()["decision"] == "allow"
    assert [(row["label"], row["note"]) for row in rows_of("label")] == [("normal", "ours")]
    assert desk.delete(path).json()["previous"] == "normal"
    assert desk.get(f"/api/accounts/{address(1)}").json()["decision"] == "review"
    assert desk.put(path, json={"label": "bad"}).status_code == 422
    assert set(desk.get("/openapi.json").json()["paths"]) == {
        "/api/alerts",
        "/api/accounts/{address}",
        "/api/labels/{address}",
    }


def test_a_known_service_is_labelled_phishing_only_on_second_thoughts(home, open_desk):
    land_names(home, DAY1, {1: "Big Exchange", 2: "Other Exchange"}, service=True)
    desk = open_desk()
    asked = label(desk, 1, "phishing", note='say "why"')
    assert (asked.status_code, desk.put(f"/api/labels/{address(2)}", json={"label": "phishing"}).status_code) == (
        409,
        409,
    )
    assert "Nothing has been labelled" in desk.get("/labels").text
    desk.post("/labels", data=fields(asked, "/labels") | {"confirmed": "true"})
    assert LABELS.whole(home)["address", "note"].rows() == [(address(1), 'say "why"')]


def test_two_analysts_lose_no_label_while_a_night_holds_the_store(reviewed, open_desk, monkeypatch):
    monkeypatch.setattr("phish_assets.desk.context.QUIET_SECONDS", 0)
    report = write_report(reviewed, Queue.of(reviewed), ReviewSettings())
    with open_desk(desk_user_header="X-User") as desk:

        def work(name):
            paths = [f"/api/labels/{address(n)}" for n in (1, 2, 100, 101, 102)]
            return [desk.put(path, json={"label": "normal"}, headers={"X-User": name}).status_code for path in paths]

        desk.get("/")
        with night_writing(reviewed), ThreadPoolExecutor() as pool:
            assert list(pool.map(work, ["ana", "ben"])) == [[200] * 5] * 2
            assert cards(desk.get("/")) == [3]
            account = desk.get(f"/accounts/{address(3)}")
            assert "The store is being written to" in account.text
            assert "85 ETH" in account.text
            assert "No webhook is set" in desk.get("/health").text
    assert query(reviewed, "SELECT author, count(*) FROM label_history GROUP BY 1 ORDER BY 1").rows() == [
        ("ana", 5),
        ("ben", 5),
    ]
    desk.put(f"/api/labels/{address(3)}", json={"label": "normal"}, headers={"X-User": "cy"})
    assert "You dismissed 3" in report.read_text()


def test_the_desk_follows_commands_lists_and_new_nights(home, open_desk):
    desk = open_desk()
    assert "No alerts yet" in desk.get("/").text
    flag(home, DAY1, {1: 0.9, 2: 0.8, 3: 0.7})
    command("label", address(1), "normal")
    assert cards(desk.get("/")) == [2, 3]
    land_list(home, DAY2, "darklist", "phishing", 2)
    assert cards(desk.get("/")) == [3]
