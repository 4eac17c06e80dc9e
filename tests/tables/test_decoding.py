"""A code page is read correctly or reported as ambiguous; it is never misread."""

import io
import math
import random

import pytest

from elman.errors import TableError
from elman.tables import open_table, source

SURNAMES = {
    "cp1250": [
        "Nowak Wójcik Kamiński Zając Król Mazur Dąbrowski Kozłowski Woźniak Pawlak Wieczorek",
        "Novák Dvořák Černý Svoboda Procházka Kučera Veselý Němec Marek Pokorný Růžička Beneš",
        "Nagy Kovács Tóth Szabó Kiss Molnár Németh Szűcs Takács Papp Fehér Erdős Balogh",
    ],
    "cp1252": [
        "García Muñoz López Ruiz Moreno Peña Jiménez Torres Núñez Díaz Romero Álvarez Gil",
        "Silva Gonçalves Simões Santos Araújo Magalhães Costa Brandão Pereira Conceição",
        "Müller Schmidt Schäfer Weber Köhler Groß Becker Krüger Wagner Hoffmann",
        "Hansen Sørensen Møller Nielsen Kjær Jensen Østergaard Larsen Jørgensen Holm",
    ],
    "cp1254": ["Yılmaz Kaya Demir Şahin Çelik Yıldız Öztürk Aydın Doğan Arslan Kılıç Koç"],
    "cp1257": [
        "Kazlauskas Petrauskienė Stankevičius Žukauskas Butkus Urbonaitė Šimkus Balčiūnas",
        "Bērziņš Kalniņa Ozols Jansons Liepiņš Krūmiņa Balodis Eglītis Zariņš Vītols",
    ],
}


def read_unless_ambiguous(read, content):
    try:
        return read(content)
    except TableError as error:
        if "the encoding is ambiguous" not in str(error):
            raise
        return None


@pytest.mark.parametrize(
    ("transform", "title", "max_rejected_count"),
    [
        (str, "2024", 60),
        (str, "The effect of water on the growth of plants in the field", 60),
        (str.upper, "2024", 150),
    ],
)
def test_name_lists_are_never_misread(read, transform, title, max_rejected_count):
    generator = random.Random(0)
    rejected_count = 0
    for codec in list(SURNAMES) * 75:
        row_count = round(math.exp(generator.uniform(math.log(8), math.log(1_000))))
        names = generator.choices(generator.choice(SURNAMES[codec]).split(), k=row_count)
        expected = [["surname", "title"], *([transform(name), title] for name in names)]
        rows = read_unless_ambiguous(read, "\n".join(map(";".join, expected)).encode(codec))
        assert rows in (None, expected)
        rejected_count += rows is None
    assert rejected_count <= max_rejected_count


def test_ambiguity_error_shows_each_reading_and_its_encoding(read):
    content = "surname\nSÅNG\nRUIZ\n".encode("cp1252")
    with pytest.raises(TableError) as raised:
        read(content)
    assert "'SÅNG' with encoding='cp1252'" in str(raised.value)
    assert "'SĹNG' with encoding='cp1250'" in str(raised.value)
    assert read(content, encoding="cp1252")[1] == ["SÅNG"]


def test_single_non_ascii_name_is_not_misread(read):
    content = "surname\nAluve\nTeleš\nVilpart\n".encode("cp1257")
    assert read_unless_ambiguous(read, content) in (None, read(content, encoding="cp1257"))


@pytest.mark.parametrize("block_bytes", [1_000, source.BLOCK_BYTES])
def test_code_page_is_detected_after_a_long_ascii_prefix(read, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    names = SURNAMES["cp1254"][0].split()
    content = "\n".join(["surname", *["Smith"] * 50_000, *names]).encode("cp1254")
    assert read(content)[-len(names) :] == [[name] for name in names]
    with open_table(io.BytesIO(content)) as table:
        list(table.iterate_batches())
        assert "as cp1254" in table.notes[0]


def test_alternatives_are_compared_in_later_blocks(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    text = "surname\nMüller\nKrüger\nSchäfer\n" + "Smith\n" * 100
    assert read(text.encode("cp1252"))[1] == ["Müller"]
    with pytest.raises(TableError, match="'Muñoz' with"):
        read((text + "Muñoz\n").encode("cp1252"))


def test_mixed_encodings_are_reported_with_the_line(read):
    with pytest.raises(TableError, match="line 4: the text is not valid utf-8"):
        read("surname\nMüller\nPeña\n".encode() + "Köhler\n".encode("cp1252"))


@pytest.mark.parametrize(
    "encoding",
    ["idna", "punycode", "unicode_escape", "raw_unicode_escape", "undefined", "rot13", "a\0b"],
)
def test_non_text_codecs_are_rejected(read, encoding):
    with pytest.raises(TableError, match="no text encoding"):
        read("surname\nRossi\n", encoding=encoding)


def test_spanish_names_are_read_as_cp1252(read):
    surnames = (
        "Rodríguez Martínez Sánchez Domínguez Vázquez Ramírez Suárez Marín Benítez Méndez Ibáñez "
        "Hernández González Fernández Ríos Román Solís Vidal Soto Lozano Castillo Rubio Medina"
    )
    generator = random.Random(0)
    for _ in range(50):
        lines = ["surname", "Muñoz", *generator.choices(surnames.split(), k=60)]
        assert read("\n".join(lines).encode("cp1252")) == [[line] for line in lines]


def test_other_scripts_are_no_alternative_for_a_latin_word(read):
    assert read("surname\nMüller\n".encode("cp1252"))[1] == ["Müller"]
