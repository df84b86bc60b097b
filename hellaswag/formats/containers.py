"""Excel and Parquet files, given as the lines of CSV or JSON that hold the same rows."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from hellaswag.errors import FormatError
from hellaswag.formats.files import MAX_UNPACKED_BYTES, TOO_LARGE, open_binary
from hellaswag.progress import Progress

EXCEL, PARQUET = "an Excel", "a Parquet"
_MAGIC = {b"PK\x03\x04": EXCEL, b"PAR1": PARQUET}
MAX_WORKBOOK_BYTES = 2**30  # unpacked; its table of texts is held in memory


def kind_of(path: Path) -> str | None:
    with open_binary(path) as stream:
        return _MAGIC.get(stream.read(4))


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[IO[bytes]]:
    """Both formats are read from their end, so a gzipped one is unpacked first."""
    try:
        with open_binary(path) as stream, TemporaryFile() as copy:
            while not isinstance(stream, io.BufferedReader) and (block := stream.read(2**20)):
                if copy.write(block) and copy.tell() > MAX_UNPACKED_BYTES:
                    raise FormatError(TOO_LARGE.format(MAX_UNPACKED_BYTES >> 30))
            yield stream if isinstance(stream, io.BufferedReader) else copy
    except FormatError:
        raise
    except Exception as error:  # each library raises many kinds, with no common base
        reason = next(iter(str(error).splitlines()), type(error).__name__)[:200]
        raise FormatError(f"It cannot be read as {kind} file: {reason}") from error


def parquet_lines(path: Path, progress: Progress) -> Iterator[str]:
    from pyarrow import parquet

    with _opened(path, PARQUET) as stream:
        file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_UNPACKED_BYTES:
            raise FormatError(TOO_LARGE.format(MAX_UNPACKED_BYTES >> 30))
        for number, batch in enumerate(file.iter_batches(256)):
            progress(256 * number / file.metadata.num_rows)
            yield from (json.dumps(row, default=_plain) + "\n" for row in batch.to_pylist())


def _plain(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def workbook_lines(
    path: Path,
    sheet: str,
    understood: Callable[[Iterator[str]], bool],
    note: Callable[[str], None],
    progress: Progress,
) -> Iterator[str]:
    """Of the sheet of that name, or else the first that is `understood`. A line is a row."""
    import openpyxl

    with _opened(path, EXCEL) as stream:
        if sum(e.file_size for e in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
            raise FormatError(TOO_LARGE.format(MAX_WORKBOOK_BYTES >> 30))
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        sheets = {page.title: page for page in book.worksheets}
        if sheet and sheet not in sheets:
            raise FormatError(f"It has no sheet '{sheet}'. Its sheets: {', '.join(sheets)}.")
        heights = {name: page.max_row or 0 for name, page in sheets.items()}
        usable = [sheet] if sheet else [n for n, page in sheets.items() if understood(_rows(page))]
        if len(usable) > 1:
            note(f"Only the sheet '{usable[0]}' was read. Name '{usable[1]}' with --sheet.")
        chosen = next(iter(usable or sheets))
        for number, line in enumerate(_rows(sheets[chosen]), 1):
            progress(number / heights[chosen] if number <= heights[chosen] else 0)
            yield line


def _rows(page: Any) -> Iterator[str]:
    page.reset_dimensions()  # some programs store wrong ones
    for row in page.iter_rows(values_only=True):
        line = io.StringIO()
        csv.writer(line).writerow(
            "" if cell is None else " ".join(str(cell).split()) for cell in row
        )
        yield line.getvalue()
