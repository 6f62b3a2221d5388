"""Measuring detectors and choosing the champion."""
