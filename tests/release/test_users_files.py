"""Every kind of file that users write, as Windows saves it, under folders with spaces and accents."""

import json
import sys
import textwrap

import pytest

from lsp_agent.text.sheets import SheetError, read_sheet
from tests.rig.project import REPOSITORY
from tests.rig.samples import SHOP, bash, break_the_caller, repair_the_caller
from tests.rig.scripted_model import call


def save(path, content):
    text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8-sig", newline="\r\n")


def hook(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def test_all_of_them_at_once(project, model):
    root = project.root = project.root.rename(project.root.with_name("l'été (copie) #2"))
    home = project.home = project.home.rename(project.home.with_name("Dossier personnel é"))
    state = home / "Réglages 100%"
    project.environment |= {"HOME": str(home), "LSP_AGENT_HOME": str(state)}
    project.write(SHOP)
    server = {"command": sys.executable, "args": [str(REPOSITORY / "tests/rig/mcp_server.py")]}
    files = {
        state / "config.toml": "# Réglages\nmax_subagents = 1\n",
        state / "hooks.json": hook("UserPromptSubmit", "echo Crochet à moi"),
        home / ".claude/settings.json": {"permissions": {"deny": ["Read(privé.txt)"]}},
        home / ".claude/skills/ma fiche é/SKILL.md": "---\nname: fiche\ndescription: Écrire\n---\nVoilà comment.\n",
        root / ".lsp-agent/config.toml": '[[permissions]]\ntool = "mcp__docs__*"\naction = "allow"\n',
        root / ".claude/settings.json": hook("Stop", 'touch "$CLAUDE_PROJECT_DIR/arrêté"'),
        root / ".claude/agents/le critique é.md": "---\nname: critique\ntools: Read\n---\nSois sévère.\n",
        root / ".mcp.json": {"mcpServers": {"docs": server | {"env": {"LOG": "${HOME}/journal é"}}}},
        root / "AGENTS.md": "Écris en français.\n",
        root / "privé.txt": "Secret.\n",
        root / "mes bogues é.csv": "Numéro;Note, brève\n1;Ça plante\n;\n",
    }
    for path, content in files.items():
        save(path, content)
    assert project.run("trust", "--yes").returncode == 0

    calls = [
        call("skill", name="fiche"),
        call("read", file_path="privé.txt"),
        call("mcp__docs__echo", text="again"),
        bash("pwd"),
    ]
    model.script(calls, break_the_caller(), repair_the_caller(), "Fini.", "Reproduit.")
    done = project.run(stdin='Va.\n/batch --agent critique "mes bogues é.csv" Vois {numéro}: {Note, brève}\n')
    first, second, third, *_, last = model.requests
    assert "Crochet à moi" in first.news, done.stderr
    assert "Écris en français." in first.raw.decode()
    skill, denied, echoed, folder = second.results
    assert ("Voilà comment." in skill, "again" in echoed, str(root) in folder) == (True, True, True), second.results
    assert "Secret" not in denied
    assert "checkout.py:5" in third.news
    assert ("Sois sévère." in last.raw.decode(), "Vois 1: Ça plante" in last.news) == (True, True)
    assert not [text for request in model.requests for text in ("\ufeff", "\\r") if text in request.raw.decode()]
    assert project.read("mes bogues é.results.csv").endswith('"1";"Ça plante";"done";"Reproduit."\r\n')
    assert ((root / "arrêté").exists(), (home / "journal é").exists()) == (True, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"hooks": {},}', "no comma after a last item"), ('{"permissions": {"deny": ["Bash(rm\xa0*)"]}}', "no-break")],
)
def test_a_slip_that_is_hard_to_see_is_named_with_its_file(project, text, cause):
    save(project / ".claude/settings.json", text)
    done = project.run("-p", "Go.")
    assert (done.returncode, ".claude/settings.json" in done.stderr, cause in done.stderr) == (2, True, True)


@pytest.mark.parametrize("text", ["Name, first;Note\nA, B;x\nC;y\n", '"Name, first";"Note"\n"A, B";"x"\n"C";"y"\n'])
def test_a_comma_in_a_columns_name_is_not_taken_for_the_delimiter(text):
    assert read_sheet(text) == (["Name, first", "Note"], [["A, B", "x"], ["C", "y"]], ";")


def test_a_sheet_that_two_delimiters_fit_is_refused_until_it_names_one():
    text = "Price, net;Price, gross\n1,5;2,5\n"
    with pytest.raises(SheetError, match="sep="):
        read_sheet(text)
    assert read_sheet(f"sep=;\n{text}").rows == [["1,5", "2,5"]]
