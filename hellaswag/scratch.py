"""Working space for what must not be held in memory."""

import sqlite3

from hellaswag.seeds import derive_seed


def scratch_database() -> sqlite3.Connection:
    """It spills into a temporary file, which goes when the database is closed."""
    database = sqlite3.connect("")
    database.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-16000")
    database.create_function("derive_seed", -1, derive_seed, deterministic=True)
    return database
