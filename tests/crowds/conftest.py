"""The real clients speak to the stand-ins over loopback. Workers use Django's test client."""

import pytest
from django.contrib.auth.models import User

from annotation.crowds.standins.mturk import MTurkStandIn
from annotation.crowds.standins.prolific import ProlificStandIn
from tests.crowds.study import Study

STAND_INS = {"mturk": MTurkStandIn, "prolific": ProlificStandIn}


@pytest.fixture
def admin(db):
    return User.objects.create_superuser("admin")


@pytest.fixture
def crowd(request):
    return request.param


@pytest.fixture
def stand_in(crowd, settings):
    settings.PUBLIC_URL = "http://127.0.0.1"
    settings.CROWD_SETTLE_SECONDS = settings.CROWD_BACKOFF_SECONDS = 0
    if crowd not in STAND_INS:
        yield None
        return
    with STAND_INS[crowd]().serving() as serving:
        serving.page_size = 2
        for name, value in serving.settings().items():
            setattr(settings, name, value)
        yield serving


@pytest.fixture
def study(crowd, stand_in, admin):
    return Study(crowd, stand_in, admin)
