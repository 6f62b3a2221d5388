import polars as pl
import pytest

from phish_assets.chain.chains import MAINNET, chain_by_id
from phish_assets.chain.effects import effects_of, net_changes
from phish_assets_tests.chain.encoding import address, call, log
from phish_assets_tests.detectors.scenes import ETHER, PAIR_AND_NUMBER, TOKEN, USDT, Scene, moved, multicall, pull

OWNER, RELAYER, PAYEE, ROUTER = map(address, ("owner", "relayer", "payee", "router"))
WETH, ENTRY_POINT = "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2", "0x0000000071727de22e5e9d8baf0edac6f37da032"
PAID = moved(USDT, OWNER, PAYEE, 5)


def effects(*transaction, chain=MAINNET, **fields):
    scene = Scene()
    scene.send(*transaction, **fields)
    return effects_of(scene.blocks(), chain)


def changes(moves, account=OWNER):
    own = net_changes(moves).filter(account=account)
    return {
        asset: int(amount) * (1 if change > 0 else -1)
        for asset, amount, change in own["asset", "amount", "change"].rows()
    }


def operation_by(account, emitter):
    types = ["bytes32", "address", "address", "uint256", "bool", "uint256", "uint256"]
    return log("UserOperationEvent", types, [bytes(32), account, RELAYER, 0, True, 1, 1], 3, emitter)


SIGNED = call(
    "transferWithAuthorization",
    [*PAIR_AND_NUMBER, "uint256", "uint256", "bytes32", "bytes"],
    OWNER,
    PAYEE,
    5,
    0,
    1,
    bytes(32),
    b"",
)


@pytest.mark.parametrize(
    ("sender", "receiver", "data", "more_logs", "consent"),
    [
        (OWNER, ROUTER, b"swap", [], "transaction"),
        (RELAYER, OWNER, b"execute", [], "execution"),
        (RELAYER, ROUTER, b"bundle", [operation_by(OWNER, ENTRY_POINT)], "execution"),
        (RELAYER, ROUTER, b"bundle", [operation_by(OWNER, ROUTER)], None),
        (RELAYER, USDT, SIGNED, [], "signature"),
        (RELAYER, ROUTER, multicall(USDT, SIGNED, pull(OWNER, PAYEE, 5)), [], "approval"),
        (RELAYER, USDT, pull(OWNER, PAYEE, 5), [], "approval"),
    ],
    ids=range(7),
)
def test_a_logged_move_stands_once_with_its_owners_consent(sender, receiver, data, more_logs, consent):
    moves = effects(sender, receiver, data, logs=[PAID, *more_logs])
    assert moves.select("seen_in", "happened", "consent").rows() == [("log", True, consent)]


@pytest.mark.parametrize(
    ("data", "fields", "happened"),
    [
        (pull(OWNER, PAYEE, 5), {}, True),
        (pull(OWNER, PAYEE, 5), {"failed": None}, None),
        (pull(OWNER, PAYEE, 5), {"failed": True}, False),
        (pull(OWNER, PAYEE, 5), {"gas_used": 22_000}, False),
        (multicall(USDT, pull(OWNER, PAYEE, 5)), {}, None),
        (multicall(USDT, pull(OWNER, PAYEE, 5)), {"logs": [moved(TOKEN, RELAYER, PAYEE, 1)]}, False),
    ],
    ids=range(6),
)
def test_call_data_stands_in_only_as_far_as_the_receipt_allows(data, fields, happened):
    assert effects(RELAYER, USDT, data, **fields).filter(asset=USDT)["happened"].to_list() == [happened]


@pytest.mark.parametrize("logged", [False, True])
def test_wrapping_changes_the_coin_for_its_token_with_or_without_events(logged):
    def events(name):
        return [log(name, ["address", "uint256"], [OWNER, ETHER], 1, WETH)] * logged

    wrapped = effects(OWNER, WETH, call("deposit", []), ETHER, events("Deposit"))
    unwrapped = effects(OWNER, WETH, call("withdraw", ["uint256"], ETHER), 0, events("Withdrawal"))
    assert changes(wrapped) == {None: -ETHER, WETH: ETHER}
    assert changes(unwrapped) == {None: ETHER, WETH: -ETHER}
    assert pl.concat([wrapped, unwrapped])["wrapping"].to_list() == [True] * 4


def test_refunds_and_taxes_fall_out_of_an_exact_net_change():
    amount = 10**30 + 1
    logs = [
        moved(TOKEN, OWNER, ROUTER, amount),
        moved(TOKEN, ROUTER, OWNER, 7),
        moved(TOKEN, ROUTER, PAYEE, amount - 7),
    ]
    moves = effects(OWNER, ROUTER, b"swap", logs=[*logs, moved(USDT, PAYEE, OWNER, 9)])
    assert changes(moves) == {TOKEN: 7 - amount, USDT: 9}
    assert changes(moves, ROUTER) == {}


def test_polygons_coin_counts_once_though_it_shows_as_a_token_too():
    moves = effects(OWNER, PAYEE, b"", ETHER, [moved(f"0x{0x1010:040x}", OWNER, PAYEE, ETHER)], chain=chain_by_id(137))
    assert changes(moves) == {None: -ETHER}
