"""The formats `html` and `email`, and the field kind `html`."""

import base64
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes.engine.features.texts import TextReader
from tests.helpers.database import assert_sqlstate
from tests.helpers.texts import TEXTS

MULTIPART = "Content-Type: multipart/mixed; boundary={0}\n\n--{0}\n"
FRAGMENTS = [
    *["<", ">", "</", "<!", "<![", "<!--", "<?", "<a href='", "//[", "&#", "&#0;", "<p hidden>"],
    *[
        "\n",
        "\n\n",
        "Subject: ",
        "From: ",
        "=?utf-8?b?",
        "=?x?q?",
        "=00",
        "?=",
        "(",
        "\\u",
        "--b\n",
    ],
    *[MULTIPART.format("b"), "Content-Type: text/html", "Content-Type: message/rfc822\n\n"],
    *[
        "; charset=",
        "; charset*=",
        "; charset*0*=",
        "; boundary*=",
        "utf-16",
        "utf-7",
        "idna",
        "''",
    ],
    *["Content-Transfer-Encoding: base64\n", "Content-Transfer-Encoding: quoted-printable\n"],
]


@pytest.fixture
def tokenize(db):
    db.run(
        "SELECT bayes.create_model(name, format => name) FROM unnest('{html,email}'::text[]) name"
    )
    return lambda model, doc: " ".join(db.value("SELECT bayes.tokenize(%s, %s::text)", model, doc))


def test_markup_is_not_evidence(db, bayes):
    db.run("SELECT bayes.create_model('m', format => 'html')")
    model, markup = bayes.model("m"), '<table border="0"><tr><td class="big">{}</td></tr></table>'
    model.train_many([(markup.format("claim your bonus"), "spam"), ("lunch today", "ham")])
    assert model.classify(markup.format("lunch")) == "ham"


@pytest.mark.parametrize(
    ("html", "tokens"),
    [
        ("<td>bo<b>nus</b></td><td>caf&eacute; &#8364;", "bonus cafe €"),
        ("<title>a</title><style>b</style><script>c<d</script><!-- e -->f", "f"),
        ("<div style='DISPLAY: none'><div>a</div>b</div>c<p hidden>d<p>e", "c e"),
        ("<a href='https://u@Ex.org:80/p'>go</a> <a href='/local'>x</a>", "go x link:ex.org"),
        ("a <![bad b]> c &#" + "9" * 5000 + "; d & e < f", "a c d e f"),
        ("<img src='data:image/png;base64," + "A" * 3_000_000 + "'>after", "after"),
        ("<div>" * 50_000 + "deep", "deep"),
        ("first " + "<a " * 1_000_000, "first"),
    ],
    ids=lambda value: value[:20],
)
def test_html_gives_visible_text_and_link_hosts(tokenize, html, tokens):
    assert tokenize("html", html) == tokens


def test_html_field_is_extracted_and_text_field_is_not(bayes):
    model = bayes.create_model("m", fields={"a": "html", "b": "text"})
    doc = {"a": "<a href='//x.org'>one</a>", "b": "<i>two"}
    assert model.tokenize(doc) == ["a:one", "a:link:x.org", "b:i", "b:two"]


def test_email_gives_decoded_text_and_metadata(tokenize):
    message = EmailMessage()
    message["Subject"], message["From"] = "Grüße, Ann", "Ann <ann@Example.org>"
    message.set_content("déjà https://one.test/a", charset="latin-1", cte="quoted-printable")
    message.add_alternative("<a href='http://two.test'>мир</a>", "html", "koi8-r", cte="base64")
    message.add_attachment(b"%PDF secret", "application", "pdf")
    assert tokenize("email", message.as_string()).split() == [
        *["deja", "https", "one", "test", "a", "мир", "subject:grusse", "subject:ann"],
        *["from:example.org", "link:one.test", "link:two.test", "attachment:application/pdf"],
    ]


@pytest.mark.parametrize(
    ("source", "word"),
    [
        ("Note: only a body", "note"),
        ("Content-Type: text/plain; charset=latin-1\n\nстрока", "строка"),
        (
            "Content-Type: text/plain; charset=unknown\nContent-Transfer-Encoding: BASE64 \n\n"
            + base64.b64encode("мир".encode()).decode(),
            "мир",
        ),
        ("Content-Type: multipart/mixed; boundary=missing\n\nbody", "body"),
        ("".join(MULTIPART.format(depth) for depth in range(3000)) + "\ninner", "inner"),
        (MULTIPART.format("b") + "\npart\n--b\n" * 500_000, "part"),
        ("Subject: many\n\nlines" + "\n" * 15_000_000, "lines"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_email_gives_its_text(tokenize, source, word):
    assert word in tokenize("email", source).split()


@settings(max_examples=1000)
@given(
    st.sampled_from(["html", "email"]),
    st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(FRAGMENTS[12:]) | TEXTS, max_size=20),
)
def test_any_source_gives_storable_tokens(text_format, fragments):
    reader = TextReader([{"type": "words"}, {"type": "chars"}], text_format, 1000)
    for token in reader.tokenize("".join(fragments)):
        assert b"\0" not in token
        assert 0 < len(token.rpartition(b"\xf9")[2].decode()) <= 100


def test_unknown_format_is_rejected(db):
    with assert_sqlstate("22023", 'unknown format "pdf"', "text, html, email"):
        db.run("SELECT bayes.create_model('m', format => 'pdf')")
