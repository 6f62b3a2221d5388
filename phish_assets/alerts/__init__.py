"""The queue of alerts, the labels that analysts give, and deliveries."""
