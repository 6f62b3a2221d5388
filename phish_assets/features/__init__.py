"""Per-account numbers: both papers' features and our behavioural set."""
