"""Scoring models on a dataset, and the tables that a paper needs."""
