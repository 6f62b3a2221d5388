import pytest

from phish_assets.investigation.campaigns import find_campaigns, store_campaigns
from phish_assets.investigation.decisions import with_links
from phish_assets.investigation.ledger import Ledger
from phish_assets.store.home import Home
from phish_assets.store.landing import landed, withdraw
from phish_assets.store.load import load
from phish_assets.store.warehouse import query
from phish_assets_tests.alerts.nights import rows_of
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address
from phish_assets_tests.investigation.scenes import assessed, hash_of, label, pay, scene, store, victims_of

MULE, EXCHANGE = 50, 90
TWO_SCAMS = [*victims_of(1, 1), *victims_of(2, 11), pay(1, MULE, 6, 20), pay(2, MULE, 6, 21)]


def campaigns(home, day=None, **accused):
    return find_campaigns(home, day, assessed(home, day=day, **accused))


def groups(found):
    members = found.members.group_by("campaign").agg("address")["address"]
    return sorted(sorted(int(member, 16) for member in group) for group in members)


def linked(found):
    return {int(account, 16) for account in found.findings["address"]}


def test_a_shared_cash_out_links_an_unlisted_account_with_its_transactions(home):
    found = campaigns(store(home, scene(TWO_SCAMS, held=[1, 2], listed=[1])))
    assert groups(found) == [[1, 2]]
    assert found.links.select("link", "via", "worth", "transactions").rows() == [
        ("cash_out", address(MULE), 6, [hash_of(20), hash_of(21)])
    ]
    assert linked(found) == {2}
    assert f"the cash-out address of {address(1)}, which is on a phishing list" in found.findings["reasons"].item()


def test_a_mule_is_linked_and_guilt_goes_no_further(home):
    rows = [*victims_of(1, 1), pay(1, MULE, 6, 20), pay(MULE, 51, 6, 21)]
    found = campaigns(store(home, scene(rows, held=[1, MULE, 51, 1001], listed=[1])))
    assert groups(found) == [[1, MULE]]
    assert linked(found) == {MULE}


def test_dismissing_the_cause_withdraws_the_link_without_a_run(home):
    store(home, scene(TWO_SCAMS, held=[1, 2]))
    store_campaigns(home, DAY1, campaigns(home, DAY1, flagged=[1]))
    assert query(home, "FROM campaigns_on($day)", day=DAY1).height == 2
    label(home, 1, "normal")
    assert query(home, "FROM campaigns_on($day)", day=DAY1).is_empty()
    assert linked(campaigns(home, flagged=[1])) == set()


@pytest.mark.slow
def test_taking_back_a_list_or_an_import_takes_back_its_campaign(home):
    store(home, scene([*victims_of(1, 1), pay(1, MULE, 6, 20)], held=[1]), source="first")
    store(home, scene([*victims_of(2, 11), pay(2, MULE, 6, 21)], held=[2]), source="second")
    for source in ("list", "second"):
        store(home, scene([], listed=[1]), source="list")
        assert groups(campaigns(home)) == [[1, 2]]
        withdraw(home, next(batch for batch in landed(home) if batch.source == source))
        load(home, DAY1)
        assert groups(campaigns(home)) == []


@pytest.mark.slow
def test_a_links_transactions_are_read_again_only_when_they_change(home, monkeypatch):
    first = campaigns(store(home, scene(TWO_SCAMS, held=[1, 2], listed=[1])))
    with monkeypatch.context() as patch:
        patch.delattr(Ledger, "transfers")
        assert campaigns(home).links.equals(first.links)
    store(home, scene([pay(2, MULE, 1, 22)], held=[2]), DAY2)
    assert campaigns(home).links["transactions"].to_list() == [[hash_of(20), hash_of(21), hash_of(22)]]


def test_a_sibling_stays_when_the_shared_mule_is_flagged_but_the_mules_own_victim_stays_out(home):
    victim = [pay(EXCHANGE, 7, 3, 30), pay(7, MULE, 3, 31)]
    store(home, scene([*TWO_SCAMS, *victim], held=[1, 2, 7, MULE], listed=[1]))
    found = campaigns(home, flagged=[MULE])
    assert groups(found) == [[1, 2, MULE]]
    assert linked(found) == {2, MULE}


def test_links_are_the_same_from_files_and_the_store_alone_and_in_a_campaign(home):
    facts = scene([*TWO_SCAMS, pay(MULE, 51, 12, 22)], held=[1, 2, MULE, 51], listed=[1])
    from_files = with_links(assessed(home, [2, MULE, 51], facts=facts), home).findings
    assert from_files["address"].to_list() == [address(2), address(MULE)]
    assert campaigns(store(home, facts)).findings.equals(from_files)
    alone = with_links(assessed(home, [2]), home).findings
    assert alone.equals(from_files.filter(address=address(2)))


@pytest.mark.parametrize("names", [None, {EXCHANGE: ("Kraken 4", True)}])
@pytest.mark.parametrize("held", [[], [EXCHANGE]])
@pytest.mark.parametrize("customers", ["deposit", "withdraw"])
def test_an_exchange_joins_nothing_named_or_not(home, names, held, customers):
    ordinary = [(100 + n, EXCHANGE) if customers == "deposit" else (EXCHANGE, 100 + n) for n in range(45)]
    rows = [pay(EXCHANGE, 1, 0.1, 1), pay(EXCHANGE, 2, 0.1, 2), *victims_of(1, 3), *victims_of(2, 11)]
    rows += [
        pay(1, EXCHANGE, 6, 20),
        pay(2, EXCHANGE, 6, 21),
        *(pay(*pair, 1, 100 + n) for n, pair in enumerate(ordinary)),
    ]
    facts = scene(rows, held=[1, 2, *held, *range(100, 145)], listed=[1, 2], names=names)
    assert groups(campaigns(store(home, facts))) == []


@pytest.mark.parametrize("eth", [1e-9, 0.001, 0.2])
def test_a_stranger_cannot_pull_an_account_in_cheaply(home, eth):
    # 5 is a fresh wallet; 6 has a deposit address, 60; 7 is flagged on its own account.
    rows = [*victims_of(1, 1), pay(8, 6, 1, 5), pay(6, 60, 1, 6), *victims_of(7, 7)]
    rows += [pay(1, target, eth, 20 + target) for target in (5, 6, 60, 7)]
    assert groups(campaigns(store(home, scene(rows, held=[1, 5, 6, 7], listed=[1, 7])))) == []


def test_victims_are_not_linked_by_paying_or_by_a_refund(home):
    # 1001 pays the scam 1, which gives half back. 1002 pays 2, a listed collector that 1 also pays.
    rows = [*victims_of(1, 1), pay(1, 1001, 1, 10), pay(1002, 2, 5, 11), pay(1, 2, 5, 12)]
    found = campaigns(store(home, scene(rows, held=[1, 2, 1001, 1002], listed=[1, 2])))
    assert groups(found) == [[1, 2]]


def test_a_creator_joins_its_contracts_but_a_factory_does_not(home):
    made = [pay(9, None, 0, 1, created_address=address(1)), pay(9, None, 0, 2, created_address=address(2))]
    factory = [pay(8, None, 0, 100 + n, created_address=address(100 + n)) for n in range(4)]
    found = campaigns(store(home, scene([*made, *factory], held=[1, 2, 9, 100, 101], listed=[1, 100])))
    assert groups(found) == [[1, 2, 9]]
    assert linked(found) == {2, 9}


def test_a_gas_funder_joins_suspects_only(home):
    rows = [pay(9, n, 0.05, n) for n in (1, 2, 3)] + [pay(n, 70 + n, 0.04, 10 + n) for n in (1, 2, 3)]
    found = campaigns(store(home, scene(rows, held=[1, 2, 3], listed=[1, 2])))
    assert groups(found) == [[1, 2]]
    assert set(found.links["link"]) == {"gas_funder"}
    assert found.links["transactions"][0].to_list() == [hash_of(1), hash_of(2)]
    assert linked(found) == set()


def test_a_drainers_split_joins_those_who_shared_a_theft(home):
    store(home, scene(victims_of(1, 1), held=[1]))
    found = campaigns(home, flagged=[1, 2, 3], kind="approval_theft", hash=hash_of(7))
    assert groups(found) == [[1, 2, 3]]
    assert found.links.select("link", "transactions").rows() == [("drainer_split", [hash_of(7)])] * 2


@pytest.mark.slow
def test_ids_stay_as_campaigns_grow_and_nights_equal_a_rebuild(home, tmp_path):
    def joining(number):
        return [*victims_of(number, 10 * number), pay(number, MULE, 6, 10 * number + 5)]

    # Each later account is older on the chain, and has a lower address.
    nights = {DAY1: [8, 9], DAY2: [5], DAY3: [2]}
    rebuilt, ids = Home(tmp_path / "rebuilt"), set()
    for day, numbers in nights.items():
        facts = scene([row for number in numbers for row in joining(number)], held=numbers, listed=numbers[:1])
        store(rebuilt, facts, day)
        found = campaigns(store(home, facts, day), day)
        store_campaigns(home, day, found)
        ids |= set(found.members["campaign"])
    assert len(ids) == 1
    assert groups(found) == [[2, 5, 8, 9]]
    assert vars(campaigns(rebuilt, DAY3)).keys() == vars(found).keys()
    for name, rows in vars(campaigns(rebuilt, DAY3)).items():
        assert rows.equals(getattr(found, name)), name
    store(home, scene(joining(1), held=[1]), DAY1, source="backdated")
    assert set(campaigns(home).members["campaign"]) == ids


def test_the_command_lists_campaigns_and_finds_one_by_any_of_its_addresses(home):
    store(home, scene(TWO_SCAMS, held=[1, 2], listed=[1]))
    listed = rows_of("campaigns")
    assert [(row["address"], row["link"]) for row in listed] == [(address(1), "cash_out"), (address(2), "cash_out")]
    one = rows_of("campaigns", address(MULE))
    assert {row["address"] for row in one} == {address(1), address(2)}
    assert one == rows_of("campaigns", listed[0]["campaign"].upper())
