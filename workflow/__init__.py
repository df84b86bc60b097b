"""What needs both people and machines: builds, the loop, simulation and releases."""
