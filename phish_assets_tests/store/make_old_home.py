"""Fills PHISH_HOME as of yesterday. It runs on release 0.1.0's code, whose names it uses, and none of today's."""

# ruff: noqa: E402 (the date must be set before anything imports it)
import os
from datetime import timedelta

import polars as pl

from phish_assets import settings

YESTERDAY = settings.today() - timedelta(days=1)
settings.today = lambda: YESTERDAY

from phish_assets.evaluation import champion

from phish_assets.cli import app
from phish_assets_tests.helpers import simulated_facts


def phish(*arguments):
    app(list(arguments), standalone_mode=False)


facts = simulated_facts(accounts_per_day=4, backlog_days=45)
facts["transactions"].write_csv("transactions.csv")
facts["labels"].select("address", "label").write_csv("labels.csv")
phish("import", "transactions.csv", "--labels", "labels.csv", "--source", "export")
phish("watch", os.environ["WATCHED"])
phish("label", facts["labels"].filter(pl.col("label") == "phishing")["address"][0], "phishing", "--note", "seen")
# So few accounts could show no clear gain.
champion.obstacles = lambda dataset, audits, candidate, champion: (float(candidate.name == "blend"), [])
phish("run")
