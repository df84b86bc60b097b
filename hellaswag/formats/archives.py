"""Zip files that are the same, byte for byte, whenever their contents are."""

import hashlib
import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from hellaswag.errors import WorkbenchError

CHECKSUMS = "SHA256SUMS"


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


def check_destination(folder: Path) -> None:
    """Refuse a folder where unpacking would replace anything but an unedited, earlier release."""
    if folder.exists() and not folder.is_dir():
        raise WorkbenchError(f"{folder} is a file. Name a folder.")
    listed = (
        (folder / CHECKSUMS).read_text(errors="replace") if (folder / CHECKSUMS).is_file() else ""
    )
    for name in ("README.md", "data/train.jsonl", "data/validation.jsonl", "data/test.jsonl"):
        path = folder / name
        if (
            path.is_file()
            and f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {name}" not in listed
        ):
            raise WorkbenchError(
                f"Exporting would overwrite {path}. Move it, or name another folder."
            )


def unpack(packed: Sequence[bytes], folder: Path) -> None:
    check_destination(folder)
    try:
        for data in packed:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                archive.extractall(folder)
    except OSError as error:
        raise WorkbenchError(f"Cannot write to {folder}: {error.strerror}.") from error
