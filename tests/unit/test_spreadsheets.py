"""Text in a CSV stays text."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot import spreadsheets


def read(rows, **dialect):
    text = "".join(spreadsheets.lines(["id", "text"], rows))
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", "\tx", "\rx", "  =1", "\uff1d1"])
def test_a_formula_gets_an_apostrophe(text):
    assert read([[1, text]])[1] == ["1", f"'{text}"]


@pytest.mark.parametrize("text", ["Müller;1,50", 'a "b"\r\nc', "a=b - c", "रिपोर्ट", "'x", ""])
def test_other_text_is_read_back_as_it_was(text):
    assert read([[1, text]]) == [["id", "text"], ["1", text]]


def test_numbers_stay_numbers():
    assert read([[-3, -0.5, None]], quoting=csv.QUOTE_NONNUMERIC)[1] == [-3, -0.5, ""]


@given(st.lists(st.text('=-@;,"\t\r\n a', max_size=8), min_size=1, max_size=3))
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(texts):
    for delimiter in ",;\t":
        cells = [cell for row in read([[1, *texts], texts], delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "-", "@"))]


@pytest.mark.parametrize(("bom", "start"), [(False, b""), (True, b"\xef\xbb\xbf")])
def test_a_file_is_utf_8_and_has_a_mark_only_if_asked(tmp_path, bom, start):
    spreadsheets.write(tmp_path / "a.csv", ["who"], [["Émile"]], bom=bom)

    assert (tmp_path / "a.csv").read_bytes() == start + '"who"\r\n"Émile"\r\n'.encode()
