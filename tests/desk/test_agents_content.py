"""Whatever an agent writes is shown to people who can approve things."""

import pytest

MARKUP = '"><b id=made>`<b id=made>`</b>' + "w" * 120


def test_an_agents_text_stays_text(lead, tools, publish):
    tools("bookkeeper").call("approval_request", kind="action", reason=MARKUP)
    artifact = publish(
        "bookkeeper", {"a.txt": MARKUP, "a.csv": f"x{MARKUP}"}, MARKUP, summary=MARKUP
    )
    page, shown = lead.context.new_page(), f"/artifacts/{artifact}"
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", "/ledger", "/artifacts", f"{shown}?file=a.txt", f"{shown}?file=a.csv"):
        page.goto(path)
        assert "<b id=made>" in page.inner_text("main"), path
        assert page.locator("#made").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
    page.close()


@pytest.mark.parametrize("framed", [True, False])
@pytest.mark.parametrize("name", ["page.html", "image.svg"])
def test_an_agents_file_cannot_act_as_the_viewer(lead, tools, publish, name, framed):
    asked = tools("bookkeeper").call("approval_request", kind="action", reason="Stay pending")
    # Even with the viewer's CSRF token, which no agent has.
    body = f"""
        <p id="mark">untouched</p><img src="/ledger?from-agent"/>
        <form method="post" action="/requests/{asked["id"]}?from-agent">
          <input type="hidden" name="csrf" value="{lead.csrf}"/>
          <button name="decision" value="approve">Go</button>
        </form>
        <script>mark.textContent = "ran"; fetch("/?from-agent")</script>"""
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="400" height="300">'
        '<foreignObject width="400" height="300"><div xmlns="http://www.w3.org/1999/xhtml">'
        f"{body}</div></foreignObject></svg>"
    )
    artifact = publish("bookkeeper", {name: svg if name.endswith("svg") else body})
    page, answered = lead.context.new_page(), []
    page.on("response", lambda response: answered.append(response.url))
    page.goto(f"/artifacts/{artifact}" + ("" if framed else f"/files/{name}"))

    if framed and name.endswith("svg"):
        assert page.locator(".viewer img").evaluate("image => image.naturalWidth") == 400
    else:
        frame = page.frames[-1]
        assert frame.text_content("#mark") == "untouched"
        assert frame.evaluate("window.origin") == "null"
        frame.evaluate("document.querySelector('button').click()")
    page.wait_for_load_state("networkidle")
    page.close()
    assert [url for url in answered if "from-agent" in url] == []
    assert tools("bookkeeper").call("approval_request", id=asked["id"])["state"] == "pending"


def test_a_file_of_another_kind_is_only_a_download(lead, publish):
    artifact = publish("bookkeeper", {"café 1.xhtml": "<p/>"})
    assert "not shown here" in lead.read(f"/artifacts/{artifact}")
    link = lead.page.get_by_role("link", name="Download").get_attribute("href")
    reply = lead.send("GET", link.removesuffix("?download"))
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert (reply.headers["Content-Type"], reply.text) == ("application/octet-stream", "<p/>")


def test_an_artifact_stays_as_published_whatever_the_vault_holds_later(northwind, lead, tools):
    files = {"sums.txt": "as published", "empty.txt": "", "large.txt": "x" * 4_000_000}
    given = [{"path": path, "content": content} for path, content in files.items()]
    made = tools("bookkeeper").call("artifact_publish", title="Sums", files=given)
    vault, changed = "northwind/vault-bookkeeper", {f"{made['folder']}/sums.txt": "changed"}
    northwind.gitea.admin.commit(vault, changed)
    northwind.gitea.admin.commit(vault, {"note.txt": "x"}, new_branch=made["commit"])

    for path, content in files.items():
        assert lead.send("GET", f"/artifacts/{made['id']}/files/{path}").text == content
