"""Adversarial filtering: cases, panels of discriminators, swaps, rounds and judges."""
