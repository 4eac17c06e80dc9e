"""Given names and surnames of invented people, in each form that tables hold."""

import random
import unicodedata

import pytest

import elman

# text, given names, surname
FORMS = [
    ("Prof. Dr. med. Ulrike Seidel", "Ulrike", "Seidel"),
    ("Dipl.-Ing. Franz Huber", "Franz", "Huber"),
    ("Associate Professor Mark Whelan", "Mark", "Whelan"),
    ("Mr Okafor", None, "Okafor"),
    ("Mlle Fatou Ndiaye", "Fatou", "Ndiaye"),
    ("Sir Alan Marsh", "Alan", "Marsh"),
    ("Hon. Grace Mwangi", "Grace", "Mwangi"),
    ("Pedro Salas IV", "Pedro", "Salas"),
    ("Barlow Sr., Wayne", "Wayne", "Barlow"),
    ("Barlow, Wayne, Jr.", "Wayne", "Barlow"),
    ("Kavita Joshi, M.D., Ph.D.", "Kavita", "Joshi"),
    ("Kavita Joshi MSc FRCP", "Kavita", "Joshi"),
    ("Kavita Joshi, Lakeside University", "Kavita", "Joshi"),
    ("Smith JA 2nd", None, "Smith"),
    ("O, Minji", "Minji", "O"),
    ("Rabbi, Fazle", "Fazle", "Rabbi"),
    ("Company, Joan", "Joan", "Company"),
    ("Do, Kevin", "Kevin", "Do"),
    ("Joost van der Meer", "Joost", "van der Meer"),
    ("Meer, Joost van der", "Joost", "van der Meer"),
    ("MEER, JOOST VAN DER", "JOOST", "VAN DER MEER"),
    ("Lorenzo De Santis", "Lorenzo", "De Santis"),
    ("Xiaoming Du", "Xiaoming", "Du"),
    ("Wang, Bin", "Bin", "Wang"),
    ("Van Nguyen", "Van", "Nguyen"),
    ("Van Dijk", None, "Van Dijk"),
    ("von Falkenried", None, "von Falkenried"),
    ("Rebecca St. John", "Rebecca", "St. John"),
    ("Moreno Sánchez", None, "Moreno Sánchez"),
    ("Moreno Sánchez, María José", "María José", "Moreno Sánchez"),
    ("Javier Moreno Sánchez", "Javier", "Moreno Sánchez"),
    ("Lim Boon Keat", "Boon Keat", "Lim"),
    ("Trần Thị Mai Lan", "Thị Mai Lan", "Trần"),
    ("Kovács Zsófia", "Zsófia", "Kovács"),
    ("FUJIMOTO WALTER T", "WALTER", "FUJIMOTO"),
    ("ROBERT Martin", "Martin", "ROBERT"),
    ("Martin ROBERT", "Martin", "ROBERT"),
    ("Conti FP", None, "Conti"),
    ("Smith MA", None, "Smith"),
    ("Jing LI", "Jing", "LI"),
    ("Conti J.-P.", None, "Conti"),
    ("Conti, F. P.", None, "Conti"),
    ("A.K.Nowak", None, "Nowak"),
    ("Yu. V. Sokolov", None, "Sokolov"),
    ("Helen B. Porter", "Helen", "Porter"),
    ("Соколов Иван Сергеевич", "Иван Сергеевич", "Соколов"),
    ("Ольга Ивановна Белова", "Ольга Ивановна", "Белова"),
    ("Margaret “Peggy” Doyle", "Margaret", "Doyle"),
    ("Guoqing (Noah) Chang", "Guoqing", "Chang"),
    ("Conti et al", None, "Conti"),
    ("Sandberg, Alexandra", "Alexandra", "Sandberg"),
    ("Jing Chen 0004", "Jing", "Chen"),
    ("Chen, Jing (57000000001)", "Jing", "Chen"),
    ("刘志明", "志明", "刘"),
    ("山田太郎", "太郎", "山田"),
    ("山田　花子様", "花子", "山田"),
    ("佐々木", None, "佐々木"),
    ("이지훈", "지훈", "이"),
    ("남궁민수", "민수", "남궁"),
    (unicodedata.normalize("NFD", "이지훈"), unicodedata.normalize("NFD", "지훈"), "\u110b\u1175"),
    ("Nov{\\'a}k, Ji\\v{r}\\'{\\i}", "Jiří", "Novák"),
    ("Fran&ccedil;ois Gu&#233;rin", "François", "Guérin"),
    ("BjÃ¶rn SjÃ¶berg", "Björn", "Sjöberg"),
    ("Ð˜Ð²Ð°Ð½ Ð¡Ð¾ÐºÐ¾Ð»Ð¾Ð²", "Иван", "Соколов"),
    ("Unknown", None, None),
    ("Rossi, A.; Nowak, P.", None, None),
    (None, None, None),
]


def parse_name(text, **options):
    (row,) = elman.parse_names([text], **options).to_pylist()
    return row["given"], row["surname"]


@pytest.mark.parametrize(("text", "given", "surname"), FORMS)
def test_name_is_parsed(text, given, surname):
    assert parse_name(text) == (given, surname)


@pytest.mark.parametrize(
    ("name_format", "text", "expected"),
    [
        ("given-first", "Nowak Anna", ("Nowak", "Anna")),
        ("surname-first", "Anna Nowak", ("Nowak", "Anna")),
        ("given-first", "Nowak, Anna", ("Anna", "Nowak")),
        ("given-first", "Nowak", (None, "Nowak")),
        ("surname", "Dr. Anna Nowak", (None, "Anna Nowak")),
    ],
)
def test_name_format_fixes_the_order(name_format, text, expected):
    assert parse_name(text, name_format=name_format) == expected


def test_parts_of_random_texts_come_from_the_text():
    generator = random.Random(0)
    words = ["Anna", "van", "der", "Berg", "J.", "LI", "王", "伟", "Dr", ",", "Jr.", "(x)", "y"]
    texts = [" ".join(generator.choices(words, k=generator.randint(1, 14))) for _ in range(2_000)]
    rows = elman.parse_names(texts).to_pylist()
    assert sum(row["surname"] is not None for row in rows) > 1_000
    for text, row in zip(texts, rows, strict=True):
        parsed = f"{row['given'] or ''} {row['surname'] or ''}".replace(".", "").split()
        typed = text.replace(".", "").split()
        assert all(parsed.count(word) <= typed.count(word) for word in parsed)
