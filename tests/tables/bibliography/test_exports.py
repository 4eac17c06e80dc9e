"""Each export of the same two records gives the same authors and years."""

import io
import json

import pytest

from elman.errors import TableError
from elman.tables import choose_text_column, get_text_column, open_table, records, source

AUTHORS = ["Mori, Hana; Zając, Ewa", "Greco, Ugo"]
YEARS = ["2019", "2021"]

WOS = """FN Example Index
VR 1.0
PT J
AU Mori, H
   Zajac, E
AF Mori, Hana
   Zając, Ewa
CA Delta Consortium
TI On wet
   loam
SO SOIL
DT Article
PY 2019
DI 10.1/a
ER

PT J
AU Greco, Ugo
TI On silt
EA DEC 2021
ER

EF
"""
RIS = """Provider: Example

TY  - JOUR
AU - Mori, Hana
AU\xa0 – Zając,
      Ewa
AU  - Delta Consortium,
TI  - On wet
loam
T2  - SOIL
KW  - a
KW  - b

PY  - 2019/03/01/
DO  - 10.1/a
ER  -

TY  - BOOK
A1  - Greco, Ugo
A2  - Editor, Ann
T1  - On silt
Y1  - 2021///
ER  -
"""
MEDLINE = """
PMID- 1
DP  - 2019 Mar 1
TI  - On wet
      loam
LID - S01 [pii]
LID - 10.1/a [doi]
FAU - Mori, Hana
AU  - Mori H
AD  - Kobe
FAU - Zając, Ewa
AU  - Zajac E
AD  - Department of
      Soil
CN  - Delta Consortium
JT  - SOIL

PMID- 2
DP  - 2021
TI  - On silt
AU  - Greco, Ugo
"""
BIBTEX = """% Encoding: UTF-8
@string{soil = "SOIL"}
@Article{same,
  AUTHOR = {Mori, Hana and {Delta Consortium} AND
            Zając,~Ewa and others},
  title = {On wet
           loam}, journal = soil, year = 2019, doi = {10.1/a}, source = {Index},
  year = 1900,
}
@book{same, author = "Greco, Ugo", title = {On silt}, date = {2021-05}}
"""
TAGGED = {"wos": WOS, "ris": RIS, "medline": MEDLINE, "bibtex": BIBTEX}
WORKS = [
    {
        "id": f"https://openalex.org/W{year}",
        "publication_year": int(year),
        "authorships": [{"author": {"display_name": name}} for name in names.split("; ")],
    }
    for names, year in zip(AUTHORS, YEARS, strict=True)
]
OTHERS = {
    "scopus": "Authors,Author full names,Title,Year\n"
    'Mori H.; Zając E.,"Mori, Hana; Zając, Ewa",A,2019\nGreco U.,"Greco, Ugo",B,2021\n',
    "wos_tabs": "PT\tAU\tAF\tTI\tPY\n"
    'J\tMori, H\tMori, Hana; Zając, Ewa\t"Wet loam\t2019\t\nJ\tGreco, U\tGreco, Ugo\t2"\t2021\t\n',
    "wos_tabs_from_excel": "PT\tAU\tAF\tPY\n"
    'J\t"Mori, H"\t"Mori, Hana; Zając, Ewa"\t2019\nJ\t"Greco, U"\t"Greco, Ugo"\t2021\n',
    "wos_without_full_names": "PT\tAU\tAF\tPY\n"
    "J\tMori, Hana; Zając, Ewa\t\t2019\nJ\tGreco, Ugo\t\t2021\n",
    "pubmed": "PMID,Title,Authors,First Author,Publication Year\n"
    '1,A,"Mori, Hana; Zając, Ewa",Mori H,2019\n2,B,"Greco, Ugo",Greco U,2021\n',
    "openalex_csv": "id,display_name,publication_year,authorships.author.display_name\n"
    'W1,A,2019,"Mori, Hana; Zając, Ewa"\nW2,B,2021,"Greco, Ugo"\n',
    "openalex_array": json.dumps(WORKS),
    "openalex_lines": "\n".join(map(json.dumps, WORKS)),
    "openalex_response": json.dumps({"meta": {"count": 2}, "results": WORKS}, indent=1),
    "openalex_pages": "\n".join(json.dumps({"meta": {}, "results": [each]}) for each in WORKS),
}


def read_columns(content, *names, name="export.txt"):
    """Return the default text column, then the named ones."""
    with open_table(io.BytesIO(content), name=name, expected_columns=names) as table:
        indices = [choose_text_column(table, None), *map(table.find_column, names)]
        assert "Using the column" in table.notes[-1]
        batches = list(table.iterate_batches())
    return [
        [cell for batch in batches for cell in get_text_column(batch, index).to_pylist()]
        for index in indices
    ]


@pytest.mark.parametrize("text", (TAGGED | OTHERS).values(), ids=list(TAGGED | OTHERS))
@pytest.mark.parametrize(
    ("codec", "line_ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_export_gives_authors_and_years(text, codec, line_ending):
    content = text.replace("\n", line_ending).encode(codec)
    assert read_columns(content, "year") == [AUTHORS, YEARS]


@pytest.mark.parametrize("text", TAGGED.values(), ids=list(TAGGED))
def test_tagged_formats_have_the_standard_columns(read, text):
    header, first, _ = read(text, "standard input")
    assert header[:7] == ["authors", "year", "title", "source", "doi", "type", "group_authors"]
    assert first[2:5] == ["On wet loam", "SOIL", "10.1/a"]
    assert first[6] == "Delta Consortium"


@pytest.mark.parametrize("text", TAGGED.values(), ids=list(TAGGED))
@pytest.mark.parametrize("cache_bytes", [1, 10**6])
def test_concatenated_exports_are_read_in_chunks(monkeypatch, text, cache_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", 333)
    monkeypatch.setattr(records, "CACHE_BYTES", cache_bytes)
    assert read_columns(text.encode("utf-8-sig") * 20, "year") == [AUTHORS * 20, YEARS * 20]


def test_three_thousand_authors_are_one_cell():
    names = [f"Mori{index}, Hana" for index in range(3_000)]
    text = "TY  - JOUR\n" + "".join(f"AU  - {name}\n" for name in names) + "ER  - \n"
    assert read_columns(text.encode()) == [["; ".join(names)]]


def test_bibtex_strings_concatenation_and_comments():
    text = b"""@string{Me = "Lee, A"}
    @misc{a, % a remark
      % author = {Old, B},
      author = me # " and M\\"uller, K", month = jan # "~1", crossref = {b}}
    @book{b, year = {{2020}}}"""
    assert read_columns(text, "year") == [['Lee, A; M\\"uller, K', None], ["2020", "2020"]]


def test_bibtex_braces_mark_only_whole_corporate_names():
    text = b"@misc{a, author = {{de Wit}, {Jan} and {Stone and Sons} and {\\'E}mile Roy}}"
    assert read_columns(text, "group_authors") == [
        ["{de Wit}, {Jan}; {\\'E}mile Roy"],
        ["Stone and Sons"],
    ]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (WOS[: WOS.index("EA DEC")], "in.txt", "line 17: the record does not end"),
        (RIS.replace("ER  -\n", "", 1), "in.txt", "line 3: the record does not end"),
        (WOS.replace("   Zając", "Zając"), "in.txt", "line 3: .* without a tag"),
        (BIBTEX.replace("silt}", "silt"), "in.txt", "line 10: the entry is not valid BibTeX"),
        (BIBTEX.replace("silt},", "silt}"), "in.txt", "line 10: the entry is not valid BibTeX"),
        ("surname\nMori\n", "in.ris", "no record in its format"),
        ("surname\nMori\n", "in.bib", "no record in its format"),
    ],
    ids=[
        "truncated",
        "merged",
        "unindented",
        "unbalanced",
        "missing_comma",
        "not_ris",
        "not_bibtex",
    ],
)
def test_damaged_export_is_rejected(read, text, name, message):
    with pytest.raises(TableError, match=message):
        read(text, name)
