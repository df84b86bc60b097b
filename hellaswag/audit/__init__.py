"""Looking for shortcuts: ways to answer a dataset without doing its task."""
