import csv
import io
import json

import pytest
import yaml

from phish_assets.errors import PhishError
from phish_assets.investigation.blocklist import as_tagpack, block_list
from phish_assets_tests.helpers import address, phish
from phish_assets_tests.investigation.scenes import flag, hash_of, label, scene, store


@pytest.fixture
def lists(home):
    store(home, scene([], listed=[2, 3, 6]), source="labels/forta")
    store(home, scene([], listed=[4], names={6: ("Kraken 4", True)}), source="list:scamsniffer")
    store(home, scene([], names={7: ("Sanctioned", False)}), source="ofac")
    flag(home, [1, 5], kind="approval_theft", hash=hash_of(9))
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


def test_the_command_prints_addresses_or_a_csv_in_which_a_note_stays_text(lists):
    assert phish("blocklist").stdout == f"{address(1)}\n"
    [row] = csv.DictReader(io.StringIO(phish("blocklist", "--as", "csv").stdout))
    assert (row["kinds"], row["transactions"], row["note"][:2]) == ("approval_theft", hash_of(9), "'=")
