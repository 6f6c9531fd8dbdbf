"""Building the smaller model that a plan describes, and repairing it."""
