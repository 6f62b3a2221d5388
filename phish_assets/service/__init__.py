"""The read-only HTTP service for wallets. `app` puts it together."""
