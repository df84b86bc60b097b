import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hellaswag_site.settings")

app = Celery("hellaswag")
app.set_default()  # for every thread, not only the one that imports this
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["jobs"])
