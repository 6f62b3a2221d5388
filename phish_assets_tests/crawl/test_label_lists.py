import json

import pytest

from phish_assets.crawl.label_lists import update_lists
from phish_assets.errors import PhishError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.landing import landed
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import KEY, Reply, Server
from phish_assets_tests.crawl.steps import addresses, assert_no_key, column
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address


@pytest.fixture
def publish(home, serve, configure):
    """Put a reply at a list's URL, and run a night's update."""
    server = serve(Server(lambda *_: None))
    configure(label_lists=f"scams={server.url}/{KEY}/list.json?token={KEY}")

    def update(day, reply):
        server.answer = lambda *_: reply
        return update_lists(home, day, LiveSettings())[0]

    return update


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
    assert len(landed(home)) == 2

    publish(DAY3, addresses(2))
    publish(DAY3, addresses(2, 3))
    assert [row[0] for row in labels_on(home, DAY3)] == addresses(2, 3)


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


def test_a_name_is_dropped_like_a_label(home, publish):
    exchange = {"name": "Kraken 4", "labels": ["exchange"]}
    publish(DAY1, {address(1): exchange, address(2): exchange})
    publish(DAY2, {address(2): exchange})
    assert query(home, "FROM known_accounts").rows() == [(address(2), "Kraken 4", True)]
    assert query(home, "FROM known_accounts_on($day)", day=DAY1).height == 2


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
    assert len(landed(home)) == 5


@pytest.mark.parametrize(("text", "cause"), [(f"http://127.0.0.1/?key={KEY}", "NAME=URL"), ("a=x,a=y", "named a")])
def test_a_malformed_setting_is_named(configure, text, cause):
    configure(label_lists=text)
    with pytest.raises(PhishError, match=f"PHISH_LABEL_LISTS is not valid.*{cause}") as caught:
        LiveSettings()
    assert KEY not in str(caught.value)
