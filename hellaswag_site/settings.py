"""Everything that an operator sets comes from the environment: see docs/running.md."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from hellaswag_site.home import home_folder, stored_secret_key

env = environ.Env()
HOME = home_folder()
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the templates and static files inside this package; a checkout, beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY = env.str("SECRET_KEY", "") or stored_secret_key(HOME)
DEBUG = env.bool("HELLASWAG_DEBUG", False)
ALLOWED_HOSTS = env.list("ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])
PUBLIC_URL = env.str("PUBLIC_URL", "").rstrip("/")  # where workers reach the site
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "jobs",
    "corpus",
    "filtering",
    "annotation",
    "workflow",
    "dashboard",
    "hellaswag_site",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotation.crowds.views.allow_framing",
]
ROOT_URLCONF = "hellaswag_site.urls"
WSGI_APPLICATION = "hellaswag_site.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "db.sqlite3"}
if _url := env.str("DATABASE_URL", ""):
    _database = env.db_url_config(_url) | {"CONN_MAX_AGE": 600}
if _database["ENGINE"].endswith("sqlite3"):
    _database["OPTIONS"] = {
        # Taking the write lock at BEGIN is what stands in for PostgreSQL's row locks.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MEDIA_ROOT = HOME / "files"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.SessionAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
}
TIME_ZONE = "UTC"

JOB_HEARTBEAT_SECONDS = 1.0
JOB_SILENCE_SECONDS = env.int("JOB_SILENCE_SECONDS", 90)

REDIS_URL = env.str("REDIS_URL", "")
CELERY_BROKER_URL = REDIS_URL or "memory://"
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "max_retries": 1}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
# Messages are acknowledged on arrival, so Redis never redelivers a job that runs for hours. A lost
# message costs nothing: the sweep finds the job in the database.
CELERY_TASK_ACKS_LATE = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_DISABLE_PREFETCH = True
CELERY_TASK_DEFAULT_QUEUE = "cpu"
CELERY_BEAT_SCHEDULE = {
    name: {"task": f"jobs.{name}", "schedule": 5, "options": {"expires": 5}}
    for name in ("sweep", "chores")
}

GENERATION_SERVER_URL = env.str("GENERATION_SERVER_URL", "")
GENERATION_SERVER_KEY = env.str("GENERATION_SERVER_KEY", "")
GENERATION_SERVER_CHAT = env.bool("GENERATION_SERVER_CHAT", False)
GENERATION_SERVER_CONCURRENCY = env.int("GENERATION_SERVER_CONCURRENCY", 8)

MTURK_ACCESS_KEY_ID = env.str("MTURK_ACCESS_KEY_ID", "").strip()
MTURK_SECRET_ACCESS_KEY = env.str("MTURK_SECRET_ACCESS_KEY", "").strip()
MTURK_ENDPOINT = env.str("MTURK_ENDPOINT", "https://mturk-requester.us-east-1.amazonaws.com")
MTURK_SUBMIT_HOSTS = [
    origin.strip().rstrip("/")
    for origin in env.list(
        "MTURK_SUBMIT_HOSTS", default=["https://www.mturk.com", "https://workersandbox.mturk.com"]
    )
]
PROLIFIC_TOKEN = env.str("PROLIFIC_TOKEN", "").strip()
PROLIFIC_WORKSPACE = env.str("PROLIFIC_WORKSPACE", "")
PROLIFIC_PROJECT = env.str("PROLIFIC_PROJECT", "")
PROLIFIC_WEBHOOK_SECRET = env.str("PROLIFIC_WEBHOOK_SECRET", "").strip()
PROLIFIC_API_URL = env.str("PROLIFIC_API_URL", "https://api.prolific.com/api/v1").rstrip("/")
PROLIFIC_APP_URL = env.str("PROLIFIC_APP_URL", "https://app.prolific.com").rstrip("/")
CROWD_POLL_SECONDS = env.float("CROWD_POLL_SECONDS", 30)
# Longer than one call can take, with its retries. Shorten it only against a stand-in.
CROWD_SETTLE_SECONDS = env.float("CROWD_SETTLE_SECONDS", 180)
CROWD_BACKOFF_SECONDS = 1.0

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
