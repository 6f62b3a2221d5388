"""Where facts come from: files, live services and the simulated chain."""
