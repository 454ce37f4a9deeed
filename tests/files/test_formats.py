"""The formats other than plain CSV, and the options that resolve an ambiguous file."""

import bz2
import csv
import gzip
import io
import json
import lzma
from compression import zstd
from datetime import date
from decimal import Decimal

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes.errors import FileError
from pg_bayes.files import ColumnSpec
from tests.files.readers import read_docs, read_pairs

PAIRS = [("a b", "x"), ("c", "y")]
CSV = b"text,label\na b,x\nc,y\n"
FRAME = pandas.DataFrame(PAIRS, columns=["text", "label"])
AMOUNT = ColumnSpec(fields={"amount": "number"})


def write_xlsx(**sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


def write_parquet(**columns):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer, row_group_size=1500)
    return buffer.getvalue()


def read_amounts(content, **options):
    return [float(json.loads(doc)["amount"]) for doc, _ in read_pairs(content, AMOUNT, **options)]


FORMATS = {
    "csv": CSV,
    "json array": FRAME.to_json(orient="records").encode(),
    "indented json array": FRAME.to_json(orient="records", indent=2).encode(),
    "fasttext": b"__label__x a b\n\n__label__y c\n",
    "xlsx": write_xlsx(Data=[["Export"], [], ["Id", "Text", "Label"], *[(1, *p) for p in PAIRS]]),
    "parquet": FRAME.astype({"label": "category"}).to_parquet(),
}
COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress]


@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_and_compression_gives_same_examples(name, compress):
    assert read_pairs(compress(FORMATS[name])) == PAIRS


@settings(max_examples=300)
@given(
    st.sampled_from([*FORMATS.values(), *(compress(CSV) for compress in COMPRESSORS)]),
    st.floats(0, 1),
    st.none() | st.binary(min_size=1, max_size=3),
)
def test_corrupt_file_is_read_or_rejected(content, position, patch):
    index = int(position * len(content))
    content = content[:index] + (patch + content[index + len(patch) :] if patch else b"")
    try:
        is_handled = all(doc and label for doc, label in read_pairs(content))
    except FileError as error:
        is_handled = str(error).startswith("my.csv: ")
    assert is_handled


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
@pytest.mark.parametrize("indent", [None, 2])
def test_other_pandas_json_orientations_are_named(orient, indent):
    with pytest.raises(FileError, match='orient="records"'):
        read_pairs(FRAME.to_json(orient=orient, indent=indent).encode(), name="my.json")


def test_error_in_json_array_names_item():
    with pytest.raises(FileError, match=r"item 2: .*--multilabel"):
        read_pairs(b'[{"text": "a", "label": "x"}, {"text": "a", "label": ["x"]}]')


def test_fasttext_line_may_have_several_labels():
    assert read_pairs(b"__label__x __label__y a\n", multilabel=True) == [("a", ["x", "y"])]


@pytest.mark.parametrize("multilabel", [False, True])
def test_missing_value_markers_are_skipped_unless_kept(multilabel):
    content = b"text,label\na,NA\nb,NULL\nc,#N/A\nd,nan\nNA,none\n"
    assert [doc for doc, _ in read_pairs(content, multilabel=multilabel)] == ["NA"]
    kept = read_pairs(content, multilabel=multilabel, keep_label=("NA",))
    assert [doc for doc, _ in kept] == ["a", "NA"]


@pytest.mark.parametrize("row", [b"\\N\ta", b"x\ta\\nb", b"x\ta\\tb \\\\"])
def test_copy_format_requires_option(row):
    content = b"label\ttext\n" + row
    with pytest.raises(FileError, match=r"line 2.*--escapes.*COPY.*--no-escapes"):
        read_pairs(content)
    assert read_pairs(content, escapes=False) == [tuple(row.decode().split("\t"))[::-1]]


@pytest.mark.parametrize("text", ["C:\\new\\table", "\\users\\new", "a \\ b"])
def test_backslash_that_copy_would_not_write_is_text(text):
    assert read_pairs(f"label\ttext\nx\t{text}\n".encode()) == [(text, "x")]


def test_copy_output_round_trips(db):
    @settings(max_examples=60)
    @given(st.lists(st.none() | st.text('aN \\\t\n\r\b",é').filter(str.strip), max_size=4))
    def check(docs):
        query = "COPY (SELECT 'x', unnest(%s::text[])) TO STDOUT"
        with db.connection.cursor().copy(query, [docs]) as copy:
            content = b"label\ttext\n" + b"".join(copy)
        for ending in (content, content.removesuffix(b"\n")):
            assert read_pairs(ending, escapes=True) == [(doc, "x") for doc in docs if doc]

    check()


def test_backslash_escaped_quotes_require_option():
    content = b'label,text\nx,"he said \\"no\\", twice"\ny,\\N\n'
    with pytest.raises(FileError, match=r"line 2.*backslash.*--escapes"):
        read_pairs(content)
    assert read_pairs(content, escapes=True) == [('he said "no", twice', "x")]


def test_quote_that_joins_tsv_rows_requires_option():
    content = b'label\ttext\nx\t"a\ny\tb\nz\tc"\n'
    with pytest.raises(FileError, match=r"line 2.*--no-quotes.*--quotes"):
        read_pairs(content)
    assert read_pairs(content, quotes=False) == [('"a', "x"), ("b", "y"), ('c"', "z")]
    assert read_pairs(content, quotes=True) == [("a\ny\tb\nz\tc", "x")]
    assert read_pairs(b'label\ttext\nx\t"a\nb"\n') == [("a\nb", "x")]


@pytest.mark.parametrize(
    ("cell", "decimal", "expected"),
    [
        ("1.250", ",", 1250),
        ("1.250", ".", 1.25),
        ("1250,00", ",", 1250),
        ("-1.234.567,5", ",", -1234567.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1,234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("1'234.5", ".", 1234.5),
    ],
)
def test_locale_dependent_number_requires_decimal_option(cell, decimal, expected):
    content = f"amount;label\n{cell};x\n4;y\n".encode()
    with pytest.raises(FileError, match=r"line 2.*--decimal ,"):
        read_amounts(content)
    assert read_amounts(content, decimal=decimal) == [expected, 4]


@pytest.mark.parametrize(("cell", "decimal"), [("1.25", ","), ("1,25", "."), ("0.250", ",")])
def test_number_that_contradicts_decimal_option_is_rejected(cell, decimal):
    with pytest.raises(FileError, match="not a number"):
        read_amounts(f"amount;label\n{cell};x\n".encode(), decimal=decimal)


def test_decimal_point_is_accepted_where_unambiguous():
    assert read_amounts(b"amount;label\n1.250;x\n4.5;y\n") == [1.25, 4.5]
    assert read_amounts(b"amount,label\n1.250,x\n") == [1.25]
    workbook = write_xlsx(Data=[("amount", "label"), (1.125, "x"), ("1.125", "y")])
    assert read_amounts(workbook, decimal=",") == [1.125, 1125]


@pytest.mark.parametrize("separator", ",;\t|")
def test_headerless_file_keeps_first_row(separator):
    pairs = [("See you, at six", "ham"), ("Win, now", "spam")]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(pair[::-1] for pair in pairs)
    content = text.getvalue().encode()
    for options in ({}, {"text": "2", "label": "1"}):
        with pytest.raises(FileError, match="--no-header"):
            read_pairs(content, **options)
    with pytest.raises(FileError, match=r'numbers in --text and --label.* 1: "ham", 2: "See'):
        read_pairs(content, no_header=True)
    assert read_pairs(content, no_header=True, text="2", label="1") == pairs


def test_headerless_lines_are_whole_docs():
    assert read_docs(b"a, b\nc\n1\n", no_header=True) == ["a, b", "c", "1"]
    assert read_docs(b"a, b\nc, d\n", name="my.txt", no_header=True) == ["a, b", "c, d"]
    with pytest.raises(FileError, match="--no-quotes"):
        read_docs(b'"a\nb\nc"\n', no_header=True)


def test_workbook_with_several_sheets_requires_option():
    content = write_xlsx(Notes=[["Read me"]], Data=[("text", "label"), *PAIRS], Raw=PAIRS)
    with pytest.raises(FileError, match='--sheet: "Notes", "Data", "Raw"'):
        read_pairs(content)
    assert read_pairs(content, sheet="data") == PAIRS
    assert read_pairs(content, sheet="Raw", no_header=True, text="1", label="2") == PAIRS
    with pytest.raises(FileError, match='no sheet named "x"'):
        read_pairs(content, sheet="x")
    with pytest.raises(FileError, match="--sheet does not apply"):
        read_pairs(CSV, sheet="Data")


def test_workbook_cells_are_converted_to_text():
    rows = [("text", "label"), ("a_x000D_b", True), (12, 3), (date(2024, 5, 1), "x"), ("only",)]
    expected = [("a\rb", "true"), ("12", "3"), ("2024-05-01", "x")]
    assert read_pairs(write_xlsx(Data=rows)) == expected
    with pytest.raises(FileError, match=r"row 6: the label is longer"):
        read_pairs(write_xlsx(Data=[*rows, ("a", "x" * 201)]))


def test_parquet_types_lists_and_row_numbers():
    content = write_parquet(amount=[Decimal("1.250"), Decimal(4)], label=[True, False])
    assert read_amounts(content) == [1.25, 4]
    content = write_parquet(text=[b"a", b"b", None], tags=[["x", "y"], None, []])
    assert read_pairs(content, multilabel=True) == [("a", ["x", "y"])]
    with pytest.raises(FileError, match=r"row 3001: .*NUL"):
        read_pairs(write_parquet(text=["a"] * 3000 + ["\0"], label=[1] * 3001))
