import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hellaswag.batches import chunks
from hellaswag.errors import FormatError
from hellaswag.formats import files, json_values
from hellaswag.formats.reading import Reader
from tests.support.properties import seeded

leaves = st.none() | st.booleans() | st.floats(allow_nan=False) | st.text(max_size=30)
rows = st.lists(st.dictionaries(st.text(max_size=3), leaves | st.lists(leaves)), max_size=5)


@seeded
@given(rows, st.integers(1, 40), st.sampled_from([None, 1]))
def test_an_array_is_the_same_wherever_it_is_cut(values, size, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_READ_AHEAD", 0)
        pieces = map("".join, chunks(json.dumps(values, indent=indent), size))
        assert [value for _, value in json_values.of_document(pieces)] == values


def test_an_array_on_one_line_may_be_longer_than_a_line_may(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 100_000)
    text = json.dumps([{"context": f"Scene {n}.", "ending": "It ends."} for n in range(5000)])
    (path := tmp_path / "a.json").write_text(text)
    assert len(list(Reader(path))) == 5000
    path.write_text(text.replace('"Scene 4000."', "?"))
    with pytest.raises(FormatError, match=f"Line 1: .* column {text.index('Scene 4000')} "):
        list(Reader(path))


@pytest.mark.parametrize(("depth", "is_read"), [(64, True), (65, False), (5000, False)])
def test_nesting_has_a_limit(depth, is_read):
    ((_, value),) = json_values.of_lines(['{"a":' * depth + '"[["' + "}" * depth])
    assert isinstance(value, dict) == is_read
