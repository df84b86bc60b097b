"""docker-compose.yml's own commands and environment, as plain processes on loopback."""

import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import boto3
import pytest
import requests
from moto.server import ThreadedMotoServer

from benchmarks.common import ROOT
from benchmarks.services import running
from tests.support import services
from tests.support.product import Product
from tests.support.services import free_port, wait_until
from tests.system.test_annotators_page import scenes

METRICS_TOKEN = secrets.token_hex()


def resolved(folder, **settings):
    """The services, as `docker compose config` gives them."""
    plugin = shutil.which("docker") and subprocess.run(["docker", "compose"], capture_output=True)
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not (shutil.which("docker-compose") or (plugin and b"compose [OPTIONS]" in plugin.stdout)):
        services.lacking("Docker Compose is not installed")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    given = {"SECRET_KEY": secrets.token_urlsafe(50), "POSTGRES_PASSWORD": "pw"} | settings
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in given.items()))
    command = [*compose, "--profile=gpu", "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=folder))["services"]


class Machines:
    """Each service has a folder of its own, so they share only the database, Redis and S3."""

    def __init__(self, folder, config, addresses):
        self.folder, self.config, self.addresses = folder, config, addresses

    def local(self, text):
        for theirs, ours in self.addresses.items():
            text = text.replace(theirs, ours)
        return text

    def place(self, name):
        (folder := self.folder / name).mkdir(exist_ok=True)
        kept = {k: v for k, v in os.environ.items() if k in ("PYTHONPATH", "OMP_NUM_THREADS")}
        own = {key: self.local(value) for key, value in self.config[name]["environment"].items()}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return folder, kept | own | {"PATH": path, "HOME": str(folder)}

    def run(self, name, *command):
        folder, environment = self.place(name)
        words = [*map(self.local, command or self.config[name]["command"])]
        return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)

    def start(self, name, port=None):
        return running([*map(self.local, self.config[name]["command"])], *self.place(name), port)

    def is_healthy(self, name):
        return not self.run(name, *self.config[name]["healthcheck"]["test"][1:]).returncode


@pytest.fixture
def machines(tmp_path):
    if not shutil.which("caddy"):
        services.lacking("Caddy is not installed")
    web, public, s3 = free_port(), free_port(), free_port()
    amazon = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    amazon |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}", "AWS_EC2_METADATA_DISABLED": "true"}
    own = {"PUBLIC_URL": f"https://localhost:{public}", "METRICS_TOKEN": METRICS_TOKEN}
    config = resolved(tmp_path, FILES_URL="s3://files/site", **amazon, **own)
    on_loopback = "admin off\n\tdefault_bind 127.0.0.1\n\tauto_https disable_redirects"
    caddyfile = (ROOT / "Caddyfile").read_text().replace("admin off", on_loopback)
    (tmp_path / "Caddyfile").write_text(caddyfile)
    (tmp_path / "metrics").mkdir()
    with ExitStack() as stack:
        (moto := ThreadedMotoServer("127.0.0.1", s3, verbose=False)).start()
        stack.callback(moto.stop)
        options = {name.lower(): value for name, value in amazon.items() if "KEY" in name}
        bucket = boto3.resource("s3", endpoint_url=amazon["AWS_ENDPOINT_URL"], **options)
        addresses = dict.fromkeys(
            ("0.0.0.0:8000", "web:8000", "127.0.0.1:8000"), f"127.0.0.1:{web}"
        )
        addresses |= {"/etc/caddy": str(tmp_path), "/metrics": str(tmp_path / "metrics")}
        addresses["redis://redis:6379/0"] = stack.enter_context(services.redis())
        database = "postgres://hellaswag:pw@postgres:5432/hellaswag"
        addresses[database] = stack.enter_context(services.postgres())
        made = Machines(tmp_path, config, addresses)
        made.site, made.bucket = own["PUBLIC_URL"], bucket.create_bucket(Bucket="files")
        assert made.run("migrate").returncode == 0
        for name in ("scheduler", "worker-cpu"):
            stack.enter_context(made.start(name))
        stack.enter_context(made.start("web", web))
        stack.enter_context(made.start("proxy", public))
        yield made


def test_the_services_take_a_file_to_a_release_over_https_and_s3(machines):
    commands = {name: service.get("command") for name, service in machines.config.items()}
    queues = {commands[name][-1] for name in commands if name.startswith("worker")}
    assert queues == {"--queues=cpu", "--queues=crowd", "--queues=gpu"}
    assert [name for name, service in machines.config.items() if "ports" in service] == ["proxy"]
    deploy_check = ("python", str(ROOT / "manage.py"), "check", "--deploy", "--fail-level=WARNING")
    assert "no issues" in machines.run("web", *deploy_check).stdout

    browser = requests.Session()
    browser.trust_env = False
    browser.verify = wait_until(lambda: next(machines.folder.rglob("root.crt"), None), "a root")
    token = machines.run("web", "hellaswag", "token", "admin").stdout.strip()

    def api(path, method="GET", **options):
        address, headers = f"{machines.site}/api/v1/{path}", {"Authorization": f"Bearer {token}"}
        reply = browser.request(method, address, headers=headers, **options)
        assert reply.ok, reply.text
        return reply

    def see_through(started):
        def ended():
            job = api(f"projects/p/jobs/{started.json()['id']}/").json()
            return job["finished_at"] and job

        job = wait_until(ended, "the job", 90, every=0.5)
        assert job["status"] == "done", job
        return job["result"]

    api("projects/", "POST", json={"name": "P"})
    file = {"file": json.dumps([row | {"label": 0} for row in scenes(20)])}
    see_through(api("projects/p/items/import/", "POST", files=file, data={"keep_wrong_endings": 1}))
    see_through(api("projects/p/releases/", "POST", json={"unvalidated": True, "judges": False}))
    archive = zipfile.ZipFile(io.BytesIO(api("projects/p/releases/1/files/public/").content))
    assert len(archive.read("data/train.jsonl").splitlines()) == 14
    assert [stored.key.split("/")[1] for stored in machines.bucket.objects.all()] == [
        "releases"
    ] * 2

    page = browser.get(f"{machines.site}/sign-in/")
    assert "max-age" in page.headers["Strict-Transport-Security"]
    assert "Secure" in page.headers["Set-Cookie"]
    assert browser.get(f"{machines.site}/static/admin/css/base.css").ok
    assert browser.get(f"{machines.site}/metrics").status_code == 401
    metrics = browser.get(
        f"{machines.site}/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}
    )
    assert 'hellaswag_request_seconds_count{route="login",status="200"} 1' in metrics.text
    assert all(map(machines.is_healthy, ("web", "scheduler", "worker-cpu")))
    lines = (machines.folder / "web/output.log").read_text().splitlines()
    assert "login" in [json.loads(line).get("route") for line in lines if line.startswith("{")]


def test_unsafe_settings_stop_a_command_and_the_web_server(tmp_path):
    product = Product(tmp_path, PUBLIC_URL="https://rate.example.org", HELLASWAG_DEBUG="1")
    assert "HELLASWAG_DEBUG shows secrets" in product.run("serve", check=False).stderr
    command = [sys.executable, "-c", "import hellaswag_site.wsgi"]
    started = subprocess.run(command, env=product.environment, capture_output=True, text=True)
    assert (started.returncode, "not safe" in started.stderr) == (1, True)
