"""Clients for the services that a user configures: an explorer, a JSON-RPC node and label lists."""
