import re
import subprocess
import sys

import requests

from benchmarks.common import ROOT
from tests.support.product import Product


def test_the_wheel_serves_its_pages_and_sample_outside_the_checkout(tmp_path, monkeypatch):
    pip, target = [sys.executable, "-m", "pip", "-q"], tmp_path / "installed"
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", target, wheel], check=True)
    monkeypatch.chdir(tmp_path)
    product = Product(tmp_path, PYTHONPATH=str(target))
    where = "from hellaswag_site.settings import *; print(*TEMPLATES[0]['DIRS'], *STATICFILES_DIRS)"
    folders = subprocess.check_output(
        [sys.executable, "-c", where], env=product.environment, text=True
    )
    assert folders.count(str(target)) == 2
    assert (target / "hellaswag/sample/passages.jsonl").exists()
    assert (target / "hellaswag/audit/templates/page.html").exists()
    assert (target / "bin/hellaswag").exists()
    with product.serving("--no-worker") as server:
        page = requests.Session().get(server.link).text
        assert "300 items" in page
        for path in re.findall(r'"(/static/[^"]+)"', page):
            assert requests.get(server.site + path).ok
