"""Facts in, findings out: one file for each kind of phishing."""
