from datetime import timedelta

import polars as pl
import pytest

from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.cli.materialize import materialize
from phish_assets.clock import now
from phish_assets.pages.report import write_report
from phish_assets.store.recording import record
from phish_assets.store.warehouse import query, replace_date
from phish_assets.training.tracking import Tracker
from phish_assets_tests.alerts.nights import (
    AWKWARD,
    LAUNDERER,
    USER,
    command,
    flag,
    land_histories,
    land_list,
    land_names,
    run_night,
    scam,
    user,
)
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address, transactions

REVIEW_ASSETS = ["alerts", "feature_drift", "alert_deliveries", "nightly_report"]


def report_of(home, night):
    return write_report(home, Queue.of(home, night), ReviewSettings())


def opened(browser, path, width=1200):
    """The page, which must load nothing but itself, show every picture and fit the screen."""
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: requests.append(message.text))  # as a blocked request would be
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.querySelectorAll('.chart > svg')].map(svg => svg.getBBox().width > 100)")[0]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


@pytest.mark.slow
def test_the_analysts_day(home, tmp_path, browser, monkeypatch):
    monkeypatch.setenv("PHISH_KEEP_REPORTS", "1")
    rows = transactions([*scam(1), *scam(2, cash_out=903), *user(USER)])
    rows.select("hash", "block_time", "from_address", "to_address", "value_wei").write_csv(tmp_path / "export.csv")
    (tmp_path / "accounts.txt").write_text("\n".join(map(address, [1, 2, USER])))
    command("import", "export.csv", "--accounts", "accounts.txt", "--date", DAY1)
    run_night(home, DAY1)
    materialize(home, DAY1, REVIEW_ASSETS)
    report = opened(browser, home.reports / f"nightly-{DAY1}.html")
    assert report.locator("#queue article").count() == 2
    alert_id = report.locator("#queue article", has_text=address(1)).get_attribute("id")

    command("explain", alert_id)
    explained = opened(browser, home.reports / f"account-{address(1)}.html", width=360)
    assert explained.locator("#verdict .badge").first.inner_text() == "flagged"
    assert explained.locator(".chart, .diagram, .weights").count() == 4

    command("label", alert_id, "normal")
    run_night(home, DAY2)
    night = materialize(home, DAY2, REVIEW_ASSETS)
    text = opened(browser, home.reports / f"nightly-{DAY2}.html", width=360).inner_text("body")
    assert address(2) in text
    assert address(1) not in text
    assert "You dismissed 1" in text

    checks = {check.check_name for check in night.get_asset_check_evaluations()}
    assert {"alert_spike", "score_drift", "input_drift", "delivered"} <= checks
    tracker = Tracker(home)
    newest, older = (run.info.run_id for run in tracker.find("report"))
    made = night.materializations["nightly_report"]
    assert f"{newest}/artifacts/nightly-{DAY2}.html" in made.metadata["report"].url
    kept = [[file.path for file in tracker.client.list_artifacts(run)] for run in (newest, older)]
    assert kept == [[f"nightly-{DAY2}.html"], []]


@pytest.mark.slow
def test_users_text_stays_text_on_both_pages(reviewed, browser):
    awkward = " ".join([*AWKWARD, "w" * 200])
    land_names(reviewed, DAY1, {LAUNDERER: awkward, 1: awkward})
    land_histories(reviewed, DAY1, {4: scam(4)}, source=awkward)
    land_list(reviewed, DAY1, awkward, "phishing", 2)
    run_night(reviewed, DAY1)
    command("label", address(2), "normal", f"--note={awkward}")
    command("explain", address(2))
    report = opened(browser, report_of(reviewed, DAY1), width=360)
    explained = opened(browser, reviewed.reports / f"account-{address(2)}.html", width=360)
    for page, part in [(report, "#queue"), (report, "#contested"), (report, "#crawl"), (explained, "main")]:
        assert awkward.replace("\n", " ") in page.inner_text(part)
        assert page.locator("b", has_text="x").count() == 0


def test_the_report_tells_of_spikes_crawls_models_and_simulation(home):
    flag(home, DAY1, {1: 0.9, 99: 0.9})
    flag(home, DAY2, dict.fromkeys(range(1, 31), 0.9) | {99: 0.1})
    counts = query(home, "FROM crawls").select(pl.selectors.integer()).columns
    crawl = dict.fromkeys(counts, 1234) | {"finished_at": now(), "problems": "The node did not answer."}
    record(home, "explorer", DAY2, {"crawls": pl.DataFrame([crawl])})
    compared = {"model": "blend", "version": "m", "auprc": 0.987, "held_out_accounts": 60}
    beaten = compared | {"model": "gcn", "version": "g", "verdict": "beaten", "why": "Its AUPRC is lower."}
    replace_date(home, DAY2, model_comparison=pl.DataFrame([compared, beaten]))
    home.simulation.write_text("{}")
    page = report_of(home, DAY2).read_text()
    for said in [
        'warn">Alerts spiked: 29 new',
        f'warn">The crawl of {DAY2} is partial. The node did not answer.',
        "1,234 explorer calls",
        "The first 25 of 30",
        "no longer flags them: 1",
        "0.987",
        "beaten</span> Its AUPRC is lower.",
        "Simulated data",
    ]:
        assert said in page
    flag(home, DAY3, {})
    assert f"The last one was on {DAY2}" in report_of(home, DAY3).read_text()


def test_only_the_newest_reports_and_the_one_just_written_are_kept(home, monkeypatch):
    monkeypatch.setenv("PHISH_KEEP_REPORTS", "2")
    home.reports.mkdir(parents=True)
    days = [DAY1 + timedelta(n) for n in range(5)]
    for day in days[1:]:
        (home.reports / f"nightly-{day}.html").touch()
    flag(home, DAY1, {})
    report_of(home, DAY1)
    assert sorted(page.stem for page in home.reports.iterdir()) == [f"nightly-{days[n]}" for n in (0, 3, 4)]
