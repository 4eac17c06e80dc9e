"""Reading, cleaning and labelling names. The expected values are model-labelled."""

import io
import pickle
from collections import OrderedDict
from pathlib import Path

import pytest

from recipes.world import corpus
from recipes.world.full_names import NameSplitter
from recipes.world.sources.faker_locales import read_faker
from recipes.world.sources.olympics import AccentRestorer
from recipes.world.sources.people import DataUnpickler
from recipes.world.sources.records import Entry
from recipes.world.spelling import clean_name, detect_script, to_title_case
from recipes.world.tables import label_country

FILES = {
    "nana": {
        "names.pkl": pickle.dumps(
            {
                "Ivan Petrov": ["Russian"],
                "Oleg Petrov": ["Russian", "American"],
                "Al Rees": ["Welsh"],
            }
        )
    },
    "wikidata_spellings": {
        "data/wd_russian_80": "petrov\tп е т р о\t1\npetrov\tп е т р о в\t9".encode()
    },
    "openfootball": {"europe/ru.players.txt": b"= Russia, all\nIvan Petrov, G\nIgor Orlov, F\n"},
    "wikidata": {"uasurnames.csv": b"Klimov/Klymov,3\nHouse of Rurik,2\nhttp://example.org/a/Bc,1"},
    "ine_nationality": {"apellidos-china.xls.csv": b'"1","CHEN",,,"22.657"\n"2","YU",,,".."'},
    "ine_spain": {"all.csv": b"1,GARCIA,1462923\n2,CHEN,23000\n3,RARO,49"},
    "given_registers": {"esfemales.csv": b"MARIA CARMEN,40\nMARIA,30\nMRAIA,1"},
    "my_candidates": {"all.csv": b"name,ethnicity\nTeo Wai Man,Chinese\nAli bin Abu,Malay"},
}


def load_corpus(monkeypatch, files, without=()):
    monkeypatch.setattr(corpus, "fetch_source", lambda source, *_: files.get(source.id, {}))
    return corpus.load_corpus(Path(), without=without)


def collect_rows(monkeypatch, *without, role="surname"):
    names = load_corpus(monkeypatch, FILES, without).names
    rows = names[names.role == role][["source", "name", "origin", "count"]]
    return set(rows.itertuples(index=False, name=None))


def test_sources_become_labelled_counts(monkeypatch: pytest.MonkeyPatch) -> None:
    assert collect_rows(monkeypatch) == {
        ("nana", "Petrov", "Russian", 2),
        ("nana", "Rees", "Welsh", 1),
        ("my_candidates", "Teo", "Chinese", 1),
        ("openfootball", "Orlov", "Russian", 1),
        ("wikidata", "Klimov", "Ukrainian", 3),
        ("wikidata", "Klymov", "Ukrainian", 3),
        ("ine_nationality", "Chen", "Chinese", 22657),
        ("ine_spain", "Garcia", "Spanish", 1462923),
    }


@pytest.mark.parametrize(
    ("source", "restored"),
    [
        ("ine_nationality", ("ine_spain", "Chen", "Spanish", 23000)),
        ("nana", ("openfootball", "Petrov", "Russian", 1)),
    ],
)
def test_an_excluded_source_influences_no_other(
    monkeypatch: pytest.MonkeyPatch, source: str, restored: tuple[str, str, str, int]
) -> None:
    rows = collect_rows(monkeypatch, source)
    assert restored in rows
    monkeypatch.delitem(FILES, source)
    assert rows == collect_rows(monkeypatch)


def test_given_names_become_labelled_counts(monkeypatch):
    assert collect_rows(monkeypatch, role="given") == {
        ("nana", "Ivan", "Russian", 1),
        ("nana", "Oleg", "Russian", 1),
        ("nana", "Al", "Welsh", 1),
        ("openfootball", "Igor", "Russian", 1),
        ("given_registers", "Maria", "Spanish", 70),
        ("given_registers", "Carmen", "Spanish", 40),
        ("my_candidates", "Wai-Man", "Chinese", 1),
    }


def test_most_frequent_native_spelling_is_kept(monkeypatch):
    spellings = load_corpus(monkeypatch, FILES).spellings
    assert spellings.to_numpy().tolist() == [["Cyrillic", "petrov", "петров"]]


def test_deleted_letters_are_restored_from_known_names():
    counts = {"Elżbieta": 9, "Elbieta": 1, "Łoś": 2, "Nowak": 5}
    label = label_country("PL")
    entries = [Entry(name, "given", label, count) for name, count in counts.items()]
    restorer = AccentRestorer([*entries, Entry("Ann", "given", label_country("GB"))])
    assert restorer.restore_name("Elbieta Nowak", "Polish") == "Elżbieta Nowak"
    assert restorer.restore_name("Elbieta Unknown", "Polish") == ""
    assert restorer.restore_name("Ann Unknown", "English") == "Ann Unknown"


def test_a_misspelt_source_is_rejected(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(ValueError, match=r"No such sources: \['ine'\]"):
        collect_rows(monkeypatch, "ine")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_the_unpickler_rejects_globals(protocol: int) -> None:
    with pytest.raises(pickle.UnpicklingError, match=r"collections\.OrderedDict"):
        DataUnpickler(io.BytesIO(pickle.dumps(OrderedDict(), protocol))).load()


def test_faker_is_read_without_being_run() -> None:
    module = b"""
raise SystemExit
class Provider:
    pairs = OrderedDict(((("A", "Sato"), 0.5), (("B", "Ito"), 0.2)))
    more: tuple = ("Mori", "Ito")
    last_names = tuple(map(itemgetter(1), pairs)) + more
"""
    entries = list(read_faker({"person/ja_JP/__init__.py": module}))
    assert entries == [(name, "surname", ("Japanese", "JP"), 1) for name in ("Sato", "Ito", "Mori")]


@pytest.mark.parametrize(
    ("full_name", "country", "given", "surnames"),
    [
        ("Edwin van der Sar", "NL", "Edwin", ["van der Sar"]),
        ("Ben Foster (footballer, born 1983)", "GB", "Ben", ["Foster"]),
        ("Ravi Das Gupta", "IN", "Ravi Das", ["Gupta"]),
        ("Carlos Silva Jr.", "BR", "Carlos", ["Silva"]),
        ("Ana María Soto", "MX", "Ana María", ["Soto"]),
        ("Ana García y Soto", "MX", "Ana", ["García", "Soto"]),
        ("Catherine of Aragon", "ES", "", []),
        ("Pope Francis", "AR", "", []),
        ("Pelé", "BR", "", []),
        ("Wang Lei", "CN", "Lei", ["Wang"]),
        ("Vera Wang", "TW", "Vera", ["Wang"]),
        ("Anh Van Nguyen", "VN", "Anh Van", ["Nguyen"]),
        ("Naomi Sato", "JP", "Naomi", ["Sato"]),
        ("Sato Nobuhiro", "JP", "Nobuhiro", ["Sato"]),
    ],
)
def test_split_name(full_name, country, given, surnames):
    people = [("Wang Wei", "CN"), ("Nguyen Du", "VN"), ("María García", "ES")]
    people += [("Ken Sato", "JP")] * 5
    splitter = NameSplitter((name, label_country(code)) for name, code in people)
    assert splitter.split_name(full_name, label_country(country)) == (given, surnames)


def test_spelling_rules() -> None:
    assert clean_name(" O’Brien  Nun\u0303ez ") == "O'Brien Nuñez"
    assert clean_name("शर्मा") == "शर्मा"
    assert clean_name("Q42") == clean_name("-son") == clean_name("a" * 33) == ""
    assert to_title_case("D'ANGELO-DE LA PEÑA") == "D'Angelo-De La Peña"
    scripts = [detect_script(name) for name in ("ʻAho", "佐々木", "김", "Иванoв")]
    assert scripts == ["Latin", "Han", "Hangul", "Cyrillic"]


def test_a_country_implies_only_its_main_origin() -> None:
    origins = [label_country(country).origin for country in ("GB", "ES", "PH", "US")]
    assert origins == ["English", "Spanish", "Filipino", ""]
