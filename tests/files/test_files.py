"""Reading headers, rows and labels from CSV, TSV and JSON Lines."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_bayes.errors import FileError
from pg_bayes.files import ColumnSpec, open_table
from tests.files.readers import read_docs, read_pairs

PLAIN = b"label,text\nx,a b\ny,c\n"
VALID_FILES = {
    "plain": PLAIN,
    "excel": b"\xef\xbb\xbfText;Label\r\na b;x\r\nc;y\r\n;\r\n",
    "old mac": b"LABEL|TEXT\rx|a b\ry|c",
    "titled": b"Export of May, 2024\n\nid, label, text\n1, x, a b\n\n2, y, c",
    "padded title": b"Messages;;\n;;\nClass;Message;\nx;a b;\ny;c\n",
    "sep line": b'sep=;\n"category";"body"\n"x ";"a b"\n"y";"c"\n',
    "unlabelled": b"label\ttext\nx\ta b\n\tskipped\nz\t \ny\tc\n",
    "first name wins": b"body,text,class,label\n1,a b,2,x\n3,c,4,y\n",
    "joined": b"label,text\nx,a b\nlabel,text\ny,c\n",
    "joined with BOM": b'\xef\xbb\xbftext,label\na b,x\n\xef\xbb\xbf"text","label"\nc,y\n',
    "joined cases": b"text,label\na b,x\nText, LABEL\nc,y\n",
    "joined jsonl": b'{"text": "a b", "label": "x"}\n\xef\xbb\xbf{"text": "c", "label": "y"}',
    "notes above": b"By,Ann\nOn,Monday\n\nid,message,team\n1,a b,x\n2,c,y\n",
    "title with a comma": b"Export, May\n\nMessage,Team\na b,x\nc,y\n",
    "spaced quotes": b'text,label\na b, "x"\n "c",y\n',
    "gzip": gzip.compress(PLAIN),
    "jsonl": b'{"text": "z"}\n{"label": "x", "text": "a b"}\n\n{"Label": "y", "TEXT": "c"}',
}
INVALID_FILES = {
    "empty": (b" \n,,\n", "empty"),
    "no header": (b"x,a\n", 'header has: "x", "a". Choose one with --text'),
    "unusual": (b"Title\nkind,text\nx,a\n", 'header has: "kind", "text". Choose one with --label'),
    "two texts": (b"label,body,message\nx,a,b\n", "2 columns"),
    "twice": (b"label,text,text\nx,a,b\n", "2 columns"),
    "reordered": (b"text,label\na,x\nLabel,Text\ny,b\n", "line 3.*another order"),
    "names in a row": (b"Subject,Type,Dept\na,b,c\nwho,question,team\n", 'line 3.*"Subject"'),
    "names in row one": (b"Subject,Type,Dept\nwho,question,team\na,b,c\n", 'line 2.*"Subject"'),
    "deep": (
        b'{"text": "a", "label": "x"}\n' + b'{"a":' * 30_000 + b"1" + b"}" * 30_000,
        "line 2.*nested",
    ),
    "workbook": (b"PK\x03\x04\x14\0\0\0", "workbook.*CSV"),
    "short": (b'label,text\nx,"a\nb"\ny\n', "line 4"),
    "broken row": (b"label,text,date\nx,a\nb,2024\n", "line 2"),
    "unquoted": (b"label,text\nx,a, b\n", "line 2"),
    "unclosed": (b'label,text\nx,"a\ny,b\n', "line 2.*--no-quotes"),
    "nul": (b"label,text\nx,a\0\n", "line 2.*NUL"),
    "latin1": (PLAIN + b"x,a\n" * 5000 + b"x,caf\xe9\n", "line 5004.*UTF-8.*--encoding"),
    "utf-16": (PLAIN.decode().encode("utf-16"), "line 1.*utf-16"),
    "swapped": (b"text,label\nx," + b"a" * 201, "line 2.*200"),
    "huge": (b"label,text\nx," + b"a" * 2**24 + b"a", "line 2.*16 MB"),
    "truncated gzip": (VALID_FILES["gzip"][:-12], "ended"),
    "bad json": (b'{"label": "x", "text": "a"}\n{"label": \n', "line 2"),
    "json nul": (b'{"label": "x", "text": "\\u0000"}', "line 1.*NUL"),
    "unpaired surrogate": (b'{"label": "x", "text": "\\ud800"}', "line 1"),
    "several labels": (b'{"label": ["x"], "text": "a"}', "line 1.*--multilabel"),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_valid_variants_give_same_examples(name):
    assert read_pairs(VALID_FILES[name]) == [("a b", "x"), ("c", "y")]


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_error_names_file_and_cause(name):
    content, cause = INVALID_FILES[name]
    with pytest.raises(FileError, match=f"my.csv: .*{cause}"):
        read_pairs(content)


def test_options_specify_columns_encoding_and_quoting():
    content = 'Team Name\tQuestion\tNote\né\t"Hi" she said\t\n'
    columns = ColumnSpec(text="question", label="team_name")
    for encoding in ("utf-16", "cp1252"):
        pairs = read_pairs(content.encode(encoding), columns, encoding=encoding, quotes=False)
        assert pairs == [('"Hi" she said', "é")]


def test_single_column_keeps_commas():
    assert read_docs(b"text\na, b; c\nmessage\n") == ["a, b; c", "message"]


def test_title_or_cell_with_default_name_is_not_header():
    assert read_docs(b"Comments\nwho,body\nann,a\n") == ["a"]
    with pytest.raises(FileError, match='"kind", "words"'):
        read_docs(b"kind,words\npraise,a\nquestion,b\npraise,c\n")


@pytest.mark.parametrize(
    "content",
    [
        b"Subject,Type,Dept\nlate,complaint,shipping\n,,\ncost,question,sales\nreset,bug,login\n",
        b"Subject,Type,Dept\n,,\ncost,question,sales\nreset,bug,login\n",
        b"Subject\nlate\nrefund\n\nquestion\nreset\n",
    ],
)
def test_rows_above_empty_line_are_not_dropped_as_title(content):
    with pytest.raises(FileError, match=r'looks like a table.*"Subject".*--text'):
        read_docs(content)


@pytest.mark.parametrize(
    "cell", ['["a, b", "c"]', "['a, b', \"c\"]", '{"a, b",c}', "['a, b' 'c']", '["a,\\u0020b","c"]']
)
def test_quoted_label_in_list_keeps_separators(cell):
    content = f"text\ttags\nx\t{cell}\n".encode()
    for separators in ("|,;", ""):
        assert read_pairs(content, multilabel=True, label_separators=separators) == [
            ("x", ["a, b", "c"])
        ]
    with pytest.raises(FileError, match="line 2: a quote"):
        read_pairs(b'text\ttags\nx\t["a, b]\n', multilabel=True, label_separators=",")


@pytest.mark.parametrize("cell", ["nan", "inf", "-Infinity", "1_000", "1e999"])
def test_python_only_number_syntax_is_rejected(cell):
    with pytest.raises(FileError, match=r"line 2.*not a number"):
        read_pairs(f"n,label\n{cell},x\n".encode(), ColumnSpec(fields={"n": "number"}))


def test_label_lists_are_read_in_common_notations():
    content = b'tags,text\na|b,1\n"a, b",2\n"[\'a\', \'b\']",3\n"{a,b}",4\n[],5\n,6\n'
    assert [labels for _, labels in read_pairs(content, multilabel=True)] == [["a", "b"]] * 4 + [[]]


def test_fields_are_read_by_name_and_numbers_validated():
    columns = ColumnSpec(fields={"amount": "number", "city": "category"})
    pairs = read_pairs(b"City;Amount;label\nOslo ;1.5;x\n;N/A;y\n", columns)
    assert pairs[0] == ('{"amount": "1.5", "city": "Oslo"}', "x")
    with pytest.raises(FileError, match=r'line 2: "1,5" in the column "amount"'):
        read_pairs(b"City;Amount;label\nOslo;1,5;x\n", columns)
    with pytest.raises(FileError, match="both document and label"):
        read_pairs(PLAIN, ColumnSpec(label="label", fields={"label": "category"}))


CELLS = st.text("ab ,;\t|\"'\r\né中\u2028", min_size=1).filter(lambda cell: cell == cell.strip())


@given(
    st.lists(st.tuples(CELLS, CELLS), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "Export", "Export, May; 2024\n"]),
)
def test_csv_writer_output_round_trips(rows, separator, line_end, title):
    text = io.StringIO(newline="")
    text.write(title and title + line_end)
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=csv.QUOTE_ALL)
    writer.writerows([("text", "label"), *rows])
    assert read_pairs(text.getvalue().encode()) == rows


@given(
    st.lists(st.lists(st.text('a ,\t"\né'), min_size=3, max_size=3), max_size=5),
    st.sampled_from(",\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_unlabelled_rows_keep_leading_spaces(rows, separator, quoting):
    rows = [[*row, " 1"] for row in rows]
    text, header = io.StringIO(newline=""), ["text", " a", "b ", "c"]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([header, *rows])
    with open_table(
        io.BytesIO(text.getvalue().encode()), "-", ColumnSpec(has_label=False)
    ) as table:
        assert (table.header, [row for _, row in table.rows]) == (header, rows)


@given(st.sampled_from([b"", PLAIN, b"{", b"\x1f\x8b"]), st.binary(max_size=40))
def test_arbitrary_bytes_are_read_or_rejected(start, rest):
    try:
        is_handled = all(doc and label for doc, label in read_pairs(start + rest))
    except FileError as error:
        is_handled = str(error).startswith("my.csv: ")
    assert is_handled
