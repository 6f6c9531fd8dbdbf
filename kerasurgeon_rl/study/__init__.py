"""Measuring transfer against controls."""
