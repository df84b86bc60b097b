"""The machines: generation, filtering runs, judges and retraining."""
