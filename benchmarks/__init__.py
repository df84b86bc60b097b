"""Speed and memory targets, each beside a baseline measured in the same run."""
