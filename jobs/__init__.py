"""Durable background work. The database holds the truth; a message carries only an id."""
