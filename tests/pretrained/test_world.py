"""The bundled model. The expected origins are model-labelled, and special only here."""

from pathlib import Path

import numpy as np
import pytest

import elman

COMMON = {
    "Arabic": "Haddad Al-Masri حداد الخطيب",
    "Armenian": "Hakobyan Grigoryan Հակոբյան",
    "Bengali": "Hossain হোসেন",
    "Bulgarian": "Dimitrov Georgiev Димитров",
    "Chinese": "Wang Zhang Li Chen 王 张 李 陳",
    "Czech": "Novotný Dvořák Dvorak Svobodová",
    "Dutch": "Jansen Bakker",
    "English": "Smith Taylor Wright",
    "Finnish": "Virtanen Mäkinen Makinen",
    "French": "Dubois Lefèvre Lefevre",
    "Georgian": "Beridze ბერიძე",
    "German": "Müller Mueller Schmidt Schneider",
    "Greek": "Papadopoulos Παπαδόπουλος",
    "Hungarian": "Nagy Szabó Szabo",
    "Indian": "Patel Singh Reddy Sharma पटेल રેડ્ડી ರೆಡ್ಡಿ ரெட்டி ਸਿੰਘ",
    "Irish": "O'Brien OBrien Murphy",
    "Israeli": "Mizrahi כהן לוי",
    "Italian": "Rossi Esposito Bianchi",
    "Japanese": "Sato Suzuki Tanaka Nakamoto 佐藤 鈴木 スズキ",
    "Korean": "Kim Park Choi 김 이 박",
    "Mongolian": "Ganbold Ганболд",
    "Nigerian": "Okafor Adeyemi",
    "Persian": "Hosseini Rezaei حسینی",
    "Polish": "Kowalski Kowalska Nowak Szymański Szymanski",
    "Portuguese": "Silva DaSilva Oliveira Gonçalves",
    "Romanian": "Popescu Ionescu",
    "Russian": "Smirnov Kuznetsova Смирнов Кузнецова",
    "Serbo-Croatian": "Jovanović Jovanovic Јовановић",
    "Spanish": "García Garcia Rodriguez Hernández",
    "Swedish": "Andersson Lindström Lindstroem",
    "Thai": "Srisuk แสงทอง",
    "Turkish": "Yılmaz Yilmaz Öztürk Ozturk",
    "Ukrainian": "Shevchenko Kovalenko Шевченко",
    "Vietnamese": "Nguyễn Nguyen Tran",
}


@pytest.fixture(scope="module")
def world():
    return elman.load()


@pytest.mark.parametrize("origin", COMMON)
def test_common_surnames(world, origin):
    names = COMMON[origin].split()
    assert dict(zip(names, world.predict(names).label, strict=True)) == dict.fromkeys(names, origin)


def test_an_ambiguous_surname_shows_its_origins(world):
    assert {"Korean", "English", "Chinese"} <= set(world.predict("Lee", top=4).top_labels[0])


def test_every_part_of_a_compound_counts(world):
    names = ["García López", "van der Berg", "Smith Jr.", "Rossi Jr"]
    assert world.predict(names).label == ["Spanish", "Dutch", "English", "Italian"]
    assert {"Spanish", "English"} <= set(world.predict("Garcia-Smith", top=3).top_labels[0])


@pytest.mark.parametrize(
    "spellings",
    [
        ["IVANOV", "ivanov", " Ivanov "],
        ["O'Brien", "O’Brien"],
        ["Müller", "Mu\u0308ller"],
        ["Yılmaz", "YILMAZ"],
        ["Παπαδόπουλος", "ΠΑΠΑΔΟΠΟΥΛΟΣ"],
    ],
)
def test_one_answer_however_it_is_typed(world, spellings):
    assert len(np.unique(world.predict_proba(spellings), axis=0)) == 1


def test_a_suffix_leaves_a_common_name_as_it_is(world):
    plain, *suffixed = world.predict_proba(
        ["Johnson", "Johnson Jr.", "Johnson, Jr.", "Johnson III"]
    )
    assert np.abs(suffixed - plain).max() < 0.05


def test_what_is_no_surname(world):
    statuses = world.predict(["12345", "🙂", "???", "-", None, "NA", "Null"]).status
    assert statuses == ["unknown_characters"] * 4 + ["empty", "not_a_name", "ok"]


def test_origins_regions_and_card(world):
    assert (len(world.classes), len(world.regions)) == (69, 12)
    assert world.predict("Tanaka", level="region").label == ["East Asia"]
    assert (Path(elman.__file__).parent / "pretrained" / "world.elman").stat().st_size <= 30_000_000
    assert world.model.count_table.public
    card = Path(__file__).parent.parent.parent / "docs" / "model-card.md"
    assert card.read_text(encoding="utf-8") == world.model.card
