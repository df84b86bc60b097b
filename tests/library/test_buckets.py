import boto3
import pytest
from moto.server import ThreadedMotoServer

from hellaswag.errors import WorkbenchError
from hellaswag.formats import archives, buckets


@pytest.fixture
def s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "stand-in")
    yield boto3.Session(region_name="us-east-1").client("s3")
    server.stop()


def test_a_release_arrives_whole_under_its_version_or_says_why_not(s3):
    files = archives.with_checksums({"README.md": b"card", "data/train.jsonl": b"{}"})
    with pytest.raises(WorkbenchError, match=r"Cannot write to s3://lab/a/: .*NoSuchBucket"):
        buckets.upload(archives.pack(files), "s3://lab/a/", "demo-v1")
    s3.create_bucket(Bucket="lab")
    assert buckets.upload(archives.pack(files), "s3://lab/a/", "demo-v1") == "s3://lab/a/demo-v1/"
    stored = {n: s3.get_object(Bucket="lab", Key=f"a/demo-v1/{n}")["Body"].read() for n in files}
    assert stored == files
