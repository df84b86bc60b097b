"""Everything that an operator sets comes from the environment: see docs/deployment.md."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from hellaswag_site import safety
from hellaswag_site.home import home_folder, stored_secret_key

env = environ.Env()
HOME = home_folder()
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the templates and static files inside this package; a checkout, beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY = env.str("SECRET_KEY", "") or stored_secret_key(HOME)
DEBUG = env.bool("HELLASWAG_DEBUG", False)
# Loopback stays, for health checks.
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("ALLOWED_HOSTS", default=[])]
PUBLIC_URL = env.str("PUBLIC_URL", "").rstrip("/")  # where people reach the site
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]

DEPLOYED = PUBLIC_URL.startswith("https://")
PROXIES = env.int("PROXIES", 1)
METRICS_TOKEN = env.str("METRICS_TOKEN", "")
RATE_LIMITS: dict[str, str] = {}
if DEPLOYED:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^(livez|healthz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    # A class of 200 behind one address can arrive and sign in within a minute.
    RATE_LIMITS = {"person": "600/m", "stranger": "1200/m", "sign-in": "240/m", "reset": "60/h"}
    RATE_LIMITS["password"] = "30/h"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "rest_framework",
    "drf_spectacular",
    "jobs",
    "corpus",
    "filtering",
    "annotation",
    "workflow",
    "dashboard",
    "hellaswag_site",
]
MIDDLEWARE = [
    "hellaswag_site.monitoring.observe",
    "django.middleware.security.SecurityMiddleware",
    "hellaswag_site.guards.content_security_policy",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "hellaswag_site.rates.limit_rates",
    "hellaswag_site.guards.refuse_bad_requests",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "axes.middleware.AxesMiddleware",
]
CSRF_FAILURE_VIEW = "dashboard.errors.stale_form"
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "OPTIONS": {"MAX_ENTRIES": 20_000},
    }
}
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
FILES_URL = env.str("FILES_URL", "")
if FILES_URL:
    _bucket = urlsplit(FILES_URL)
    STORAGES = {
        "default": {
            "BACKEND": "storages.backends.s3.S3Storage",
            "OPTIONS": {
                "bucket_name": _bucket.netloc,
                "location": _bucket.path.strip("/"),
                "max_memory_size": 2**24,
            },
        },
        "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
    }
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
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
# By name and address together: one pupil cannot lock a class out, nor a stranger an admin.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 6
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_CLIENT_IP_CALLABLE = "hellaswag_site.rates.client_address"
AXES_LOCKOUT_CALLABLE = "dashboard.views.accounts.locked_out"

SENDS_MAIL = bool(env.str("EMAIL_URL", ""))
globals().update(env.email_url_config(env.str("EMAIL_URL", "") or "dummymail://"))
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", "") or f"workbench@{ALLOWED_HOSTS[-1]}"
EMAIL_TIMEOUT = 20

_API = "dashboard.api.conventions"
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        f"{_API}.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": [f"{_API}.Json"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": f"{_API}.AlwaysJson",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": f"{_API}.Paging",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "dashboard.api.schema.Schema",
    "EXCEPTION_HANDLER": f"{_API}.handle_error",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "HellaSwag Workbench",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": r"/api/v1(/projects/\{slug\}(?=/(?!status)\w))?",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": ["dashboard.api.schema.add_errors"],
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
CROWD_SETTLE_SECONDS = env.float("CROWD_SETTLE_SECONDS", safety.SHORTEST_SETTLING)
CROWD_BACKOFF_SECONDS = 1.0

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"ours": {"()": f"hellaswag_site.logs.{'Json' if DEPLOYED else 'Plain'}"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "ours"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "hellaswag_site.requests": {"level": "INFO" if DEPLOYED else "WARNING"},
        "waitress.queue": {"level": "ERROR"},
    },
}

if _problems := " ".join(dict.fromkeys(safety.problems(globals()))):
    raise ImproperlyConfigured(f"The settings are not safe to start with. {_problems}")
