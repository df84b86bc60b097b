"""Backups, and data that was stored by the first version. See tests/stored/README.md."""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import services
from tests.support.product import Product

STORED = Path(__file__).parent.parent / "stored" / "1"


def assert_whole(product):
    """Every figure that was stored is still given, and so is every byte of the release."""

    def holds(now, then):
        if isinstance(then, dict):
            return all(holds(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            return all(holds(*pair) for pair in zip(now, then, strict=True))
        return now == (pytest.approx(then) if isinstance(then, float) else then)

    status = product.json("status", "--project", "stored")
    assert holds(status, json.loads((STORED / "status.json").read_text()))
    product.run("export", "--project", "stored", "--version", 1, "--out", product.folder / "out")
    with zipfile.ZipFile(STORED / "release.zip") as release:
        for name in (entry.filename for entry in release.infolist() if not entry.is_dir()):
            assert (product.folder / "out" / name).read_bytes() == release.read(name)


def tables(backup):
    """JSON objects compare equal in any order, and PostgreSQL changes theirs."""
    with zipfile.ZipFile(backup) as archive:
        names = [name for name in archive.namelist() if name.startswith("tables/")]
        return {name: [*map(json.loads, archive.read(name).splitlines())] for name in names}


def test_a_stored_installation_opens_and_moves_from_sqlite_to_postgresql(tmp_path):
    old = Product(tmp_path / "old")
    zipfile.ZipFile(STORED / "home.zip").extractall(old.folder / "home")
    assert_whole(old)
    with closing(sqlite3.connect(old.folder / "home/db.sqlite3")) as writer:
        writer.execute("BEGIN IMMEDIATE")  # a backup neither waits for a writer nor sees its work
        writer.execute("UPDATE corpus_project SET name = 'Unsaved'")
        old.run("backup", first := tmp_path / "first.zip")
    assert first.stat().st_mode & 0o077 == 0
    assert "has projects or users" in old.run("restore", first, check=False).stderr
    with services.postgres() as url:
        new = Product(tmp_path / "new", DATABASE_URL=url)
        (cut := tmp_path / "cut.zip").write_bytes(first.read_bytes()[:-999])
        assert "not a whole backup" in new.run("restore", cut, check=False).stderr
        new.run("restore", first)
        new.run("backup", second := tmp_path / "second.zip")
        before, after = tables(first), tables(second)
        names, row = after["tables/corpus_project.jsonl"]
        row[names.index("restored_at")] = None
        assert after == before
        assert_whole(new)
        new.run("invite", "newcomer", "--project", "stored")  # ids go on from the restored ones
    assert len({(p.folder / "home/secret_key").read_text() for p in (old, new)}) == 1


def test_a_stored_backup_is_restored_and_its_release_is_read(tmp_path):
    product = Product(tmp_path)
    product.run("restore", STORED / "backup.zip")
    assert_whole(product)
    assert product.run("read", tmp_path / "out/data/train.jsonl").stdout.count("\n") > 10


def test_a_database_from_a_later_version_is_left_alone(tmp_path):
    product = Product(tmp_path)
    zipfile.ZipFile(STORED / "home.zip").extractall(tmp_path / "home")
    with closing(sqlite3.connect(tmp_path / "home/db.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations VALUES (9999, 'corpus', '9999_x', '2099-01-01')"
        )
    assert "from a later version" in product.run("projects", check=False).stderr
