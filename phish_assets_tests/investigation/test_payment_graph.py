import random

from phish_assets.investigation.payment_graph import PaymentGraph
from phish_assets_tests.helpers import DAY1, DAY2, accounts_worked_on, address
from phish_assets_tests.investigation.scenes import pay, scene, store


def dealings(graph):
    named = graph.pairs.with_columns(graph.addresses(graph.pairs[end]) for end in ("payer", "payee"))
    return sorted(named.rows())


def test_a_second_night_reads_only_what_changed_and_equals_the_graph_of_all_facts(home):
    chance = random.Random(1)
    first = [pay(*chance.sample(range(1, 12), 2), chance.choice([0.001, 0.5, 3]), second) for second in range(1, 80)]
    first = [row for row in first if min(row["from_address"], row["to_address"]) <= address(8)]
    later, dump = [pay(1, 2, 4, 100), pay(11, 1, 2, 101)], [pay(20, 21, 1, 102), pay(20, 21, 2, 103)]
    PaymentGraph.of_store(store(home, scene(first, held=range(1, 9))), DAY1)
    store(store(home, scene(later, held=[1]), DAY2), scene(dump), DAY2, source="dump")

    before = set(home.datasets.glob("shard-*/*"))
    renewed = dealings(PaymentGraph.of_store(home, DAY2))
    assert accounts_worked_on(home, before) == [address(1), address(2)]
    assert renewed == dealings(PaymentGraph.of_facts(scene([*first, *later, *dump], held=range(1, 9)), home))
    assert renewed[-1][:3] == (address(20), address(21), 7_500)
