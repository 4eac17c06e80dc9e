"""The report in a browser."""

import shutil

import pytest

from elman.analysis.evaluation.report import render_report

playwright = pytest.importorskip("playwright.sync_api")

# Words outside the matrix's cells that span lines, or that extend past the viewport or their card.
FIND_BROKEN_WORDS = """() => {
  const words = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement;
    const { left, right } =
      (parent.closest("svg, section") ?? document.body).getBoundingClientRect();
    for (const match of node.data.matchAll(/[\\p{L}\\d.,%]+/gu)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      const boxes = [...range.getClientRects()];
      const overflows = boxes.some((box) => box.left < left - 1 || box.right > right + 1);
      if (boxes.length > 1 || (overflows && !parent.closest(".matrix"))) words.push(match[0]);
    }
  }
  return words;
}"""


@pytest.fixture(scope="module")
def result(tiny_model, sample):
    labels = [label.replace("Polish", "Telecommunications equipment") for label in sample[1]]
    texts = ["Wolfeschlegelsteinhausen", *sample[0]]
    return tiny_model.evaluate(texts, ["Internationalization", *labels], top=3)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, result):
    page, unexpected_events = browser.new_page(), []
    page.on("pageerror", lambda error: unexpected_events.append(error))
    page.on("request", lambda request: unexpected_events.append(request.url))
    page.set_content(render_report(result, subject="model on 2,495 rows", footer="elman 1.0"))
    yield page
    page.close()
    assert unexpected_events == []


@pytest.mark.parametrize("width", [320, 390, 700, 1280])
def test_no_word_is_broken_or_clipped(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(FIND_BROKEN_WORDS) == []


def test_threshold_follows_the_target_accuracy(page, result):
    accuracies = [point.accuracy for point in result.coverage]
    target_percent = round(100 * (accuracies[0] + max(accuracies)) / 2, 2)
    page.get_by_label("Target accuracy").fill(str(target_percent))
    point = result.find_threshold(target_percent / 100)
    assert point.min_probability > 0
    assert page.inner_text("#threshold") == (
        f"A threshold of {point.min_probability:.2f} labels {point.coverage:.1%} of the rows, "
        f"with an accuracy of {point.accuracy:.1%}."
    )
    page.get_by_label("Target accuracy").fill("101")
    assert "from 0 to 100" in page.inner_text("#threshold")


@pytest.mark.parametrize(("heading", "field"), [("F1", "f1"), ("Recall", "recall")])
def test_labels_sort_worst_first_and_then_best_first(page, result, heading, field):
    for is_descending in (False, True):
        page.get_by_role("button", name=heading).click()
        labels = page.locator("#labels td.text").all_inner_texts()
        scores = [round(getattr(result.per_class[label], field), 3) for label in labels]
        assert len(scores) == result.present_label_count
        assert scores == sorted(scores, reverse=is_descending)


def test_matrix_shows_counts_and_percentages(page, result):
    cells = page.locator(".matrix tbody td")
    expected = [
        weight
        for row in result.matrix.cells
        for weight in row[: cells.count() // len(result.matrix.cells)]
    ]
    assert [float(text.replace(",", "") or 0) for text in cells.all_inner_texts()] == expected
    page.get_by_label("Percent of each row").check()
    label = page.locator(".matrix tbody tr:has(.correct) th").first.inner_text()
    percent = float(page.locator(".matrix .correct").first.inner_text())
    assert percent == pytest.approx(100 * result.per_class[label].recall, abs=0.5)
