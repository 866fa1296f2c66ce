"""The policy as tables: rules, a mode and an action in, a verdict out."""

import pytest

from lsp_agent.config.rules import RuleFile, parse_rule
from lsp_agent.config.settings import Settings
from lsp_agent.guard.actions import Action, Stance
from lsp_agent.guard.file_policy import FilePolicy
from lsp_agent.guard.policy import Policy
from lsp_agent.guard.rulebook import Rulebook


class Judge:
    def __init__(self, base):
        self.root, self.home = base / "work/project", base / "home"
        for name in (".env", "a.py", "sub/b.py", "../outside", "../../home/notes/a", "../../home/.ssh/config"):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).touch()
        (self.root / "link").symlink_to(self.root / ".env")

    def policy(self, *files, sandbox="workspace"):
        """Each file is a text such as "allow bash(git *); deny read(.env)"."""
        entries = ([entry.split(" ", 1) for entry in file.split("; ") if entry] for file in files)
        rulebook = Rulebook([RuleFile("a file", [parse_rule(text, does) for does, text in each]) for each in entries])
        return Policy(FilePolicy(self.root, rulebook), Settings(sandbox=sandbox))

    def command(self, text, *files, mode="agent", sandbox="workspace", works=True, needs=None):
        action, stance = Action("bash", "command", text, text, needs=needs), Stance(mode, self.home / "plan.md")
        return self.policy(*files, sandbox=sandbox).judge(action, stance, sandbox_works=works)

    def tool(self, tool, effect, name, *files, mode="agent"):
        paths = ((self.root / name.replace("~", str(self.home))).resolve(),) if name else ()
        return self.policy(*files).judge(Action(tool, effect, tool, paths=paths), Stance(mode, self.home / "plan.md"))


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    judge = Judge(tmp_path_factory.mktemp("policy").resolve())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(judge.home))
        yield judge


HIDING_PLACES = [
    *("git status && {}", "git status; {}", "git status || {}", "git status | {}", "git status\n{}", "git log &{}"),
    *("git log $({})", "git log `{}`", 'git log "a $({})"', "git log <({})", "git log >({})", "git log > $({})"),
    *("a=$({})", "export a=$({})", "git log ${{a:-$({})}}", "git log <<E\n$({})\nE", "git log <<< $({})"),
    *("git log <<E && {}\na\nE", "git log #\n{}", "({})", "{{ {}; }}", "! {}", "f() {{ {}; }}", "[[ $({}) ]]"),
    *("if {}; then :; fi", "for a in b; do {}; done", "case a in *) {};; esac", "(( $({}) ))", ">/dev/null {}"),
    *("env {}", "env -i A=1 {}", "A=1 {}", "time {}", "timeout 5 {}", "nice -n 1 {}", "nohup {}", "command {}"),
    *("exec {}", "coproc {}", "sudo -u me {}", "xargs -n 1 {}", "find . -exec {} \\;", "eval {}", "trap '{}' EXIT"),
    *("sh -c '{}'", "bash -lc \"env sh -c '{}'\"", "/usr/bin/{}", "\\{}", "''{}"),
]


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_every_part_of_a_command_is_judged(judge, place):
    command = place.format("touch x")
    assert judge.command(command, "allow bash(git *)").answer == "ask"
    assert judge.command(command, "allow bash; deny bash(touch *)", mode="yolo").answer == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("git status 'unclosed", "git status; $next", "git log | sh", "eval $a", 'sh -c "$a"', "env -S 'touch x'"),
        *("{touch,x}", "touc? x", "$'touch' x", "git log\rtouch", "git log <<E\n`touch x`\nE", "git lo\\\ng"),
        *("git log ${a:-`touch x`}", "git log ${a@P}", "git log " + "$(" * 300 + ")" * 300, "git log " + "a" * 300_000),
    ],
    ids=lambda command: command[:30],
)
def test_what_cannot_be_read_asks(judge, command):
    assert judge.command(command, "allow bash(git *)", mode="auto").answer == "ask"
    assert judge.command(command, "deny bash(touch *)", mode="yolo").answer != "allow"
    assert judge.command(command, mode="plan").answer == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("ls", "cd sub && git status", "git diff --stat && git log -3 | head", "git branch", "sed -n 1,5p a.py"),
        *("grep -rn x . 2>/dev/null", "ls >/dev/null 2>&1", "[ -f a.py ] && echo yes", "timeout 5 wc -l < a.py"),
        *('grep -rn "/" .', "grep .env a.py", "cut -d / -f1 a.py", "awk -F / '{print $1}' a.py", "echo .env /etc"),
    ],
)
def test_a_command_that_only_reads_needs_no_question_as_the_sandbox_holds_it_to_that(judge, command):
    for mode in ("plan", "agent"):
        verdict = judge.command(command, mode=mode)
        assert (verdict.answer, verdict.grant.workspace, verdict.grant.git) == ("allow", False, False)
    assert judge.command(command, works=False).answer == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("sed -i s/a/b/ a.py", "sed 'w f' a.py", "sort -o f a.py", "uniq a.py f", "find . -delete", "./ls"),
        *("awk 'BEGIN{system(1)}'", "PATH=. ls", "rg --pre=x y", "git branch -D x", "git diff --output=f", "ls > f"),
    ],
)
def test_a_reader_that_is_made_to_write_or_run_is_no_reader(judge, command):
    assert [judge.command(command, mode=mode).answer for mode in ("plan", "agent")] == ["deny", "ask"]


@pytest.mark.parametrize(
    "command",
    [
        "git commit -m \"$(cat <<'EOF'\nFix `x`\n\nIt's $y\nEOF\n)\"",
        "git -c user.name=A -c user.email=a@example.com commit -m x",
        "cat > f.py <<'EOF'\nprint(`$(1)`)\nEOF\npython f.py",
        "source .venv/bin/activate && PYTHONPATH=. pytest \\\n  -q 2>&1 | tail -20",
        'for f in *.py; do wc -l "$f" ${f:0:3}; done',
        'cd "$(git rev-parse --show-toplevel)" && make &> /tmp/log; echo "${PIPESTATUS[0]}"',
        "find . -name '*.pyc' -exec rm {} + && mkdir -p a/{b,c} && echo .env >> .gitignore",
    ],
)
def test_everyday_work_needs_no_question_in_auto_mode(judge, command):
    assert judge.command(command, mode="auto").answer == "allow"


@pytest.mark.parametrize(
    ("command", "mode", "answer"),
    [
        *((f"echo x {sign} ../f", "auto", "ask") for sign in (">", ">>", ">|", "&>", "2>", ">&")),
        ("cd .. && echo x > f", "auto", "ask"),
        ("cd sub && echo x > ../f", "auto", "allow"),
        ("cd absent; echo x > ../f", "auto", "ask"),
        ("sh -c 'echo x > ~/f'", "auto", "ask"),
        ("{ echo x; } > $HOME/f", "auto", "ask"),
        ("echo x > f", "agent", "ask"),
        ("echo x > $f", "agent", "ask"),
        ("echo x > /dev/null 2>&1 >&2", "agent", "allow"),
        ("echo x > .git/config", "yolo", "ask"),
        ("echo x > link", "yolo", "ask"),
    ],
)
def test_a_redirection_is_judged_as_a_write(judge, command, mode, answer):
    assert judge.command(command, "allow bash(echo *); allow bash(cd *)", mode=mode).answer == answer


@pytest.mark.parametrize(
    "command",
    [
        *("cat .env", "cat .e*", "cat link", "cd sub && cat ../.env", "cat < .env", "grep x .env", "grep -e x .env"),
        *("git show HEAD:.env", "cp .env plain", "node --env-file=.env a.js", "grep .e*", "cat ~/.ssh/config"),
    ],
)
def test_a_command_that_names_a_secret_asks_in_every_mode(judge, command):
    assert judge.command(command, "allow bash", mode="yolo").answer == "ask"
    assert judge.command(command, "deny read(.env); deny read(~/.ssh)", mode="yolo").answer == "deny"


@pytest.mark.parametrize(
    ("command", "files", "answer"),
    [
        ("npm test", ["allow bash(npm test*)"], "allow"),
        ("npm", ["allow bash(npm *)"], "allow"),
        ("npmx", ["allow bash(npm *)"], "ask"),
        ("npm test -w", ["allow bash(npm test)"], "ask"),
        ("npm test -w", ["allow Bash(npm test:*)"], "allow"),
        ("CI=1 timeout 9 npm test", ["allow bash(npm test)"], "allow"),
        ("LD_PRELOAD=x npm test", ["allow bash(npm test)"], "ask"),
        ("./npm test", ["allow bash(npm test)"], "ask"),
        ("~/bin/x", ["allow bash($HOME/bin/*)"], "allow"),
        ("$HOME/bin/x", ["allow bash(~/bin/*)"], "allow"),
        ("git push", ["allow bash(git *); deny bash(git push *)"], "deny"),
        ("git -C sub push", ["allow bash(git *); deny bash(git push *)"], "deny"),
        ("git $verb", ["allow bash(git *); deny bash(git push *)"], "ask"),
        ("git push", ["deny bash(git *); allow bash(git push *)"], "allow"),
        ("git push", ["deny bash(git *)", "allow bash(git push *)"], "deny"),
        ("git push", ["ask bash(git *)", "allow bash(git push *)"], "allow"),
        ("git push x", ["deny bash( git\xa0push  * )"], "deny"),
        ("ls", ["ask bash(ls *)"], "ask"),
        ("ls", ["deny *"], "deny"),
    ],
)
def test_the_last_match_in_a_file_wins_and_a_denial_from_any_file_holds(judge, command, files, answer):
    assert judge.command(command, *files).answer == answer


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("pytest -x a.py", ["bash(pytest *)"]),
        ("npm run build && git commit -m x | cat", ["bash(npm run build *)", "bash(git commit *)"]),
        ("python -m pytest -q", ["bash(python -m pytest *)"]),
        ("python -c 'print(2 * 3)'", ["bash(python -c 'print(2 \\* 3)')"]),
        ("rm -r sub", ["bash(rm -r sub)"]),
        ("cat ~/notes/a", ["read({home}/notes)"]),
        ("ls ~", []),
        ("ls /", []),
        ("$x", []),
    ],
)
def test_always_is_offered_for_no_more_than_that_kind_of_command(judge, command, rules):
    offered = [str(rule) for rule in judge.command(command).remember]
    assert offered == [rule.format(home=judge.home) for rule in rules]
    assert judge.command(command, "; ".join(f"allow {r}" for r in offered)).answer == ("allow" if rules else "ask")


@pytest.mark.parametrize(
    ("command", "answer", "git"),
    [
        ("git add -A && git commit -m x | tail", "allow", True),
        ("git commit -m x && make", "allow", False),
        ("./git commit", "allow", False),
        ("GIT_EDITOR=./x git commit", "allow", False),
        ("git config core.hooksPath x", "ask", True),
        ("git -c core.pager=x log", "ask", True),
        ("git rebase -x make main", "ask", True),
        ("git mv -f a.py sub/.git/config", "ask", True),
        ("git apply --unsafe-paths a.patch", "ask", True),
        ("git remote add origin ../other.git && git add .github", "allow", True),
    ],
)
def test_the_repository_is_writable_only_for_git(judge, command, answer, git):
    verdict = judge.command(command, mode="auto")
    assert (verdict.answer, verdict.grant.git, verdict.grant.git_setup) == (answer, git, answer == "ask")


def test_the_network_and_the_outside_are_given_only_by_their_own_rules(judge):
    for needs, rule in (("network", "online"), ("no_sandbox", "unsandboxed")):
        assert judge.command("npm ci", "allow *", mode="auto", needs=needs).answer == "ask"
        assert judge.command("npm ci", f"allow {rule}(npm *)", needs=needs).answer == "allow"
        assert judge.command("npm ci; make", f"allow {rule}(npm *)", mode="auto", needs=needs).answer == "ask"
        assert judge.command("ls", f"allow {rule}", mode="plan", needs=needs).answer == "deny"
    assert judge.command("npm ci", "allow online(npm *)").grant.network
    assert judge.command("npm ci", "allow unsandboxed(npm *)").grant is None
    assert judge.command("make", mode="yolo", needs="no_sandbox").answer == "ask"
    assert judge.command("make", "allow bash", mode="yolo", works=False).answer == "ask"
    assert [judge.command("make", mode=mode, sandbox="off").answer for mode in ("auto", "yolo")] == ["ask", "allow"]


@pytest.mark.parametrize(
    ("rules", "address", "answer"),
    [
        ("allow network(example.com)", ("https", "Example.com.", 443), "allow"),
        ("allow network(example.com)", ("https", "example.com.test", 443), None),
        ("allow network(*.example.com)", ("http", "a.example.com", 80), "allow"),
        ("allow network(https://example.com)", ("http", "example.com", 80), None),
        ("allow network(example.com:8443)", ("https", "example.com", 443), None),
        ("allow network; deny network(example.com)", ("https", "example.com", 443), "deny"),
        ("allow WebFetch(domain:example.com)", ("https", "example.com", 443), "allow"),
        ("allow WebFetch; allow *", ("https", "example.com", 443), None),
    ],
)
def test_host_rules(judge, rules, address, answer):
    assert judge.policy(rules).judge_host(*address) == answer


@pytest.mark.parametrize(
    ("effect", "name", "answers"),
    [
        ("read", "a.py", "allow allow allow allow"),
        ("read", ".env.example", "allow allow allow allow"),
        ("read", ".git/config", "allow allow allow allow"),
        ("read", "../outside", "ask ask ask allow"),
        *(("read", name, "ask ask ask ask") for name in (".env", "sub/.env.local", "a.PEM", "link", "~/.ssh/config")),
        ("write", "a.py", "deny ask allow allow"),
        ("write", "../outside", "deny ask ask allow"),
        ("write", "~/plan.md", "allow allow allow allow"),
        *(
            ("write", name, "deny ask ask ask")
            for name in (".env", ".git/x", "sub/.git", ".lsp-agent/x", ".claude/x", ".codex/x", ".mcp.json")
        ),
        ("inquiry", "", "allow allow allow allow"),
        ("external", "", "deny ask ask allow"),
    ],
)
def test_each_tiers_default_in_each_mode(judge, effect, name, answers):
    modes = ("plan", "agent", "auto", "yolo")
    assert [judge.tool("mcp__a__b", effect, name, mode=mode).answer for mode in modes] == answers.split()


@pytest.mark.parametrize(
    ("tool", "name", "rules", "answer"),
    [
        ("read", "sub/b.py", "deny read(*.py)", "deny"),
        ("read", "sub/b.py", "deny read(./*.py)", "allow"),
        ("read", "sub/b.py", "deny read(sub)", "deny"),
        ("read", "sub/b.py", "deny read(sub/**); allow read(sub/b.py)", "allow"),
        ("grep", "sub/b.py", "deny read(sub/)", "deny"),
        ("grep", ".", "deny grep", "deny"),
        ("read", "cafe\u0301/a", "deny read(caf\xe9/*)", "deny"),
        ("read", "caf\xe9", "deny read(cafe\u0301)", "deny"),
        ("read", "~/notes/a", "allow read(~/notes)", "allow"),
        ("read", "~/notes/a", "allow read($HOME/**/a)", "allow"),
        ("read", "~/notes/a", "allow read", "ask"),
        ("read", ".env", "allow read(**)", "ask"),
        ("read", ".env", "allow read(.env)", "allow"),
        ("apply_patch", "sub/b.py", "allow write(sub)", "allow"),
        ("write", "a.py", "allow edit; deny read(a.py)", "deny"),
        ("edit", ".claude/settings.json", "allow edit(.claude/**)", "ask"),
        ("mcp__a__b", "", "allow mcp__a", "allow"),
        ("mcp__ab__c", "", "allow mcp__a", "ask"),
    ],
)
def test_rules_for_files_and_tools(judge, tool, name, rules, answer):
    effect = "read" if tool in ("read", "grep") else "write" if name else "external"
    assert judge.tool(tool, effect, name, rules).answer == answer


@pytest.mark.parametrize(
    "pattern",
    [
        "*",
        "*.PY",
        "?.py",
        "\xe9",
        "sub",
        "sub/",
        "./sub/**",
        "**/s*b/b.*",
        "../*/a.py",
        "~/../**/b.py",
        "./link",
        ".",
        "\\*",
        "/",
    ],
)
def test_the_quick_test_of_a_folder_passes_over_nothing_that_a_rule_covers(judge, pattern):
    files = judge.policy(f"deny edit({pattern})").files
    paths = [judge.root / name for name in ("a.py", "c.PY", "*", "e\u0301", ".env", "sub", "sub/b.py")]
    covered = [path for path in paths if files.restricts_edits(str(path))]
    assert covered
    assert all(files.may_shield(f"{path.parent}/other/{path.name}") and files.shield(str(path)) for path in covered)
