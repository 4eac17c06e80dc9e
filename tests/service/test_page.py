import re
import shutil
from dataclasses import replace

import pyarrow as pa
import pytest

from elman.classifier import Classifier
from elman.service import request_body
from tests.service.files import (
    AMBIGUOUS_ENCODING,
    AMBIGUOUS_HEADER,
    BIBTEX,
    build_csv,
    build_workbook,
    parse_csv,
)

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=90_000)
pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>"
PHONE = {"width": 375, "height": 667}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """Opens a server's page. Afterwards, checks for script errors and for user text in URLs."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    errors, urls, base_urls = [], [], []
    page.set_default_timeout(90_000)
    page.on("dialog", lambda dialog: (errors.append("a script ran"), dialog.dismiss()))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    page.on("request", lambda request: urls.append(request.url))

    def navigate(client):
        base_urls.append(str(client.base_url))
        page.goto(base_urls[0])
        page.wait_for_selector("body[data-ready]")
        return page

    yield navigate
    assert page.locator("main script, main img, dialog img").count() == 0
    page.close()
    assert errors == []
    assert all(url.startswith(base_urls[0]) and "?" not in url for url in urls)


def upload(page, name, content, selector="#file"):
    page.set_input_files(selector, {"name": name, "mimeType": "text/csv", "buffer": content})


def download(page, button_name):
    with page.expect_download() as download_info:
        page.get_by_role("button", name=button_name).click()
    return download_info.value


def hold_requests(page, path):
    """Return a list that receives the routes of requests to `path`, which stay unanswered."""
    routes = []
    page.route(f"**/{path}", lambda route: routes.append(route))
    return routes


def assert_no_horizontal_overflow(page):
    overflowing = page.evaluate(
        """() => [document.documentElement, ...document.querySelectorAll(".characters, .bars")]
            .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.id)"""
    )
    assert overflowing == []


def test_typing_shows_the_ranking_and_the_characters(open_page, client, model):
    page = open_page(client)
    expect(page.get_by_text("not the person")).to_be_visible()
    page.get_by_role("textbox", name="surname").press_sequentially("Nakamoto")
    expect(page.locator("#characters .letter")).to_have_text(list("Nakamoto"))
    expected_labels = model.predict("Nakamoto", top=6).top_labels[0]
    expect(page.locator("#ranking .label")).to_have_text(expected_labels)
    page.get_by_text("2 regions").click()
    region = model.predict("Nakamoto", level="region").label[0]
    expect(page.locator("#verdict strong")).to_have_text(region)
    page.fill("#text", "🙂")
    expect(page.locator("#verdict")).to_contain_text("No answer")
    expect(page.locator("#answer")).to_be_hidden()


def test_a_full_name_shows_each_part(open_page, world_client):
    page = open_page(world_client)
    page.fill("#text", "Dr. Tanaka, Giulia")
    expect(page.locator(".part")).to_have_text(
        [re.compile(r"^Given nameGiuliaItalian\d+%"), re.compile(r"^SurnameTanakaJapanese>?\d+%")]
    )


def test_a_low_probability_is_not_shown_as_an_answer(open_page, start_server, model):
    calibration = replace(model.model.calibration, temperature=1e3, bias=0 * model.model.prior)
    flat = replace(model.model, count_table=None, calibration=calibration)
    with start_server(Classifier(flat, threads=1)) as client:
        page = open_page(client)
        page.fill("#text", "Nakamoto")
        expect(page.locator("#verdict strong")).to_have_text("Cannot tell")
        expect(page.locator("#ranking .highlighted")).to_have_count(0)


def test_a_stalled_request_removes_the_previous_verdict(open_page, client):
    page = open_page(client)
    page.fill("#text", "Nakamoto")
    expect(page.locator("#answer")).to_be_visible()
    routes = hold_requests(page, "v1/explain")
    page.fill("#text", "Rossi")
    expect(page.locator("#verdict")).to_have_text("Working…")
    expect(page.locator("#answer")).to_be_hidden()
    routes[0].continue_()
    expect(page.locator("#characters .letter")).to_have_text(list("Rossi"))


def test_compilation_is_reported_and_is_no_error(open_page, client):
    page = open_page(client)
    page.route("**/v1/progress", lambda route: route.fulfill(json={"stage": "compiling"}))
    hold_requests(page, "v1/explain")
    page.fill("#text", "Rossi")
    expect(page.locator("#verdict")).to_contain_text("Preparing the model")
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_phone_shows_whole_words_without_scrolling_sideways(open_page, world_client, authors):
    page = open_page(world_client)
    page.set_viewport_size(PHONE)
    page.fill("#text", "Małgorzata Przybyszewska")
    expect(page.locator(".word")).to_have_count(2)
    line_counts = page.locator(".word").evaluate_all(
        "(words) => words.map((word) => new Set([...word.children].map((c) => c.offsetTop)).size)"
    )
    assert line_counts == [1, 1]
    assert_no_horizontal_overflow(page)
    upload(page, "a_very_long_file_name_" * 4 + ".csv", build_csv(authors))
    page.select_option("#by", label="year")
    page.select_option("#reference", "2020")
    expect(page.locator("#comparison")).to_be_visible()
    assert_no_horizontal_overflow(page)


def test_a_model_of_other_texts_does_not_mention_names(open_page, start_server, tiny_model):
    """Its target is "origin", like that of the bundled model."""
    classes = tuple(f"{MARKUP} {label}" for label in tiny_model.classes)
    other = Classifier(replace(tiny_model.model, classes=classes, reads_names=False), threads=1)
    with start_server(other) as client:
        page = open_page(client)
        page.fill("#text", "Barolo")
        expect(page.locator("#ranking .label").first).to_have_text(other.predict("Barolo").label[0])
        expect(page.locator("#title")).to_have_text("Which origin is it?")
        expect(page.get_by_text("regions")).to_be_hidden()
        assert "surname" not in page.inner_text("body").lower()


def test_user_text_stays_text_from_upload_to_download(open_page, client, model, sample):
    page = open_page(client)
    names = [MARKUP, *sample[0][:61]]
    upload(page, f"{MARKUP[25:]}.csv", build_csv({MARKUP: names, "team": ["plain", MARKUP] * 31}))
    expect(page.locator("#preview th")).to_have_text([MARKUP, "team"])
    expect(page.locator("#preview td").first).to_have_text(MARKUP)
    expect(page.locator("#download")).to_be_disabled()
    page.select_option("#column", label=MARKUP)
    page.select_option("#by", label="team")
    expect(page.locator("#trend .label")).to_have_text([MARKUP, "plain"])
    page.get_by_role("button", name="plain", exact=True).click()
    expect(page.locator("#mix-title")).to_have_text("The mix in plain")
    _, *rows = parse_csv(download(page, "Download annotated table").path().read_bytes())
    assert [row[0] for row in rows] == names
    assert [row[2] or None for row in rows] == model.predict(names).label


def test_the_trend_and_the_comparison_match_the_library(
    open_page, world_client, world_model, authors
):
    page = open_page(world_client)
    upload(page, "authors.csv", build_csv(authors))
    page.select_option("#by", label="year")
    page.select_option("#label", "Japanese")
    shares = world_model.shares(pa.table(authors), "author", by="year").to_pylist()
    expected_values = {f"{row['share']:.1%}" for row in shares if row["label"] == "Japanese"}
    assert set(page.locator("#trend .value").all_text_contents()) == expected_values
    first, second, third = (
        float(each.get_attribute("cx")) for each in page.locator(".marker").all()
    )
    assert third - second == pytest.approx(2 * (second - first))  # 2020, 2021 and 2023
    expect(page.locator("#trend .band")).to_be_in_viewport(ratio=0.99)

    page.select_option("#reference", "2020")
    rows = world_model.compare(pa.table(authors), "author", by="year").to_pylist()
    [row] = [row for row in rows if (row["group"], row["label"]) == ("2023", "Japanese")]
    sentence = f"Japanese is {100 * row['difference']:.1f} points higher in 2023 than in 2020"
    expect(page.locator("#comparison strong")).to_have_text(sentence)
    assert (
        len(parse_csv(download(page, "Download comparison").path().read_bytes())) == len(rows) + 1
    )
    assert download(page, "Download figure").path().read_bytes().startswith(b"%PDF")


def test_the_example_list_shows_a_trend(open_page, world_client):
    page = open_page(world_client)
    page.get_by_role("link", name="A whole list").click()
    page.get_by_role("button", name="Try an invented list").click()
    expect(page.locator("#trend .marker")).to_have_count(10)


def test_a_bibliography_is_counted_and_exploded(open_page, world_client):
    page = open_page(world_client)
    upload(page, "references.bib", BIBTEX)
    expect(page.locator("#mix-subtitle")).to_contain_text("3 names")
    page.get_by_text("How to count").click()
    page.get_by_label("Several people in a cell").select_option("first")
    expect(page.locator("#mix-subtitle")).to_contain_text("2 names")
    page.get_by_text("What the download adds").click()
    page.get_by_label("One row per person").check()
    annotated = download(page, "Download annotated table")
    assert annotated.suggested_filename == "references-annotated.csv"
    assert len(parse_csv(annotated.path().read_bytes())) == 4


def test_a_column_of_given_names_is_selected_and_used(open_page, world_client):
    page = open_page(world_client)
    upload(page, "staff.csv", b"First name,Last name\nJi-hoon,Lee\nMargaret,Lee\n")
    expect(page.locator("#given option:checked")).to_have_text("First name")
    _, *rows = parse_csv(download(page, "Download annotated table").path().read_bytes())
    assert [row[2] for row in rows] == ["Korean", "English"]


def test_own_groups_are_edited_or_loaded(open_page, world_client, authors):
    page = open_page(world_client)
    upload(page, "authors.csv", build_csv(authors))
    page.locator("#level").get_by_text("Own groups").click()
    page.get_by_role("button", name="Cancel").last.click()
    expect(page.locator("#level-classes")).to_be_checked()
    page.locator("#level").get_by_text("Own groups").click()
    page.get_by_label("Name of group 1").fill(MARKUP)
    page.get_by_label("Add to group 1").select_option(label="Italian")
    page.get_by_role("button", name="Use these groups").click()
    expect(page.locator("#mix .label")).to_have_text([MARKUP, "other"])

    page.locator("#level").get_by_text("Own groups").click()
    upload(page, "groups.csv", b"label,group\nItalian,West\nJapanese,East\n", "#groups-file")
    expect(page.get_by_label("Name of group 2")).to_have_value("East")
    page.get_by_role("button", name="Use these groups").click()
    expect(page.locator("#mix .label")).to_have_text(["West", "East"])


def test_the_citation_is_shown(open_page, client, model):
    page = open_page(client)
    page.get_by_role("button", name="How to cite").click()
    expect(page.get_by_role("dialog")).to_contain_text(model.scorer.provenance.format_citation())
    expect(page.get_by_role("dialog")).to_contain_text(model.scorer.provenance.format_methods())


def test_a_second_download_does_not_cancel_the_first(open_page, client, authors):
    page = open_page(client)
    upload(page, "authors.csv", build_csv(authors, delimiter=";"))
    routes = hold_requests(page, "v1/annotate")
    page.get_by_role("button", name="Download annotated table").click()
    header, first_row, *_ = parse_csv(
        download(page, "Download shares").path().read_bytes(), delimiter=";"
    )
    assert re.fullmatch(r"\d[.,]\d{6}", first_row[header.index("share")])
    with page.expect_download() as download_info:
        routes[0].continue_()
    assert download_info.value.suggested_filename == "authors-annotated.csv"


def test_progress_moves_in_view_and_can_be_cancelled_and_retried(open_page, client, authors):
    page, progress = open_page(client), {"stage": "running", "fraction": 0.25}
    page.route("**/v1/progress", lambda route: route.fulfill(json=progress))
    hold_requests(page, "v1/shares")
    upload(page, "authors.csv", build_csv(authors))
    progress_bar = page.get_by_role("progressbar", name="Estimating shares")
    expect(progress_bar).to_have_attribute("value", "0.25")
    progress["fraction"] = 0.75
    expect(progress_bar).to_have_attribute("value", "0.75")
    expect(progress_bar).to_be_in_viewport()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("v1/shares")):
        page.get_by_role("button", name="Cancel").click()
    expect(progress_bar).to_be_hidden()
    page.unroute("**/v1/shares")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#mix")).to_be_visible()


def test_an_error_is_in_view_and_names_the_file_and_a_control(open_page, client, authors):
    page = open_page(client)
    upload(page, "Zürich staff.csv", b"")
    expect(page.get_by_role("alert")).to_contain_text("Zürich staff.csv is empty")
    upload(page, "authors.csv", build_csv(authors | {"author_origin": authors["year"]}))
    page.get_by_role("button", name="Show all").click()
    routes = hold_requests(page, "v1/annotate")
    page.get_by_role("button", name="Download annotated table").click()
    page.locator("footer").scroll_into_view_if_needed()
    routes[0].continue_()
    expect(page.get_by_role("alert")).to_contain_text("the setting “Prefix of added columns”")
    expect(page.get_by_role("button", name="Try again")).to_be_in_viewport(ratio=0.99)


def test_clicking_a_preview_settles_the_encoding_or_the_header(open_page, client):
    page = open_page(client)
    upload(page, "a.csv", AMBIGUOUS_ENCODING)
    page.get_by_role("button", name=re.compile("Central European")).click()
    expect(page.locator("#preview td").first).to_have_text("Szymański")
    upload(page, "b.csv", AMBIGUOUS_HEADER)
    page.get_by_role("button", name="every row is data").click()
    expect(page.locator("#mix-subtitle")).to_contain_text("3 surnames")
    page.get_by_text("How to read the file").click()
    page.get_by_label("Header row").fill("2")
    page.get_by_label("Header row").blur()
    expect(page.locator("#preview th")).to_have_text(["Rossi", "2022"])


def test_a_workbook_under_the_stated_size_opens_with_its_sheets(open_page, client, monkeypatch):
    content = build_workbook(
        Staff=[["surname"], *[["Rossi"]] * 900], Guests=[["surname"], ["Sato"]]
    )
    monkeypatch.setattr(request_body, "MAX_REQUEST_BYTES", len(content))  # it unpacks to more
    page = open_page(client)
    upload(page, "people.xlsx", content)
    expect(page.locator("#mix-subtitle")).to_contain_text("900 surnames")
    page.get_by_label("Sheet").select_option(label="Guests")
    expect(page.locator("#mix-subtitle")).to_contain_text("1 surname,")


def test_non_names_are_reported_and_can_be_scored(open_page, client):
    page = open_page(client)
    upload(page, "a.csv", b"surname\n" + b"Rossi\nNULL\nNULL\n" * 20)
    expect(page.locator("#mix-subtitle")).to_contain_text("20 surnames")
    expect(page.locator("#notes")).to_contain_text("the setting “Read as: Surname only”")
    page.get_by_text("How to count").click()
    page.select_option("#name-format", label="Surname only")
    expect(page.locator("#mix-subtitle")).to_contain_text("60 surnames")
