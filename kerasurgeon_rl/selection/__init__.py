"""Choosing which channels stay."""
