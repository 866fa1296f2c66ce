import pytest

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import call

pytestmark = pytest.mark.usefixtures("unchecked")


def outcomes(project, model, mode, *calls):
    model.script(list(calls), "Done.")
    outcome = project.ask(*(["--mode", mode] if mode else []))
    said = {"Error: Denied": "deny", "Error: Not run": "ask"}
    results = model.requests[-1].results
    verdicts = [next((said[start] for start in said if result.startswith(start)), "allow") for result in results]
    assert outcome["code"] == (3 if outcome["denied"] else 0)
    assert len(outcome["denied"]) == len(verdicts) - verdicts.count("allow")
    return verdicts


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("plan", ["allow", "deny", "deny", "deny"]),
        ("agent", ["allow", "ask", "ask", "ask"]),
        ("auto", ["allow", "allow", "allow", "allow"]),
        (None, ["allow", "allow", "allow", "allow"]),
        ("yolo", ["allow", "allow", "allow", "allow"]),
    ],
)
def test_what_each_mode_allows(project, model, mode, expected):
    project.write({"a": "1\n"})
    indirect = call("use_tool", name="bash", arguments={"command": "touch c"})
    assert (
        outcomes(project, model, mode, call("read", file_path="a"), edit("a", "1", "2"), bash("touch b"), indirect)
        == expected
    )
    done = [project.read("a") == "2\n", (project / "b").exists(), (project / "c").exists()]
    assert done == [verdict == "allow" for verdict in expected[1:]]


def test_a_link_is_judged_by_its_target(project, model):
    (project.home / "outside").write_text("1\n")
    (project / "link").symlink_to(project.home / "outside")
    attempts = [call("read", file_path="link"), edit("link", "1", "2"), call("grep", pattern="1", path="..")]
    assert outcomes(project, model, "auto", *attempts) == ["ask"] * 3
    assert (project.home / "outside").read_text() == "1\n"


def test_a_secret_reaches_the_model_by_no_file_tool_even_in_yolo(project, model):
    project.write({".env": "TOKEN=hunter2\n", ".env.example": "TOKEN=\n"})
    attempts = [
        call("read", file_path=".env"),
        call("grep", pattern="TOKEN", path=".env"),
        edit(".env", "TOKEN=hunter", "x"),
        edit(".env", "TOKEN=guess", "x"),
        patch("*** Update File: .env", "*** Move to: plain"),
        call("grep", pattern="TOKEN"),
    ]
    assert outcomes(project, model, "yolo", *attempts) == ["ask"] * 5 + ["allow"]
    assert model.requests[-1].results[-1] == ".env.example:1:TOKEN="
    assert b"hunter2" not in model.requests[-1].raw


def test_the_agents_own_settings_and_git_are_protected_even_in_yolo(project, model):
    names = [".lsp-agent/config.toml", ".git/hooks/pre-commit", str(project.home / "state/new.toml")]
    assert (
        outcomes(project, model, "yolo", *(call("write", file_path=name, content="x") for name in names)) == ["ask"] * 3
    )
