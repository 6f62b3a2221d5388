import hashlib
import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from itertools import cycle, product

import httpx
import polars as pl
import pytest

from phish_assets.cli.materialize import materialize
from phish_assets.clock import today
from phish_assets.store.warehouse import query
from phish_assets_tests.detectors.scenes import VICTIM
from phish_assets_tests.helpers import PHISH, address, phish

pytestmark = pytest.mark.slow


@contextmanager
def serving():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "set PHISH_DESK_PORT" in phish("desk", "--port", port, succeeds=False).stderr
    with subprocess.Popen([PHISH, "desk", "--port", str(port)], stderr=subprocess.PIPE, text=True) as desk:
        try:
            url = f"http://127.0.0.1:{port}"
            assert url in desk.stderr.readline()
            httpx.get(url, timeout=120, trust_env=False).raise_for_status()
            yield url, desk
        finally:
            desk.kill()


@pytest.fixture
def served(robbed):
    with serving() as desk:
        yield desk


def test_a_mornings_review_by_keyboard_and_every_page_on_a_phone(robbed, served, browser):
    url, desk = served
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.message))

    def press(key):
        with page.expect_event("load"):
            page.keyboard.press(key)

    def current():
        return page.locator(".current").get_attribute("data-address")

    page.goto(url)
    cards = [card.get_attribute("data-address") for card in page.locator("article").all()]
    page.keyboard.type("jy")
    assert current() == page.evaluate("navigator.clipboard.readText()") == cards[1]
    page.keyboard.type("ndid a coup\n")  # its letters are keys too
    press("u")
    assert current() != cards[1]
    press("z")
    assert current() == cards[1]
    press("o")
    page.go_back()
    assert current() == cards[1]
    page.set_viewport_size({"width": 1280, "height": 300})
    page.evaluate("scrollTo(0, document.querySelector('article:last-of-type').offsetTop - 20)")
    page.keyboard.press("c")  # its card is out of view, so this only picks the one that is in view
    assert current() == cards[-1]
    assert query(robbed, "SELECT count(*) FROM analyst_labels").item() == 0
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(url)
    press("o")
    while "/accounts/" in page.url.partition("?")[0]:
        page.keyboard.press("a")
        press("c")
    assert "Nothing is left to review" in page.inner_text("main")
    page.keyboard.type(f"/{address(1)}")
    press("Enter")
    page.locator("#trace").scroll_into_view_if_needed()
    with page.expect_event("load"):
        page.locator("#trace svg a").last.click()
    assert page.inner_text("h1") == address(901)

    page.set_viewport_size({"width": 320, "height": 640})
    backgrounds = set()
    paths = [
        "/?status=all",
        f"/accounts/{VICTIM}",
        f"/accounts/{address(1)}",
        "/labels",
        "/screen",
        "/scan",
        "/watchlist",
        "/health",
    ]
    for number, path in enumerate(paths):
        page.emulate_media(color_scheme=["light", "dark"][number % 2])
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert errors == []
    assert all(request.startswith((url, "data:")) for request in requests)

    desk.send_signal(signal.SIGINT)
    desk.wait(60)
    assert set(query(robbed, "SELECT address FROM analyst_labels WHERE label = 'phishing'")["address"]) >= set(cards)
    assert query(robbed, "SELECT note FROM label_history WHERE label = 'unsure'").item() == "did a coup"


def test_real_alerts_are_reviewed_to_the_last_by_keyboard_on_each_kind_of_screen(home, real_data, browser, tmp_path):
    for name in ("transactions", "token_transfers"):
        rows = pl.read_parquet(real_data / "early-2022" / f"{name}.parquet").filter(pl.col("account") < "0x14")
        rows.write_parquet(tmp_path / f"{name}.parquet")
    phish("import", *tmp_path.glob("*.parquet"))
    materialize(home, today(), quiet=True, models=[])
    screens = cycle(product([1280, 320], ["light", "dark"]))
    keys, given = cycle({"c": "phishing", "d": "normal", "u": "unsure"}.items()), {}
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error.message))

    def fits(name):
        width, scheme = next(screens)
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        if folder := os.environ.get("PHISH_TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/desk-{name}-{width}-{scheme}.png", full_page=True)
        return page.evaluate("document.documentElement.scrollWidth") <= width

    with serving() as (url, desk):
        waiting = {alert["address"] for alert in httpx.get(f"{url}/api/alerts", trust_env=False).json()}
        page.goto(url)
        assert all(fits("queue") for _ in range(4))
        with page.expect_event("load"):
            page.keyboard.press("o")
        while "/accounts/" in page.url.partition("?")[0]:
            account, (key, label) = page.inner_text("h1"), next(keys)
            assert fits(account[:8]), account
            given[account] = label
            with page.expect_event("load"):
                page.keyboard.press(key)
        assert "Nothing is left to review" in page.inner_text("main")
        desk.send_signal(signal.SIGINT)
        desk.wait(60)
    assert errors == [] and len(given) >= 20
    assert given.keys() <= waiting
    assert dict(query(home, "SELECT address, label FROM analyst_labels").rows()) == given


def walk_a_ticket(page, url, files, name):
    """Go from a customer's files to the case file. Return the words of the losses, the thief's page and the case."""

    def shot(step):
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, (step, width)
            if folder := os.environ.get("PHISH_TEST_SCREENSHOTS"):
                page.evaluate("scrollTo(0, 0)")
                page.screenshot(path=f"{folder}/{name}-{step}-{width}.png", full_page=True)

    page.set_default_timeout(120_000)
    page.goto(f"{url}/scan")
    for file in files:
        page.set_input_files("input[type=file]", file)
        with page.expect_event("load"):
            page.click("button.primary")
    assert page.locator("#files li").count() == len(files)
    shot("scan")
    with page.expect_event("load"):
        page.click("text=Keep this scan")
    losses = page.inner_text("#losses")
    with page.expect_event("load"):
        page.locator("#losses .party", has_text="receiver").first.locator("a").click()
    thief = page.inner_text("main")
    page.locator("#trace").scroll_into_view_if_needed()
    page.wait_for_selector("#loaded")
    shot("thief")
    page.go_back()
    assert page.inner_text("#losses") == losses
    with page.expect_event("load"):
        page.click("a.button")
    shot("case")
    if folder := os.environ.get("PHISH_TEST_SCREENSHOTS"):
        page.pdf(path=f"{folder}/{name}-case.pdf")
    return losses, thief, page.inner_text("main")


def test_a_real_victims_ticket_from_the_upload_to_the_case_file(real_data, browser, tmp_path):
    victim = "0x3cb3cca6185bff079b69dcb1fc2256dd8932632b"  # approved a spender of its USDT, and was drained
    files = [tmp_path / f"{name}-{victim}.csv" for name in ("tokentx", "txlist")]
    tokens, calls, transactions = (
        pl.scan_parquet(real_data / f"crawl-2022{name}.parquet").filter(account=victim).collect()
        for name in ("-extras/token_transfers", "-extras/calls", "/transactions")
    )
    tokens.write_csv(files[0])
    pl.concat([calls, transactions]).unique("hash", keep="first").sort("blockNumber").write_csv(files[1])
    with serving() as (url, _):
        losses, thief, case = walk_a_ticket(browser.new_page(), url, files, "ticket")
    assert all(word in losses for word in ("USDT", "victim", "spender", "receiver"))
    assert victim in thief and "Lost in all" in thief
    unsent = tokens.filter(pl.col("from") == victim).join(transactions, on="hash", how="anti")
    assert any(hash in case for hash in unsent["hash"])
    assert all(hashlib.sha256(file.read_bytes()).hexdigest() in case for file in files)
