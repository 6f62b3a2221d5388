import polars as pl
import pytest

from phish_assets.chain.facts import ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import TOKENS
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.scenes import CONTRACT, THIEF, TOKEN, USDT, VICTIM, Scene, found, moved

CROWD = [address(f"holder {number}") for number in range(50)]


def named(facts, token, name, symbol):
    row = pl.DataFrame({"token": [token], "name": [name], "symbol": [symbol]})
    facts["tokens"] = pl.concat([facts["tokens"], conform(row, TOKENS)])
    return facts


def signs(facts):
    return dict(found("spam_token", facts).select("address", pl.col("signs").list.join(" ")).rows())


def one_transfer(name, symbol, token=TOKEN):
    scene = Scene()
    scene.send(THIEF, CONTRACT, call("send", []), logs=[moved(token, THIEF, VICTIM, 5)])
    return named(scene.history_of(VICTIM), token, name, symbol)


@pytest.mark.parametrize(
    ("name", "symbol", "sign"),
    [
        ("Tether", "USD\u0422", "token_poses"),
        ("USD Coin", "USDC", "token_poses"),
        (None, "L\u0406N\u200bK", "token_poses"),
        ("Visit moss.example to claim", "MOSS", "token_advertises"),
        ("Moss", "\u0421L\u0410IM ON: moss.io", "token_advertises"),
        ("! moss.org", None, "token_advertises"),
        ("Moss", "t .me/moss", "token_advertises"),
        ("M\u043ess", "MOSS", "token_disguised"),
        ("Moss", "MO\u2063SS", "token_disguised"),
    ],
)
def test_one_transfer_gives_a_badly_named_token_away(name, symbol, sign):
    (finding,) = found("spam_token", one_transfer(name, symbol)).to_dicts()
    assert (finding["address"], finding["signs"], finding["minor"]) == (TOKEN, [sign], True)


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("moss.finance", "$MOSS"),
        ("Moss Rewards", "mUSDT"),
        ("Frog", "PEPE"),
        ("\u82d4 Caf\u00e9", "ETH+"),
        (None, None),
    ],
)
def test_honest_names(name, symbol):
    assert signs(one_transfer(name, symbol)) == {}


def test_a_major_token_is_not_its_own_imitation():
    assert signs(one_transfer("Tether USD", "USDT", USDT)) == {}


@pytest.mark.parametrize(
    ("called", "sender", "amount", "flagged"),
    [
        (TOKEN, ZERO_ADDRESS, 7, True),
        (TOKEN, VICTIM, 7, True),
        (TOKEN, THIEF, 7, False),  # the caller's own tokens
        (TOKEN, VICTIM, 0, False),
        (CONTRACT, CONTRACT, 7, False),  # a bulk sender
        (CONTRACT, ZERO_ADDRESS, 7, False),  # deposits in others' names
    ],
)
def test_only_a_tokens_author_can_make_it_a_sprayer(called, sender, amount, flagged):
    scene = Scene()
    scene.send(THIEF, called, call("send", []), logs=[moved(TOKEN, sender, one, amount) for one in CROWD])
    assert signs(scene.blocks()) == ({TOKEN: "token_sprayed"} if flagged else {})


def test_real_names_that_were_held_out(real_data):
    from benchmarks.spam_tokens import judged_tokens

    held_out = judged_tokens(real_data).filter("held_out")
    shares = dict(held_out.group_by("label").agg(pl.col("signs").is_not_null().mean()).rows())
    assert shares["spam"] >= 0.5
    assert shares["honest"] <= 0.005
