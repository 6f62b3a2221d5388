"""What the tests of live crawls do again and again."""

import polars as pl

from phish_assets.chain.token_facts import Facts
from phish_assets.crawl.night import crawl
from phish_assets.crawl.scan import Screening, scan
from phish_assets.crawl.watchlist import set_watched
from phish_assets.engine.evidence_store import MOST_MINOR
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import Policy
from phish_assets.engine.recall import kept_evidence
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.landing import land, landed
from phish_assets.store.load import load
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import KEY
from phish_assets_tests.helpers import DAY1, address


def addresses(*accounts):
    return [address(account) if isinstance(account, int) else account for account in accounts]


def watch(home, *accounts, day=DAY1):
    set_watched(home, day, addresses(*accounts), watched=True)


def label(home, *accounts, day=DAY1):
    land(home, "a list", day, {"labels": pl.DataFrame({"address": addresses(*accounts), "label": "phishing"})})


def scan_blocks(home, day=DAY1, suspects=()):
    """Scan with detectors that only name these suspects."""
    return scan(home, day, LiveSettings(), Screening(lambda facts: Facts(), lambda *digests: addresses(*suspects)))


def night(home, day=DAY1):
    """Scan and crawl, as the assets do. The report has the problems of both."""
    problems = scan_blocks(home, day).problems if LiveSettings().scan_limit else None
    report = crawl(home, day, LiveSettings())
    report.problems = " ".join(filter(None, [problems, report.problems])) or None
    load(home, day)
    return report


def kept_findings(home, day):
    """The findings from screened blocks, the minor ones included."""
    return judge(kept_evidence(home, day, [], MOST_MINOR), load_standings(home), Policy()).findings


def column(home, sql):
    return query(home, sql).to_series().to_list()


def landed_hashes(home):
    """Read from the landing area, since the store's merge would hide a row that was fetched twice."""
    files = [batch.path("transactions") for batch in landed(home) if "transactions" in batch.parts]
    return sorted(pl.read_parquet(files)["hash"]) if files else []


def hashes_of(chain, *accounts):
    return sorted(row["hash"] for account in addresses(*accounts) for row in chain.history(account))


def assert_no_key(home, *texts):
    assert not [text for text in texts if KEY in text]
    files = [path for path in home.root.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]
    # Compression could hide it from a search of the bytes.
    assert not [path for path in files if path.suffix == ".parquet" and KEY in pl.read_parquet(path).write_json()]
