"""Watching the outputs of layers, batch by batch."""
