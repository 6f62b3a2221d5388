"""Names that have moved to `themes`."""

from phish_assets.detectors.themes import THEMES_BY_NAME, Comparison, Features
from phish_assets.features.profile import Profile

__all__ = ["TOPICS", "Comparison", "against_usual"]
TOPICS = {name: theme.title for name, theme in THEMES_BY_NAME.items()}


def against_usual(theme: str, features: Features, usual: Profile) -> list[Comparison]:
    return THEMES_BY_NAME[theme].against_usual(features, usual)
