"""What follows from findings: campaigns, exposure, traces and decisions."""
