"""Measurements of speed, memory, accuracy and robustness, each against a target."""
