"""Refitting what consumes the cut channels, by least squares and without labels."""
