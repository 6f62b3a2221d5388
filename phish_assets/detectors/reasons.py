"""Names that have moved to `themes`, `words` and `payment_scam`."""

from phish_assets.detectors.payment_scam import leading_themes, theme_weights
from phish_assets.detectors.themes import THEMES_BY_NAME, Features
from phish_assets.detectors.words import counted, eth

__all__ = ["counted", "eth", "leading_themes", "sentence", "theme_weights"]


def sentence(theme: str, features: Features) -> str:
    return THEMES_BY_NAME[theme].sentence(features)
