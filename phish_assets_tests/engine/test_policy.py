import polars as pl
import pytest

from phish_assets.detectors.registry import signs
from phish_assets.engine.calibration import bundled_figures, figures_of, save_verdicts
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.policy import Policy, load_policy
from phish_assets.errors import PhishError
from phish_assets.settings import configured_home
from phish_assets_tests.helpers import DAY1, DAY2

STEPS = pl.DataFrame(
    [("a", "a1", 0.9), ("a", "a1", 0.6), ("a", "a2", 0.7), ("b", "b1", 0.5), ("b", "b2", None)],
    ["kind", "sign", "score"],
    orient="row",
)


@pytest.mark.parametrize(
    ("modes", "left"),
    [
        ({}, [0.9, 0.6, 0.7, 0.5, None]),
        ({"a": "off"}, [0.5, None]),
        ({"a1": "shadow"}, [0.7, 0.5, None]),
        ({"a": 0.7}, [0.9, 0.7, 0.5, None]),
        ({"a": "off", "a2": 0}, [0.7, 0.5, None]),
    ],
)
def test_a_mode_drops_steps_and_a_signs_beats_its_kinds(modes, left):
    assert Policy(tuple(modes.items())).apply(STEPS)["score"].to_list() == left


def test_a_shadow_is_measured_and_what_is_off_is_not():
    assert set(Policy((("a", "shadow"), ("b1", "off"))).with_shadows().apply(STEPS)["sign"]) == {"a1", "a2", "b2"}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("off", "must be a JSON object"),
        ('["linked"]', "must be a JSON object"),
        ('{"linked": 70}', "linked must be"),
        ('{"linked": false}', "linked must be"),
        ('{"payable_lures": "off"}', "Did you mean payable_lure?"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, setting, cause):
    monkeypatch.setenv("PHISH_DETECTORS", setting)
    with pytest.raises(PhishError, match=f"PHISH_DETECTORS.*{cause}"):
        load_policy(configured_home())


def test_verdicts_move_a_signs_level_from_their_night_on_and_keep_its_order_and_its_flags(home):
    # An unknown sign starts at 0.9, worth 4 flags: (3.6 + 0) / (4 + 2) = 0.6. So its odds fall to a sixth.
    save_verdicts(home, DAY2, {"a1": (0, 2)})
    assert load_policy(home, DAY1).apply(STEPS).equals(STEPS)
    assert load_policy(home, DAY2).apply(STEPS)["score"].to_list() == [0.6, 0.2, 0.7, 0.5, None]
    assert {load_policy(home)} == {load_policy(home, DAY2)}


def test_few_verdicts_move_a_score_little_and_many_decide_it():
    for sign in (sign.name for sign in signs().values() if sign.score):
        figures = figures_of(sign)
        assert figures.precision - 0.2 <= figures.after(0, 1) < figures.precision
        assert figures.after(300, 700) == pytest.approx(0.3, abs=0.015)


def test_the_false_alarm_budget_moves_the_bundled_threshold(monkeypatch):
    def threshold(budget):
        monkeypatch.setenv("PHISH_FALSE_ALARM_BUDGET", budget)
        return chosen_model(configured_home()).threshold

    assert threshold("0.002") > threshold("0.01") > threshold("0.05")


def test_the_bundled_figures_are_of_signs_that_exist():
    assert {*bundled_figures()} <= {*signs(), "linked"}
