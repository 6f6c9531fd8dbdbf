"""Ranking trained networks by how well they suit a new task."""
