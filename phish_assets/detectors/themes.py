"""The themes' old place."""

from phish_assets.detectors.payment_scam.themes import THEMES_BY_NAME, Comparison, with_peak

__all__ = ["THEMES_BY_NAME", "Comparison", "with_peak"]
