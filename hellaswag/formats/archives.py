"""Zip files that are the same, byte for byte, whenever their contents are."""

import hashlib
import io
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hellaswag.errors import WorkbenchError

CHECKSUMS = "SHA256SUMS"
_USUAL = ("README.md", "data/train.jsonl", "data/validation.jsonl", "data/test.jsonl")
_OURS = (
    "README.md",
    "croissant.json",
    "votes.csv",
    "data/",
    "harness/",
    "inspect/",
    "parquet/",
    "swag/",
)


def with_checksums(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Adds a list that `sha256sum --check` reads."""
    lines = [f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files)]
    return {**files, CHECKSUMS: "".join(lines).encode()}


def pack(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)  # dated 1980, not today
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _unedited(folder: Path) -> set[str]:
    """The files that an earlier release left here, and that nobody has changed."""
    listing = folder / CHECKSUMS
    lines = listing.read_text(errors="replace").splitlines() if listing.is_file() else []
    return {
        name
        for digest, _, name in (line.partition("  ") for line in lines)
        if name.startswith(_OURS) and ".." not in name and (folder / name).is_file()
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest
    }


def check_destination(folder: Path, names: Iterable[str] = _USUAL) -> None:
    """Refuse a folder where unpacking would replace anything but an unedited, earlier release."""
    if folder.exists() and not folder.is_dir():
        raise WorkbenchError(f"{folder} is a file. Name a folder.")
    for name in sorted(set(names) - _unedited(folder)):
        if name.startswith(_OURS) and (path := folder / name).is_file():
            raise WorkbenchError(
                f"Exporting would overwrite {path}. Move it, or name another folder."
            )


def unpack(packed: Sequence[bytes], folder: Path) -> None:
    opened = [zipfile.ZipFile(io.BytesIO(data)) for data in packed]
    check_destination(folder, (name for archive in opened for name in archive.namelist()))
    try:
        for name in _unedited(folder):  # or a format that this release lacks would stay, outdated
            (folder / name).unlink()
        for archive in opened:
            archive.extractall(folder)
    except OSError as error:
        raise WorkbenchError(f"Cannot write to {folder}: {error.strerror}.") from error
