"""The folder that holds the default database, stored files and the secret key."""

import os
import secrets
from pathlib import Path

KEY_FILE = "secret_key"


def home_folder() -> Path:
    # Not in the checkout, where cleaning the working tree would delete people's votes.
    home = Path(os.environ.get("HELLASWAG_HOME") or "~/.hellaswag").expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def stored_secret_key(home: Path) -> str:
    path = home / KEY_FILE
    if not path.exists():
        draft = home / f"secret_key.{os.getpid()}"
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_urlsafe(50))
        try:
            os.link(draft, path)  # of processes that start together, only one succeeds
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return path.read_text()
