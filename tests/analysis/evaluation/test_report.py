from collections import Counter
from html.parser import HTMLParser

import pytest

from elman.analysis.evaluation.report import render_report, write_report

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = Counter(), set(), []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


def test_report_is_complete_and_self_contained(tiny_model, sample, tmp_path):
    result = tiny_model.evaluate(*sample)
    write_report(result, tmp_path / "report.html", subject="tiny on the sample", footer="hash")
    source = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(source)
    assert (page.tags["svg"], page.tags["table"]) == (2, 5)
    assert set(page.texts) >= {
        *("tiny on the sample", "hash", f"{result.accuracy:.1%}"),
        *(result.mistakes[0].text, *result.per_class),
    }
    assert not page.attributes & {"src", "href"}
    assert not any(word in source for word in ("url(", "@import", "http"))


def test_user_text_is_escaped(tiny_model):
    markup = "'\"></script></title><img src=x>&amp;"
    result = tiny_model.evaluate([f"Rossi Rossi Rossi {markup}"], [markup])
    page = Page(render_report(result, subject=markup))
    assert (page.tags["img"], page.tags["script"]) == (0, 1)
    assert {markup, f"Rossi Rossi Rossi {markup}"} <= set(page.texts)


def test_all_labels_are_listed_and_matrix_is_truncated(tiny_model, sample):
    labels = [f"kind {number % 2_000}" for number in range(len(sample[0]) * 8)]
    source = render_report(tiny_model.evaluate(sample[0] * 8, labels))
    assert set(Page(source).texts) >= set(labels)
    assert "72 most frequent" in source
    assert len(source) < 1_000_000


@pytest.mark.parametrize("text", ["Rossi", "12345"])
def test_report_without_mistakes(tiny_model, text):
    result = tiny_model.evaluate([text], tiny_model.predict("Rossi").label)
    assert Page(render_report(result)).texts.count("There are none.") == 2
