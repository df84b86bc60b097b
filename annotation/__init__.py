"""The people: campaigns, leases, votes and verdicts."""
