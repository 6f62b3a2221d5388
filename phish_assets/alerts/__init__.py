"""What the analyst gets: scores, reasons, alerts and reports."""
