import csv
import io
import json
from dataclasses import replace

import pytest
import yaml

from phish_assets.chain.chains import chain_by_id
from phish_assets.errors import PhishError
from phish_assets.investigation.blocklist import as_tagpack, block_list
from phish_assets.store.home import Home
from phish_assets.store.landing import landed, withdraw
from phish_assets.store.load import load
from phish_assets_tests.alerts.nights import command, copy_home
from phish_assets_tests.helpers import DAY1, address
from phish_assets_tests.investigation.scenes import hash_of, label, scene, store, ticket


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    """5 takes the tokens of 20 for 1, which an analyst has confirmed."""
    home = store(
        Home(tmp_path_factory.mktemp("lists")),
        ticket(victim=20, caller=5, receiver=1, deposit=30).facts,
        source="theft",
    )
    store(home, scene([], listed=[2, 3, 6]), source="labels/forta")
    store(home, scene([], listed=[4], names={6: ("Kraken 4", True)}), source="list:scamsniffer")
    store(home, scene([], names={7: ("Sanctioned", False)}), source="ofac")
    label(home, 1, "phishing", note="=cmd|' /c calc'!A0")
    label(home, 3, "normal")
    return home


@pytest.mark.parametrize(
    ("sources", "kinds", "expected"),
    [
        ([], [], [1]),
        (["forta"], [], [2]),  # 3 is dismissed, and 6 is a service
        (["scamsniffer", "analyst"], [], [1, 4]),
        (["all"], [], [1, 2, 4, 7]),
        (["findings"], [], [1, 5]),
        (["all"], ["approval_theft"], [1]),
        (["all"], ["payable_lure"], []),
    ],
)
def test_accounts_are_chosen_by_source_and_kind(lists, sources, kinds, expected):
    assert block_list(lists, sources, kinds)["address"].to_list() == [*map(address, expected)]


def test_a_misspelt_choice_is_refused_and_does_not_give_an_empty_list(lists):
    with pytest.raises(PhishError, match=r"no source called fortaa.*forta, labels, labels/forta, ofac, scamsniffer"):
        block_list(lists, ["fortaa"])
    with pytest.raises(PhishError, match="no kind called theft"):
        block_list(lists, kinds=["theft"])


def test_a_tagpack_has_the_mandatory_fields_and_no_note(lists):
    text = as_tagpack(block_list(lists, ["analyst", "ofac"]), lists)
    pack = yaml.safe_load(text)
    assert (pack["currency"], pack["network"], pack["creator"]) == ("ETH", "ETH", "phish_assets")
    assert [(tag["address"], tag["label"], tag["source"], tag["confidence"]) for tag in pack["tags"]] == [
        (address(1), "approval_theft", "analyst", "forensic"),
        (address(7), "sanctioned", "ofac", "authority_data"),
    ]
    assert json.loads(pack["tags"][0]["context"])["transactions"] == [hash_of(9)]
    assert "calc" not in text
    polygon = replace(lists, chain=chain_by_id(137))
    assert yaml.safe_load(as_tagpack(block_list(lists), polygon))["network"] == "MATIC"


@pytest.mark.slow
def test_taking_back_an_import_takes_back_its_entries_without_a_run(lists, home):
    copy_home(lists, home)
    withdraw(home, next(batch for batch in landed(home) if batch.source == "theft"))
    load(home, DAY1)
    assert block_list(home, ["findings"]).is_empty()
    assert block_list(home).select("address", "kinds").rows() == [(address(1), [])]


def test_the_command_prints_addresses_or_a_csv_in_which_a_note_stays_text(lists, monkeypatch):
    monkeypatch.setenv("PHISH_HOME", str(lists.root))
    assert command("blocklist").stdout == f"{address(1)}\n"
    [row] = csv.DictReader(io.StringIO(command("blocklist", "--as", "csv").stdout))
    assert (row["kinds"], row["transactions"], row["note"][:2]) == ("approval_theft", hash_of(9), "'=")
