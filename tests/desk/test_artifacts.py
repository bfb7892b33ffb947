"""Artifacts in a real browser."""

import threading
from socketserver import BaseRequestHandler, TCPServer

import pytest

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
WIDTHS = "images => images.map(image => image.naturalWidth)"


@pytest.fixture(scope="module")
def elsewhere():
    """Another site, which notes each connection, even one that brings no request."""
    asked = []

    class Noting(BaseRequestHandler):
        def handle(self):
            asked.append(self.client_address)

    with TCPServer(("127.0.0.1", 0), Noting) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", asked
        server.shutdown()


@pytest.fixture(scope="module")
def report(tools, elsewhere):
    other = elsewhere[0]
    files = {
        "css/a.css": f'@import "more/b.css"; @import "{other}/css"; h1 {{ color: rgb(1, 2, 3) }}',
        "css/more/b.css": "h1 { background: url(../../paper.svg); font-size: 11px }",
        "paper.svg": SVG,
        "img/l'été #1.svg": SVG,
        "index.html": f"""<link rel="stylesheet" href="css/a.css?v=2"><h1>First</h1>
            <img src="img/l'e\u0301te\u0301 %231.svg">
            <img src="{other}/image"><img src="/static/icon.svg">
            <img src="../../../2/files/cases.svg">
            <iframe src="{other}/frame"></iframe><link rel="preconnect" href="{other}">
            <a href="part/two.html">Next</a>""",
        "part/two.html": f"""<h2>Second</h2><img src="../paper.svg">
            <a href="../../1-1-{"0" * 32}/index.html">Ended</a><a href="{other}/link">Away</a>""",
        "notes.md": f"![a](paper.svg) ![b]({other}/md) [Sums](sums.csv)\n\n|a|\n|-:|\n|1|",
        "sums.csv": "Müller;1,50\nMeier;2,75\n",
    }
    given = [{"path": path, "content": content} for path, content in files.items()]
    made = tools("bookkeeper").call("artifact_publish", title="Report", files=given)
    return f"/artifacts/{made['id']}"


@pytest.mark.parametrize("framed", [True, False])
def test_a_report_loads_its_own_files_and_nothing_else(lead, report, elsewhere, framed):
    page, answered = lead.context.new_page(), {}
    page.on("response", lambda response: answered.update({response.url: response.status}))
    page.goto(report if framed else f"{report}/files/index.html", wait_until="networkidle")
    frame = page.frames[1 if framed else 0]

    assert frame.evaluate("window.origin") == "null"
    assert frame.locator("img").evaluate_all(WIDTHS) == [7, 0, 0, 0]
    style = frame.locator("h1").evaluate("h1 => getComputedStyle(h1)")
    assert (style["color"], style["fontSize"]) == ("rgb(1, 2, 3)", "11px")
    assert answered[frame.url.replace("index.html", "paper.svg")] == 200
    assert elsewhere[1] == []

    with frame.expect_navigation():
        frame.click("text=Next")
    assert frame.inner_text("h2") == "Second"
    assert frame.locator("img").evaluate_all(WIDTHS) == [7]
    assert frame.evaluate("window.origin") == "null"
    with page.expect_event("framenavigated"):
        frame.click("text=Away", no_wait_after=True)
    page.close()
    assert elsewhere[1] == []


def test_a_tab_whose_ticket_has_ended_gets_a_new_one(lead, report):
    lead.page.goto(f"{report}/files/part/two.html")
    with lead.page.expect_navigation():
        lead.page.click("text=Ended")
    assert lead.page.locator("img").evaluate_all(WIDTHS) == [7, 0, 0, 0]


def test_markdown_is_laid_out_with_its_own_images_and_links(lead, report, elsewhere):
    lead.read(f"{report}?file=notes.md")
    page = lead.page
    assert page.locator(".markdown img").evaluate_all(WIDTHS) == [7]
    assert page.locator("td").evaluate("cell => getComputedStyle(cell).textAlign") == "right"
    with page.expect_navigation():
        page.click(".markdown a")
    assert page.locator("td").all_inner_texts() == ["Müller", "1,50", "Meier", "2,75"]
    assert elsewhere[1] == []


def test_the_demos_report_has_its_image_and_stylesheet(lead):
    lead.read("/artifacts/3")
    frame = lead.page.frames[-1]
    assert frame.locator("img").evaluate_all(WIDTHS) == [560]
    assert "Georgia" in frame.evaluate("getComputedStyle(document.body).fontFamily")


def test_a_search_finds_the_versions_of_a_title_and_they_lead_to_each_other(lead, publish):
    for text in ("first", "second"):
        publish("bookkeeper", {"a.txt": text}, "Émile रिपोर्ट")
    page = lead.page
    lead.read("/artifacts")
    page.get_by_label("Search").fill("रिपोर्ट émile")
    page.get_by_label("Agent").select_option("bookkeeper")
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()
    assert page.locator(".rows .badge").all_inner_texts() == ["Version 2 of 2", "Version 1 of 2"]

    page.get_by_role("link", name="Émile").first.click()
    for link, text in (("Previous version", "first"), ("Latest version", "second")):
        with page.expect_navigation():
            page.get_by_role("link", name=link).click()
        assert page.inner_text("pre") == text
