"""Measuring transfer against controls."""

ARMS = ("transfer", "scratch", "scratch-full", "paper", "random", "whole", "worst")
DEFAULT_ARMS, CONTROL = ARMS[:3], "scratch"
FEWEST_SEEDS = 3
