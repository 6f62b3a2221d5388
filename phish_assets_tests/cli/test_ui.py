"""`phish ui` for real: the daemon launches the night, and a browser uses the UIs."""

import os
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest
from playwright.sync_api import expect, sync_playwright

from phish_assets.cli.materialize import dagster_instance
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query
from phish_assets.training.tracking import Tracker
from phish_assets_tests.helpers import simulate
from phish_assets_tests.servers import answers, eventually, free_port, running

pytestmark = pytest.mark.slow

QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def finished_runs(home):
    with dagster_instance(home) as instance:
        return [run for run in instance.get_runs() if run.is_finished]


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """The servers' home and URLs, once the schedule's first night has ended."""
    tick = (datetime.now(UTC) + timedelta(seconds=100)).replace(second=0)
    home = simulate(Home(tmp_path_factory.mktemp("ui")), first_date=tick.date())
    ports = {f"PHISH_{server}_PORT": str(free_port()) for server in ("DAGSTER", "MLFLOW", "DESK")}
    urls = [f"http://127.0.0.1:{port}" for port in ports.values()]
    with running(["phish", "ui"], urls, PHISH_HOME=str(home.root), PHISH_SCHEDULE_TIME=f"{tick:%H:%M}", **ports):
        eventually(lambda: len(finished_runs(home)) == 3, seconds=400)
        yield home, tick.date(), *urls
    assert not any(map(answers, urls))


@pytest.fixture
def page(request):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER).new_page()
        page.set_viewport_size({"width": 1700, "height": 1000})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield page
        if folder := os.environ.get("PHISH_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}.png"))


def test_the_schedule_scores_tonight_and_the_sensors_do_the_rest(ui):
    home, day, *_ = ui
    runs = finished_runs(home)[:-4:-1]
    assert [run.job_name for run in runs] == ["scoring", "training", "rescoring"]
    assert all(run.is_success and run.tags["dagster/partition"] == str(day) for run in runs)
    assert "dagster/schedule_name" in runs[0].tags
    assert query(home, "SELECT count(*) FROM scores WHERE crawl_date = $day", day=day).item() > 100


def test_dagster_shows_the_asset_graph(page, ui):
    page.goto(f"{ui[2]}/asset-groups")
    expect(page.get_by_role("button", name="Materialize all")).to_be_enabled()
    # Dagster draws only the assets that are in view, so each is looked for beside a neighbour.
    for asset, neighbour in {
        "account_histories": "transactions",
        "atgraph_dataset": "atgraph_model",
        "alerts": "scores",
    }.items():
        page.goto(f"{ui[2]}/assets/{asset}?view=lineage")
        expect(page.get_by_text(neighbour, exact=True).first).to_be_attached()


def test_a_click_materializes_a_partition(page, ui):
    home, day, dagster, *_ = ui
    page.goto(f"{dagster}/assets/account_features")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("dialog").get_by_text("Latest", exact=True).click()
    page.get_by_role("button", name="Launch 1 run").click()
    run = eventually(lambda: finished_runs(home)[:-3])[0]
    assert (run.status, run.tags["dagster/partition"]) == (dg.DagsterRunStatus.SUCCESS, str(day))
    assert run.asset_selection == {dg.AssetKey("account_features")}


def test_mlflow_compares_the_papers_models(page, ui):
    tracker = Tracker(ui[0])
    runs = [tracker.find(name)[0] for name in ("atgraph", "t2a2vec")]
    ids = ",".join(f'"{run.info.run_id}"' for run in runs)
    page.goto(f'{ui[3]}/#/compare-runs?runs=[{ids}]&experiments=["{tracker.experiment_id}"]')
    for run in runs:
        expect(page.get_by_text(run.info.run_name).first).to_be_visible()
    expect(page.get_by_text("auprc").first).to_be_attached()


def test_the_comparisons_link_shows_its_table_without_scrolling(page, ui):
    page.goto(f"{ui[2]}/assets/model_comparison")
    page.goto(page.locator(f"a[href^='{ui[3]}']").first.get_attribute("href"))
    expect(page.frame_locator("iframe").get_by_role("cell", name="never eligible").last).to_be_in_viewport()


def test_the_scorecards_link_charts_each_detectors_precision(page, ui):
    page.goto(f"{ui[2]}/assets/detector_scorecard")
    page.goto(page.locator("a[href*='/metric?'][href*='precision']").first.get_attribute("href"))
    for kind in ("payment_scam", "approval_theft"):
        expect(page.get_by_text(f"{kind} (simulated)").first).to_be_visible()
