"""What people and machines both work on: projects, members, items, endings and lineups."""
