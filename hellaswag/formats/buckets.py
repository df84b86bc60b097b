"""Copying a release to S3, or to a service like it, with boto3's usual settings."""

import io
import re
import zipfile

from hellaswag.errors import WorkbenchError
from hellaswag.formats.archives import CHECKSUMS

SCHEME = "s3://"


def upload(archive: bytes, address: str, folder: str) -> str:
    """Unpack it into a folder of its own under `address`, and return where that is."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    if not (found := re.fullmatch(rf"{SCHEME}([\w.-]+)/*(.*?)/*", address)):
        raise WorkbenchError(f"'{address}' is not of the form {SCHEME}BUCKET/PREFIX.")
    bucket, prefix = found[1], "/".join(filter(None, (found[2], folder)))
    try:
        client = boto3.Session().client("s3")
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            # The checksums go last, so that a folder which has them is whole.
            for name in sorted(files.namelist(), key=lambda name: name == CHECKSUMS):
                client.put_object(Bucket=bucket, Key=f"{prefix}/{name}", Body=files.read(name))
    except (BotoCoreError, ClientError) as error:
        raise WorkbenchError(f"Cannot write to {address}: {error}") from error
    return f"{SCHEME}{bucket}/{prefix}/"
