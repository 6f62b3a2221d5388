import json
from datetime import timedelta

import pytest

from phish_assets.crawl.health import followed_lists
from phish_assets.crawl.label_lists import accept_lists, update_lists
from phish_assets.errors import PhishError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.landing import landed
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import KEY, Reply, Server
from phish_assets_tests.crawl.steps import addresses, assert_no_key, column
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address, phish, phish_rows


@pytest.fixture
def publish(home, serve, configure):
    """Put a reply at a list's URL, and run a night's update."""
    server = serve(Server(lambda *_: None))
    configure(label_lists=f"scams={server.url}/{KEY}/list.json?token={KEY}")

    def update(day, reply):
        server.answer = lambda *_: reply
        return update_lists(home, day, LiveSettings())[0]

    return update


def statements(home):
    return [batch for batch in landed(home) if {"labels", "names"} & set(batch.parts)]


def labels_on(home, day):
    return query(home, "SELECT address, crawl_date FROM labeled_accounts_on($day) ORDER BY 1", day=day).rows()


def test_an_address_counts_from_the_day_it_is_listed_until_the_day_it_is_dropped(home, publish):
    publish(DAY1, addresses(1, 2))
    update = publish(DAY2, addresses(2, 3))
    assert (update.labels, update.changed, update.dropped) == (2, 1, 1)
    publish(DAY3, addresses(3, 2))
    assert labels_on(home, DAY1) == [(address(1), DAY1), (address(2), DAY1)]
    assert labels_on(home, DAY3) == [(address(2), DAY1), (address(3), DAY2)]
    assert column(home, "SELECT DISTINCT source FROM labeled_accounts") == ["list:scams"]
    assert len(statements(home)) == 2

    publish(DAY3, addresses(2))
    publish(DAY3, addresses(2, 3))
    assert [row[0] for row in labels_on(home, DAY3)] == addresses(2, 3)


@pytest.mark.slow
def test_a_list_that_fails_or_is_empty_keeps_its_last_good_state(home, publish):
    publish(DAY1, addresses(1, 2))
    for broken in [
        [],
        Reply(b""),
        Reply(f"<html>Sign in to see {KEY}, or pay {address(5)}</html>".encode()),
        Reply(json.dumps(addresses(1, 7, 8)).encode()[:60]),
        Reply(addresses(1, 7, 8), cut=True),
        Reply({"error": f"no {KEY} here"}, 404),
        Reply(b"", 500),
        Reply(b"", 302, {"location": "/elsewhere"}),
    ]:
        problem = publish(DAY2, broken).problem
        assert problem.startswith("The list scams ") and problem.endswith("keeps its last good state.")
        assert labels_on(home, DAY2) == [(address(1), DAY1), (address(2), DAY1)]
        assert_no_key(home, problem)


def labelled(label, accounts):
    return [{"address": address(account), "label": label} for account in accounts]


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (labelled("phishing", range(1, 11)), "dropped 990 and relabelled 0 of the 1,000"),
        (labelled("normal", range(1, 1_001)), "dropped 0 and relabelled 1,000 of the 1,000"),
        (labelled("phishing", range(2_001, 3_001)), "dropped 1,000 and relabelled 0 of the 1,000"),
    ],
    ids=["shrinks", "flips", "is swapped"],
)
def test_a_list_that_loses_much_keeps_its_last_good_state_until_that_is_accepted(home, publish, later, cause):
    publish(DAY1, labelled("phishing", range(1, 1_001)))
    problem = publish(DAY2, later).problem
    assert cause in problem and "phish lists --accept scams" in problem
    held = "SELECT address, label FROM labeled_accounts ORDER BY 1"
    assert query(home, held).to_dicts() == labelled("phishing", range(1, 1_001))
    assert followed_lists(home, DAY2).select("entries", "age_days", "problem").rows() == [(1_000, 1, problem)]

    accept_lists(home, DAY2, LiveSettings(), ["scams"])
    assert query(home, held).to_dicts() == later
    assert publish(DAY3, later).problem is None


def test_a_list_cannot_shrink_a_little_each_night_either(home, publish):
    sizes = enumerate([100, 90, 81, 73])
    problems = [publish(DAY1 + timedelta(night), addresses(*range(1, size + 1))).problem for night, size in sizes]
    assert (
        problems[:3] == [None] * 3
        and f"dropped 27 and relabelled 0 of the 100 addresses that it had on {DAY1}" in problems[3]
    )


def test_scamsniffers_all_json_is_followed_despite_a_bad_entry(home, serve, configure):
    listed = {"address": [address(1), "0x12345", address(2)], "domains": ["a.example"], "combined": {}}
    configure(label_lists=f"scamsniffer={serve(Server(lambda *_: listed)).url}/main/blacklist/all.json")
    [update] = update_lists(home, DAY1, LiveSettings())
    assert (update.problem, update.labels, len(update.skipped)) == (None, 2, 1) and "0x12345" in update.skipped[0]
    assert followed_lists(home, DAY1 + timedelta(400)).select("skipped", "age_days").rows() == [(1, 400)]


@pytest.mark.slow
def test_the_command_shows_lists_and_accepts_a_change(home, publish):
    publish(DAY1, addresses(*range(1, 11)))
    assert publish(DAY2, addresses(1)).problem
    assert "no list named scam. It has scams" in phish("lists", "--accept", "scam", succeeds=False).stderr
    [shown] = phish_rows("lists", "--accept", "scams")
    assert (shown["name"], shown["entries"], shown["age_days"], shown["problem"]) == ("scams", 1, 0, None)


def test_a_name_is_dropped_like_a_label(home, publish):
    exchange = {"name": "Kraken 4", "labels": ["exchange"]}
    publish(DAY1, {address(1): exchange, address(2): exchange})
    publish(DAY2, {address(2): exchange})
    assert query(home, "SELECT address, name, service FROM known_accounts").rows() == [(address(2), "Kraken 4", True)]
    assert query(home, "FROM known_accounts_on($day)", day=DAY1).height == 2


@pytest.mark.slow
def test_the_public_lists_are_read_from_urls_and_files(home, real_data, serve, configure):
    folder = real_data / "labels"
    server = serve(Server(lambda path, *_: Reply((folder / path[1:]).read_bytes())))
    files = sorted(folder.iterdir())
    entries = [f"{file.stem}={file if 'mew' in file.name else f'{server.url}/{file.name}'}" for file in files]
    configure(label_lists=", ".join(["gone=no/such/file.csv", *entries]))
    gone, *updates = update_lists(home, DAY1, LiveSettings())
    assert "no/such/file.csv" in gone.problem
    assert [update.problem for update in updates] == [None] * 5

    sniffed = {entry.lower() for entry in json.loads((folder / "scamsniffer_address.json").read_text())}
    held = "SELECT address FROM source_labels_on(DATE 'infinity') WHERE source = 'list:scamsniffer_address'"
    assert set(column(home, held)) == sniffed - {address(0)}
    binance = "SELECT service FROM known_accounts WHERE address = '0x28c6c06298d514db089934071355e5743bf21d60'"
    assert column(home, binance) == [True]
    update_lists(home, DAY2, LiveSettings())
    assert len(statements(home)) == 5


@pytest.mark.parametrize(("text", "cause"), [(f"http://127.0.0.1/?key={KEY}", "NAME=URL"), ("a=x,a=y", "named a")])
def test_a_malformed_setting_is_named(configure, text, cause):
    configure(label_lists=text)
    with pytest.raises(PhishError, match=f"PHISH_LABEL_LISTS is not valid.*{cause}") as caught:
        LiveSettings()
    assert KEY not in str(caught.value)


def test_a_sanction_comes_and_goes_beside_a_name(home, publish):
    def known(day, *tags):
        publish(day, {address(1): {"name": "Exploiter", "labels": ["heist", *tags]}})
        return query(home, "SELECT name, sanctioned FROM known_accounts").rows()

    assert known(DAY1) == [("Exploiter", False)]
    assert known(DAY2, "ofac-sanctions-lists") == known(DAY2, "ofac-sanctions-lists") == [("Exploiter", True)]
    assert known(DAY3) == [("Exploiter", False)]


def test_what_a_list_of_another_chain_gave_is_taken_back(home, publish, configure):
    darklist = [{"address": each, "comment": "scam", "date": "2018-01-01"} for each in addresses(1, 2, 3, 4)]
    assert publish(DAY1, darklist).labels == 4
    configure(chain_id=56)
    assert "it is a list for Ethereum" in publish(DAY2, darklist).problem
    assert labels_on(home, DAY2) == []
