"""`lsp-agent fix`, with the real servers."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.rig.project import EXECUTABLE
from tests.rig.scripted_model import Raw, Reply
from tests.rig.terminal import Terminal
from tests.rig.toolchains import TOOLCHAINS
from tests.rig.waiting import assert_gone

PRICES = "def total(cents: int, tax: int) -> int:\n    return cents + tax\n"
CHECKOUT = "from prices import total\n\n\ndef pay(cents: int) -> int:\n    # In cents.\n    return total(cents)\n"


def block(*lines):
    return "\n".join(
        ["```python", "def pay(cents: int) -> int:", "    # In cents.", *(f"    {x}" for x in lines), "```"]
    )


GOOD = block("return total(cents, 0)")


@pytest.fixture
def fix(project):
    def run(*arguments):
        finished = project.run("fix", "--output-format", "json", *arguments)
        assert finished.stdout, finished.stderr
        return json.loads(finished.stdout) | {"code": finished.returncode}

    return run


@pytest.fixture
def shop(project):
    project.write({"prices.py": PRICES, "checkout.py": CHECKOUT})


def test_without_a_key_the_servers_fixes_are_made_and_can_be_undone(project, shop):
    del project.environment["LSP_AGENT_API_KEY"]
    original = b"\xef\xbb\xbf# caf\xe9\r\nimport os\r\n\r\n\r\n@dataclass\r\nclass A: ...\r\n@dataclass\r\nclass B: ..."
    project.write({"a.py": original})
    finished = project.run("fix")
    assert finished.returncode == 1
    assert "+from dataclasses import dataclass" in finished.stdout
    assert "Fixed 2 errors: 2 by the language servers and 0 by the model. 1 left." in finished.stderr
    assert "A model would try 1 of those, verified the same way. No API key" in finished.stderr
    assert (project / "a.py").read_bytes().replace(b"from dataclasses import dataclass\r\n", b"") == original
    project.run("undo")
    assert (project / "a.py").read_bytes() == original


def test_diff_writes_nothing_and_its_answer_is_not_paid_for_again(project, model, shop, fix):
    model.script(GOOD)
    shown = fix("--diff")
    assert (shown["code"], shown["requests"], project.read("checkout.py")) == (1, 1, CHECKOUT)
    assert "def total(cents: int, tax: int)" in model.requests[0].news
    assert not model.requests[0].body.get("tools")
    made = fix("checkout.py")
    assert (made["code"], made["requests"], made["diff"]) == (0, 0, shown["diff"])
    assert [(each["tier"], each["errors"][0]["line"]) for each in made["fixed"]] == [("model", 6)]
    assert project.read("checkout.py") == CHECKOUT.replace("(cents)", "(cents, 0)")
    assert project.run("fix").stderr == "No errors.\n"


def test_a_rejected_fix_is_retried_twice_with_the_reason_and_then_never(project, model, shop, fix):
    model.script(block("return total(cents)  # type: ignore"), block("return total(cents, 'x')"), "No idea.")
    first, again = fix(), fix()
    assert first["rejected"] == [
        "it silences the checker with a comment",
        "it adds a problem",
        "it holds no usable block of code",
    ]
    assert "rejected, as it silences" in model.requests[1].news
    assert 'Literal["x"]' in model.requests[2].news
    assert (first["code"], again["requests"], again["left"]) == (1, 0, first["left"])
    assert project.read("checkout.py") == CHECKOUT


def test_a_fix_that_breaks_a_file_that_was_not_named_is_rejected(project, model, fix):
    project.write({"a.py": "def size() -> int:\n    return 'big'\n", "b.py": "from a import size\n\nn: int = size()\n"})
    model.script("```\ndef size() -> str:\n    return 'big'\n```", "```\ndef size() -> int:\n    return 3\n```")
    assert fix("a.py")["rejected"] == ["it breaks another file"]
    assert "b.py:3" in model.requests[1].news
    assert project.read("a.py").endswith("return 3\n")


def test_the_models_fix_gets_its_import_and_its_indentation(project, model, fix):
    project.write({"a.py": "class A:\n    def day(self) -> object:\n        return timedleta(1)\n"})
    model.script("Here:\n```py\ndef day(self) -> object:\n    return timedelta(1)\n```\nDone.")
    assert fix()["code"] == 0
    assert project.read("a.py").startswith("from datetime import timedelta\nclass A:\n    def day(")


@pytest.mark.parametrize(
    ("other", "imported"),
    [("from zipfile import (\n    Path,\n)\n", "zipfile"), ("from pathlib import PurePath\n", "pathlib"), ("", None)],
)
def test_of_two_imports_that_verify_the_projects_own_is_taken(project, model, fix, other, imported):
    project.write({"a.py": (text := "print(Path('x').name)\n"), "b.py": other})
    report = fix()
    assert project.read("a.py") == (f"from {imported} import Path\n" if imported else "") + text
    assert imported or {"import pathlib.Path", "import zipfile.Path"} <= set(report["left"][0]["choices"])
    assert model.refusals == []


def test_a_missing_variable_is_not_taken_for_a_module(project, fix):
    project.write({"a.py": (text := "print(token)\n")})
    assert fix("--max-cost", "0")["fixed"] == []
    assert project.read("a.py") == text


def test_another_scripts_variable_and_a_stray_librarys_function_are_only_offered(project, fix):
    project.write({"a.py": (text := "print(args.real, sizzle(1))\n"), "b.py": "args = 1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    next(project.root.glob(".venv/lib/*/site-packages")).joinpath("stray.py").write_text("def sizzle(n): ...\n")
    offered = {title for each in fix("--max-cost", "0")["left"] for title in each["choices"]}
    assert (project.read("a.py"), offered) == (text, {"import b.args", "import stray.sizzle"})


def test_an_example_in_a_docstring_is_no_import(project, fix):
    head, body = (
        '#!/usr/bin/env python\n"""Use:\n\nfrom zipfile import Path\n"""\n',
        "print(dec.Decimal(), Path('x'))\n",
    )
    project.write({"a.py": head + body, "b.py": "import decimal as dec\n"})
    fix("--max-cost", "0")
    assert project.read("a.py") == f"{head}import decimal as dec\n{body}"


def test_two_lines_with_the_same_slip_are_each_fixed(project, model, fix):
    functions = [f"def {name}(cents: int) -> int:\n    return cnets\n" for name in "fg"]
    project.write({"a.py": "\n\n".join(functions)})
    model.script(*(f"```\n{function.replace('cnets', 'cents')}```" for function in functions))
    report = fix()
    assert (report["code"], report["rejected"], len(report["fixed"])) == (0, [], 2)


def test_the_spending_cap_stops_the_model(project, model, fix):
    functions = (f"def f{number}(cents: int) -> int:\n    return cent{number}\n" for number in range(3))
    project.write({"a.py": "\n\n".join(functions)})
    model.script("```\ndef f0(cents: int) -> int:\n    return cents\n```")
    report = fix("--max-cost", "0.0000001")
    assert (report["requests"], len(report["fixed"])) == (1, 1)
    assert [each["reason"] for each in report["left"]] == ["the spending cap of $1e-07 is reached"] * 2


def test_a_refused_key_is_reported_and_not_remembered(project, model, shop, fix):
    model.script(Raw(b'{"error": "bad key"}', 401), GOOD)
    assert "refused the key" in fix()["left"][0]["reason"]
    assert fix()["code"] == 0


def test_what_the_rules_guard_is_neither_sent_nor_written(project, model, shop, fix):
    project.configure('[[permissions]]\ntool = "read"\npattern = "checkout.py"\naction = "deny"\n')
    assert "Denied" in fix()["left"][0]["reason"]
    assert (model.requests, model.refusals) == ([], [])


@pytest.mark.parametrize(
    ("server", "secret", "files"),
    [
        ("ty", "keys.py", ['KEY = "hunter2"\n', "from keys import KEY\n\nN: int = KEY\n"]),
        (
            "typescript",
            "keys.ts",
            ['export const KEY = "hunter2";\n', 'import { KEY } from "./keys";\nexport const n: "a" | "b" = KEY;\n'],
        ),
        ("gopls", "keys.go", ['package shop\n\nconst KEY = "hunter2"\n', "package shop\n\nvar N int = KEY\n"]),
    ],
)
def test_an_error_does_not_carry_a_denied_files_value_to_the_model(project, model, fix, server, secret, files):
    TOOLCHAINS[server].set_up(project)
    project.configure(f'[[permissions]]\ntool = "read"\npattern = "{secret}"\naction = "deny"\n')
    project.write({secret: files[0], (name := secret.replace("keys", "a")): files[1]})
    model.script(*["No idea."] * 3)
    assert "hunter2" in fix(name)["left"][0]["errors"][0]["message"]
    assert ["hunter2" in request.news for request in model.requests] == [False] * 3


def test_a_file_that_is_edited_meanwhile_costs_the_others_nothing(project, model, shop, fix):
    def edit_and_reply(request):
        project.write({"checkout.py": "# Gone.\n"})
        return GOOD

    project.write({"a.py": "print(timedelta(1))\n"})
    model.script(edit_and_reply)
    assert [each["reason"] for each in fix()["left"]] == ["the file was changed while it was being fixed"]
    assert (project.read("checkout.py"), "import timedelta" in project.read("a.py")) == ("# Gone.\n", True)


def test_a_server_that_cannot_answer_verifies_nothing(project, shop, fix):
    project.configure('[servers.ty]\ncommand = ["false"]\n')
    project.write({"a.py": (text := "@dataclass\nclass A: ...\n")})
    report = fix("a.py")
    assert (report["fixed"], "ty" in report["left"][0]["reason"], project.read("a.py")) == ([], True, text)


@pytest.mark.parametrize("server", ["typescript", "typescript-language-server", "gopls"])
def test_other_languages(project, model, fix, server):
    family = TOOLCHAINS[server].set_up(project)
    lines = project.read(family.caller).splitlines(keepends=True)
    project.write({family.caller: "".join(line for line in lines if "import " not in line)})
    report = fix()
    assert (report["code"], [each["tier"] for each in report["fixed"]]) == (0, ["server"])
    assert "prices" in report["diff"]

    mended = project.read(family.library)
    project.write({family.library: mended.replace("cents + 1", "cnets + 1")})
    model.script(f"```\n{mended[max(mended.find('func '), 0) :]}```")
    assert (fix()["code"], project.read(family.library)) == (0, mended)


def test_a_server_is_not_left_to_guess_at_values(project, fix):
    TOOLCHAINS["gopls"].set_up(project)
    project.write({"a.go": "package shop\n\nfunc F() (int, error) {\n\treturn\n}\n"})
    report = fix("--max-cost", "0", "a.go")
    assert (report["fixed"], len(report["left"])) == ([], 1)


def test_a_commits_other_files_do_not_fail_it(project, shop):
    project.write({"README.md": "Shop.\n"})
    finished = project.run("fix", "README.md", "prices.py")
    assert (finished.returncode, finished.stderr) == (0, "skipped: no language server covers README.md\nNo errors.\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_writes_nothing_and_leaves_no_server(project, model, shop, number):
    model.script(thinking := Reply(GOOD, hold_at="```"))
    with project.start("fix") as process:
        assert thinking.held.wait(30)
        servers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert (process.wait(30) != 0, process.stderr.read()) == (True, "")
    assert servers
    assert_gone(servers)
    assert project.read("checkout.py") == CHECKOUT


def test_a_terminal_shows_progress_and_then_the_diff(project, model, shop):
    model.script(thinking := Reply(GOOD, hold_at="```"))
    command = ["sh", "-c", '"$0" fix; read -r _', EXECUTABLE]
    with Terminal(command, cwd=project.root, environment=project.environment) as terminal:
        terminal.wait_for("0/1 files with errors")
        thinking.release.set()
        terminal.wait_for("+    return total(cents, 0)", "Fixed 1 error")


PACKAGE = {
    "shop/__init__.py": "from .api import pay\nfrom ._money import Money\n",
    "shop/_money.py": "import decimal as dec\n\n\nclass Money:\n    zero = dec.Decimal()\n",
    "shop/_limits.py": "MOST = 5\n",
    "shop/ledger.py": "from .api import pay\n\n\nclass Ledger:\n    last = pay()\n",
}


@pytest.mark.parametrize(
    ("use", "statement"),
    [
        ("Money()", "from shop._money import Money"),
        ("MOST", "from shop._limits import MOST"),
        ("dec.Decimal()", "import decimal as dec"),
        ("Ledger()", None),
    ],
)
def test_an_import_follows_the_project_and_never_closes_a_cycle(project, fix, use, statement):
    head = '"""Paying."""\n\nfrom __future__ import annotations\n\nfrom . import _limits\n'
    body = f"\nVALUE = {use}\n\n\ndef pay() -> object:\n    return _limits\n"
    project.write(PACKAGE | {"shop/api.py": head + body})
    report = fix("--max-cost", "0")
    assert set(project.read("shop/api.py").splitlines()) - set((head + body).splitlines()) == {statement} - {None}
    loading = subprocess.run([sys.executable, "-Bc", "import shop"], cwd=project.root, capture_output=True, text=True)
    assert ("NameError" in loading.stderr, loading.returncode) == (not statement, not statement)
    assert statement or "it makes an import circular" in report["left"][0]["reason"]


def test_a_cycle_that_python_can_load_is_no_obstacle_and_a_submodule_is_imported_whole(project, fix):
    late = "def parse_day() -> int:\n    return 1\n\n\nfrom .plain import check\n"
    plain = "def check() -> object:\n    return parse_day(), urllib.parse.quote('a')\n"
    project.write({"web/__init__.py": "from . import http\n", "web/http.py": late, "web/plain.py": plain})
    assert fix("--max-cost", "0")["code"] == 0
    subprocess.run([sys.executable, "-Bc", "import web.plain; web.plain.check()"], cwd=project.root, check=True)


def test_of_two_go_packages_with_one_name_neither_is_imported_unasked(project, fix):
    TOOLCHAINS["gopls"].set_up(project)
    project.write({"page.go": (text := 'package shop\n\nvar page = template.New("page")\n')})
    assert fix("--max-cost", "0")["left"][0]["choices"]
    assert project.read("page.go") == text


def test_modules_of_one_name_in_two_packages_are_told_apart(project, fix):
    modules = {f"app/{folder}plans.py": "class Plan: ...\n" for folder in ("", "base/")}
    project.write(modules | {"app/__init__.py": "", "app/base/__init__.py": "", "app/use.py": "print(Plan)\n"})
    project.write({"app/main.py": "from .plans import Plan\n"})
    fix("--max-cost", "0")
    assert project.read("app/use.py").splitlines()[0] in ("from app.plans import Plan", "from .plans import Plan")


def test_of_two_modules_that_nothing_imports_neither_is_chosen(project, fix):
    project.write({"a.py": "print(Coin())\n", "gold.py": "class Coin: ...\n", "tin.py": "class Coin: ...\n"})
    assert fix("--max-cost", "0")["left"][0]["choices"] == ["import gold.Coin", "import tin.Coin"]


def test_with_no_history_a_sibling_a_customary_alias_and_a_known_modules_variable_are_imported(project, fix):
    uses = {
        "app/sibling.py": ("print(_limits.MOST)\n", "from app import _limits"),
        "app/alias.py": ("print(ET.fromstring('<a/>'))\n", "import xml.etree.ElementTree as ET"),
        "app/variable.py": ("from app._limits import MOST\n\nprint(MOST, all_seen)\n", "all_seen"),
    }
    project.write({"app/__init__.py": "", "app/_limits.py": "MOST = 5\nall_seen = []\n"})
    project.write({name: text for name, (text, _) in uses.items()})
    assert fix("--max-cost", "0")["left"] == []
    assert [name for name, (_, added) in uses.items() if added not in project.read(name).partition("print")[0]] == []


def test_a_dependents_error_that_an_import_only_rewords_is_not_new(project, fix):
    project.write({"a.py": "def waits() -> list[Wait]:\n    return []\n", "wait.py": "class Wait: ...\n"})
    project.write({"b.py": "from a import waits\n\nn: int = waits()\n"})
    assert fix("--max-cost", "0", "a.py")["code"] == 0


def test_a_call_is_awaited_but_not_a_variable_that_should_have_held_its_result(project, fix):
    TOOLCHAINS["typescript-language-server"].set_up(project)
    text = "const load = async () => 1;\nconst n = load();\nexport async function f() {{\nisNaN({});\nisNaN(n);\n}}\n"
    project.write({"a.ts": text.format("load()")})
    fix("--max-cost", "0", "a.ts")
    assert project.read("a.ts") == text.format("await load()")
