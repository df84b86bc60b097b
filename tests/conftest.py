import os

import pytest

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """Folders with a randomly initialised generator and encoder, made without a download."""
    from tests.support.tiny_models import save_tiny_models

    return save_tiny_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def real_models():
    from hellaswag.errors import ModelError
    from hellaswag.neural.loading import resolve
    from hellaswag.presets import QUICK
    from tests.support.services import lacking

    try:
        resolve(QUICK.generation.model, "generator")
        resolve(QUICK.filtering.encoder.model, "encoder")
    except ModelError as error:
        lacking(str(error))
    return QUICK.generation.model, QUICK.filtering.encoder.model
