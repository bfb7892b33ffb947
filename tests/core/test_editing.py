import codecs

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from policy_schema.read.editing import edit, entry_name

HEAD = "# Ada's file\nname: Ada\nrole: analyst  # since May\n"


def changed(text, add=(), remove=(), status=None):
    return edit(text.encode(), add, remove, status).decode()


def reads(*repos):
    return {"forge.read": {"repos": list(repos)}}


# What follows "capabilities:" before, the change, and what follows it afterwards.
CASES = {
    "a block list grows above the comment that follows it": (
        "\n    - shell  # for jq\n# the end\n",
        {"add": ["mail.read", reads("a")]},
        "\n    - shell  # for jq\n    - mail.read\n    - forge.read: { repos: [a] }\n# the end\n",
    ),
    "an indentless list stays so": (
        "\n- shell\n- mail.read\n",
        {"add": ["office.read"], "remove": ["shell"]},
        "\n- mail.read\n- office.read\n",
    ),
    "an entry takes its own comment along": (
        "\n  - shell  # one\n  - mail.read  # two\n  # three\n  - office.read\n",
        {"remove": ["mail.read"]},
        "\n  - shell  # one\n  # three\n  - office.read\n",
    ),
    "the last entry leaves an empty list": (
        "  # few\n  - shell  # one\n",
        {"remove": ["shell"]},
        " []  # few\n",
    ),
    "an empty list keeps the comments that had lines of their own": (
        "\n  # Ask Pat.\n  - shell  # for jq\n",
        {"remove": ["shell"]},
        " []\n  # Ask Pat.\n",
    ),
    "a new entry does not get the comment of the one that it replaces": (
        "\n  - mail.read  # harmless\n",
        {"add": ["shell"], "remove": ["mail.read"]},
        "\n  - shell\n",
    ),
    "nor does a new target": (
        "\n  - forge.read:\n      repos:\n        - docs  # public\n",
        {"add": [reads("payroll")]},
        "\n  - forge.read:\n      repos:\n        - payroll\n",
    ),
    "parameters keep their order and quotes": (
        "\n  - forge.read: {repos: ['b', a]}  # why\n",
        {"add": [reads("a", "c", "b")]},
        "\n  - forge.read: {repos: ['b', a, c]}  # why\n",
    ),
    "block parameters change by the line, and via stays": (
        "\n- forge.write:\n    repos:\n    - a  # ours\n    - b\n    via: pull_request\n",
        {"add": [{"forge.write": {"repos": ["a", "c"]}}]},
        "\n- forge.write:\n    repos:\n    - a  # ours\n    - c\n    via: pull_request\n",
    ),
    "a bare name gains parameters": (
        "\n  - mail.send  # why\n",
        {"add": [{"mail.send": {"to": ["*"]}}]},
        '\n  - mail.send: { to: ["*"] }  # why\n',
    ),
    "an entry loses its parameters": (
        "\n  - shell:\n      profile: node\n  - mail.read\n",
        {"add": ["shell"]},
        "\n  - shell\n  - mail.read\n",
    ),
    "a flow list stays on its line": (
        " [shell, mail.read, office.read]  # few\n",
        {"add": [reads("a")], "remove": ["shell", "office.read"]},
        " [mail.read, { forge.read: { repos: [a] } }]  # few\n",
    ),
    "a flow list of many lines grows by a line": (
        " [\n  shell,  # one\n  mail.read  # two, say\n]\n",
        {"add": ["office.read"]},
        " [\n  shell,  # one\n  mail.read,  # two, say\n  office.read\n]\n",
    ),
    "a flow list of many lines shrinks by a line": (
        " [\n  shell,  # one\n  mail.read  # two\n]\n",
        {"remove": ["mail.read"]},
        " [\n  shell,  # one\n]\n",
    ),
    "no final newline": ("\n  - shell", {"add": ["mail.read"]}, "\n  - shell\n  - mail.read"),
    "nothing under the key": ("  # none\n", {"add": ["shell"]}, "  # none\n  - shell\n"),
    "an empty list": (" []\n", {"add": ["shell"]}, "\n  - shell\n"),
    "null": (" null\n", {"add": ["shell"]}, " [shell]\n"),
    "what is there already": ("\n  - 'shell'\n", {"add": ["shell"]}, "\n  - 'shell'\n"),
}


@pytest.mark.parametrize(("before", "change", "after"), CASES.values(), ids=CASES)
@pytest.mark.parametrize(
    ("mark", "codec", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\n"),
    ],
)
def test_only_the_change_differs_however_the_file_was_saved(
    before, change, after, mark, codec, newline
):
    def saved(rest):
        text = f"# Zoë \U0001f375\n{HEAD}capabilities:{rest}"
        return mark + text.replace("\n", newline).encode(codec)

    result = edit(saved(before), change.get("add", ()), change.get("remove", ()), None)
    assert result == saved(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "capabilities:\n  - shell\n"),
        ("instructions: |+\n  Go.\n\n", "instructions: |+\n  Go.\n\ncapabilities:\n  - shell\n"),
        ("instructions: |\n  a\tb", "capabilities:\n  - shell\ninstructions: |\n  a\tb"),
    ],
)
def test_a_missing_key_is_added_and_the_instructions_keep_their_value(before, after):
    assert changed(HEAD + before, ["shell"]) == HEAD + after


@pytest.mark.parametrize(
    ("before", "status", "after"),
    [
        (HEAD + "capabilities: []\n", "suspended", HEAD + "status: suspended\ncapabilities: []\n"),
        (HEAD + "status: suspended  # why\n", "active", HEAD + "status: active  # why\n"),
        (HEAD, "active", HEAD),
        ("{name: Ada, role: x}", "terminated", "{name: Ada, role: x, status: terminated}"),
    ],
)
def test_a_status_is_changed_in_place_or_added_under_the_role(before, status, after):
    assert changed(before, status=status) == after


def test_a_long_list_is_replaced_without_losing_the_files_comments():
    hosts = [f"h{n}.example.org" for n in range(600)]
    before = HEAD + "capabilities:\n- net.egress:\n  - a.example.org\n- shell  # one\n"
    after = HEAD + f"capabilities:\n- net.egress: [{', '.join(hosts)}]\n- shell  # one\n"
    assert changed(before, [{"net.egress": hosts}]) == after


NAMES = st.sampled_from(["shell", "mail.send", "forge.read", "net.egress", "office.read"])
AWKWARD = ["*", "null", "no", "1", "a: b", "a #b", "]", "x\nstatus: terminated", "a,b", "- a", ""]


def entries(words):
    values = st.lists(words, max_size=3, unique=True)
    parameters = values | st.dictionaries(st.sampled_from(["to", "repos"]), values | words)
    entry = NAMES | st.builds(lambda name, value: {name: value}, NAMES, parameters)
    return st.lists(entry, max_size=4, unique_by=entry_name)


def written(held, style):
    """Each entry with a comment of its own, in one of the ways that people lay a list out."""
    text = ""
    for entry in held:
        note = f"  # about {entry_name(entry)}"
        if style in ("flow", "packed"):
            item = yaml.safe_dump([entry], default_flow_style=True, width=999).strip()[1:-1]
            text += f"{'' if style == 'packed' and not text else '  '}{item},{note}\n"
        else:
            lines = yaml.safe_dump([entry], default_flow_style=False).splitlines()
            lines[0] += note
            text += "".join(f"{style}{line}\n" for line in lines)
    around = {"flow": " [\n{}]\n", "packed": " [{}]\n"}.get(style, "\n{}")
    return f"{HEAD}capabilities:{around.format(text)}instructions: Go.  # last\n"


def unordered(value):
    if isinstance(value, dict):
        return {key: unordered(item) for key, item in value.items()}
    return sorted(value) if isinstance(value, list) else value


@settings(max_examples=200)
@given(
    held=entries(st.sampled_from("abc")),
    add=entries(st.sampled_from("abc") | st.sampled_from(AWKWARD) | st.text(max_size=5)),
    remove=st.lists(NAMES, max_size=3),
    style=st.sampled_from(["", "  ", "flow", "packed"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_the_edited_file_reads_as_wanted_and_keeps_the_other_comments(
    held, add, remove, style, newline
):
    text = changed(written(held, style).replace("\n", newline), add, remove)

    wanted = {entry_name(e): e for e in held if entry_name(e) not in remove}
    untouched = wanted.keys() - map(entry_name, add)
    wanted |= {entry_name(e): e for e in add}
    read = yaml.safe_load(text)
    found = read.pop("capabilities") or []
    assert list(map(unordered, found)) == list(map(unordered, wanted.values()))
    assert read == {"name": "Ada", "role": "analyst", "instructions": "Go."}
    for comment in ("# Ada's file", "# since May", "# last", *(f"# about {n}" for n in untouched)):
        assert comment + newline in text
    assert "\n" not in text.replace(newline, "")


# What follows the head before, the keys to set or with None to remove, and what follows afterwards.
FIELDS = [
    ("run: {}\n", {"extends": "dev"}, "extends: dev\nrun: {}\n"),
    ("extends: dev  # own\n# next\nrun: {}\n", {"extends": None}, "# next\nrun: {}\n"),
    ("extends:  # own\n  dev\n", {"extends": "ops"}, "extends:  # own\n  ops\n"),
    ("", {"budget": {"daily_usd": 1e-7}}, "budget: { daily_usd: 0.0000001 }\n"),
    (
        "budget:  # low\n  mode: warn\n  daily_usd: 5  # a day\n",
        {"budget": {"daily_usd": 100.0}},
        "budget:  # low\n  daily_usd: 100  # a day\n",
    ),
    (
        "run: {mode: dontAsk, model: x}  # why\n",
        {"run": {"model": "y"}},
        "run: {model: y}  # why\n",
    ),
    (
        "instructions: |  # why\n  Old.\n\n# next\n",
        {"instructions": "Zoë:\n\n  # go"},
        "instructions: |-  # why\n  Zoë:\n\n    # go\n\n# next\n",
    ),
    ("instructions: >  # why\n  Old.\n", {"instructions": "Go."}, "instructions: Go.  # why\n"),
    ("instructions: |\n  Same.\n", {"instructions": "Same."}, "instructions: |\n  Same.\n"),
    ("instructions: |\n  Old.\n\n# next\n", {"instructions": None}, "\n# next\n"),
    (
        "instructions: Old.\n  # deep\n",
        {"instructions": "a\nb"},
        'instructions: "a\\nb"\n  # deep\n',
    ),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("before", "fields", "after"), FIELDS)
def test_a_key_is_set_or_removed_in_place(before, fields, after, newline):
    old, new = ((HEAD + rest).replace("\n", newline).encode() for rest in (before, after))
    assert edit(old, (), (), None, fields) == new


TEXTS = st.text("a #:\n\t-é\u2028'\"", min_size=1, max_size=8).map(str.strip).filter(bool)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "extends": st.none() | st.sampled_from(["dev", "no", "1"]),
        "instructions": st.none() | TEXTS,
        "budget": st.none()
        | st.fixed_dictionaries(
            {"daily_usd": st.sampled_from([0.0, 2.5, 10.0])}, optional={"mode": st.just("warn")}
        ),
        "run": st.none()
        | st.dictionaries(st.sampled_from(["mode", "model"]), st.sampled_from("ab"), min_size=1),
    },
)


@settings(max_examples=300)
@given(
    old=SETTINGS,
    fields=SETTINGS,
    flow=st.sampled_from([True, False, None]),
    style=st.sampled_from([None, "|"]),
    ending=st.sampled_from(["", "\n", "\n# last\n"]),
    mark=st.sampled_from([b"", codecs.BOM_UTF8]),
)
def test_any_layout_reads_as_wanted_after_keys_are_set_and_removed(
    old, fields, flow, style, ending, mark
):
    def present(values):
        return {key: value for key, value in values.items() if value is not None}

    old = present(old) | {"name": "Ada", "role": "x"}
    text = yaml.safe_dump(old, default_flow_style=flow, sort_keys=bool(style))
    if style and flow is False and "instructions" not in old:
        text, old = text + "instructions: |-\n  Go.\n", old | {"instructions": "Go."}

    result = edit(mark + (text.removesuffix("\n") + ending).encode(), (), (), None, fields)

    assert yaml.safe_load(result) == present(old | fields)
    assert result.startswith(mark)
    assert (b"# last" in result) == ("# last" in ending)
