"""Units in, evidence kept, findings out. Nothing else calls a detector."""
