"""The review desk: a small web app over the functions that the commands call."""
