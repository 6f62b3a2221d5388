# Read by `dagster dev` in a checkout. `phish ui` keeps its own copy under PHISH_HOME.
telemetry:
  enabled: false
