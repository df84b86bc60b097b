"""People from outside the project: paid platforms and plain links."""
