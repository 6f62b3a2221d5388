"""Detectors behind one interface, and their tracking in MLflow."""
