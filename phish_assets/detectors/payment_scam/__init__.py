"""Accounts that are paid as a scam is: by many strangers, in a burst, and soon emptied. A trained model judges."""

from phish_assets.detectors.payment_scam.detector import DETECTOR, KIND
from phish_assets.detectors.payment_scam.themes import THEMES_BY_NAME, Comparison, with_peak
from phish_assets.detectors.payment_scam.verdicts import leading_themes, predictions, theme_weights

__all__ = [
    "DETECTOR",
    "KIND",
    "THEMES_BY_NAME",
    "Comparison",
    "leading_themes",
    "predictions",
    "theme_weights",
    "with_peak",
]
