"""The product's settings, cut off from any real installation on this machine."""

import atexit
import os
import shutil
import tempfile

from tests.support import services

_OUTSIDE = (
    *("DATABASE_URL", "REDIS_URL", "FILES_URL", "PUBLIC_URL", "ALLOWED_HOSTS", "SECRET_KEY"),
    *("GENERATION_SERVER_", "MTURK_", "PROLIFIC_", "EMAIL_", "METRICS_", "PROMETHEUS_"),
)
for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
    del os.environ[name]
os.environ["HELLASWAG_HOME"] = tempfile.mkdtemp(prefix="hellaswag-test-")
atexit.register(shutil.rmtree, os.environ["HELLASWAG_HOME"], ignore_errors=True)
if os.environ.get("TEST_ON_POSTGRES") and services.postgres_folder():
    _server = services.postgres()
    os.environ["DATABASE_URL"] = _server.__enter__()
    atexit.register(_server.__exit__, None, None, None)

from hellaswag_site.settings import *  # noqa: E402, F403
from hellaswag_site.settings import DATABASES, HOME  # noqa: E402

if "DATABASE_URL" not in os.environ:
    # A file, since threads cannot race on an in-memory database as they do on a real one.
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# A heartbeat has its own connection, cannot see a test's uncommitted job, and would give it up.
JOB_HEARTBEAT_SECONDS = 600
