"""Model files, other libraries' checkpoints, and data sets."""
