"""All the Dagster code. Each module's assets, checks and schedules are discovered."""
