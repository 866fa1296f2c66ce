"""What is known about common programs: which only read, which start another, and which word names a subcommand."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple


class Word(NamedTuple):
    text: str
    """Without its quotes."""
    known: bool = True
    """False if it is settled only at run time, as with a variable."""
    wild: bool = False
    """The shell replaces it with the names that it matches."""

    @property
    def exact(self) -> bool:
        return self.known and not self.wild


Words = tuple[Word, ...]


class UnknownUseError(Exception):
    """It starts a program, and which cannot be told."""


class Wrapped(NamedTuple):
    commands: Sequence[Words | str]
    """Words, or the text of a script."""
    transparent: bool = True
    """It does nothing else that needs permission."""
    variables: tuple[str, ...] = ()


class _Wrapper(NamedTuple):
    flags: str = ""
    """A pattern for the options that stand alone, or hold their own value."""
    valued: str = ""
    """For those whose value is the next word."""
    operands: int = 0
    transparent: bool = True


_WRAPPERS = {
    "builtin": _Wrapper(),
    "command": _Wrapper("-p"),
    "coproc": _Wrapper(),
    "doas": _Wrapper("-n", "-u", transparent=False),
    "env": _Wrapper(r"-i|-|--ignore-environment|--unset=.*|\w+=.*", "-u|--unset"),
    "exec": _Wrapper(),
    "nice": _Wrapper(r"-n?-?\d+", "-n"),
    "nohup": _Wrapper(),
    "setsid": _Wrapper("-[fw]"),
    "stdbuf": _Wrapper("-[ioe].+", "-[ioe]"),
    "sudo": _Wrapper(r"-[nEH]+|\w+=.*", "-[ug]", transparent=False),
    "time": _Wrapper("-[pv]", "-f"),
    "timeout": _Wrapper("-v|-[ks].+|--(foreground|preserve-status|kill-after=.*|signal=.*)", "-[ks]", operands=1),
    "xargs": _Wrapper("-[0rtx]+|-[nPLdIs].+|--(null|no-run-if-empty|max-\\w+=.*)", "-[0rtx]*[nPLdIs]"),
}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_FIND_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}
_FROM_INPUT = Word("...", known=False)

Reach = Literal["nothing", "named", "unnamed"]
"""Which files a program reads: none, those that it is given, or others too."""

# Each with a pattern for the arguments that make it write or start a program.
_READERS: dict[Reach, dict[str, str]] = {
    "nothing": {
        **dict.fromkeys((":", "true", "false", "echo", "pwd", "exit", "wait", "sleep", "seq", "yes", "tr"), ""),
        **dict.fromkeys(("basename", "dirname", "which", "type", "whoami", "id", "uname", "nproc"), ""),
        "command": "",
        "date": r"-\w*[sfr].*|--(s|f|r).*|\d+",
        "printf": "-v.*",
        "set": r"(?![-+][euxo]+$|pipefail$).*",
        "test": "-[vR]",
    },
    "named": {
        **dict.fromkeys(("cd", "cat", "head", "tail", "wc", "cut", "nl", "tac", "rev", "paste", "column", "comm"), ""),
        **dict.fromkeys(("cmp", "od", "stat", "realpath", "readlink", "md5sum", "sha1sum", "sha256sum", "jq"), ""),
        **dict.fromkeys(("ls", "du", "df", "grep", "egrep", "fgrep"), ""),
        "awk": r"-(?![Fv]).*|.*(system|getline|ARGV|[|>@]).*",
        "file": r"-\w*[Cz].*|--co.*",
        "find": "-(delete|fprint.*|fls)",
        "sed": r"-(?![nErez]+$).*",
        "sort": r"-\w*o.*|--(o|com).*",
        "tree": r"-\w*[oR].*",
        "uniq": r"(?!-|\d+$).*",
    },
    "unnamed": {"diff": "", "rg": "--(pre|hostname-bin).*"},
}
_TAKE_A_PATTERN = {"grep", "egrep", "fgrep", "rg", "sed", "awk", "jq"}
_PATTERN_BY_OPTION = re.compile(r"-\w*[ef].*|--(reg|ex|fi|fr).*", re.DOTALL)
_DELIMITER_OPTIONS = {"awk": "-F", "cut": "-d", "paste": "-d", "sort": "-t", "column": "-s"}
_SED_ADDRESS = r"(?:\d+|\$|/(?:[^/\\]|\\.)*/)"
_SED_SUBSTITUTION = r"s([/|#,])(?:(?:(?!\1)[^\\]|\\.)*\1){2}[gipI\d]*"
_SED_SCRIPT = re.compile(rf"(?:(?:{_SED_ADDRESS}(?:,\+?{_SED_ADDRESS})?)?!?(?:[pdq=]|{_SED_SUBSTITUTION})(?:; *|$))+")

_GIT_READS = {
    *("status", "diff", "log", "show", "blame", "grep", "ls-files", "ls-tree", "rev-parse", "rev-list", "shortlog"),
    *("describe", "cat-file", "merge-base", "show-ref", "for-each-ref", "check-ignore", "diff-tree", "--version"),
}
# These read when all their arguments match.
_GIT_LISTS = {
    "branch": r"( (-[avr]+|--(list|all|show-current|merged|no-merged|sort=\S+)))*",
    "config": r"( --\w+)* (-l|--list|(--get\S* |get )?[\w.-]+)",
    "reflog": r"( show)?( -\S+| \d+| HEAD)*",
    "remote": r"( -v| get-url \w+)?",
    "stash": r" (list|show)( .*)?",
    "tag": r"( (-l|--list)( .*)?)?",
    "worktree": " list",
}
_GIT_WORK = {
    *("add", "am", "apply", "branch", "checkout", "cherry-pick", "clean", "clone", "commit", "fetch", "init", "merge"),
    *("mv", "pull", "push", "rebase", "remote", "reset", "restore", "revert", "rm", "stash", "switch", "tag"),
    "worktree",
}
_GIT_RUNS = re.compile(r"--(out|ex[et]|upl|rece|open-f|templ|conf|sep|unsafe).*|-O.*")
_GIT_FOLDER = re.compile(r"(?i)(^|[/=])\.git(/|$)")
_GIT_RUNS_BY_LETTER = {"rebase": "x", "clone": "cu"}
_GIT_PLAIN_OPTION = re.compile(r"-[CPp]|--(no-pager|paginate|no-optional-locks)")
_GIT_PLAIN_SETTING = re.compile(
    r"(?i)(user\.(name|email)|(color|advice)\.[\w.]+|core\.quotepath|init\.defaultbranch)=.*|commit\.gpgsign=false"
)

_WITH_SUBCOMMANDS = {
    *("git", "gh", "npm", "npx", "pnpm", "yarn", "bun", "deno", "cargo", "go", "uv", "uvx", "pip", "pip3", "poetry"),
    *("docker", "podman", "kubectl", "make", "just", "dotnet", "mvn", "gradle", "apt", "apt-get", "brew", "ruff"),
}
_WITH_A_THIRD_WORD = {"run", "exec", "compose", "pip", "mod", "tool", "pr", "issue", "repo", "dlx"}
# With other arguments, these do something else altogether.
_ANYTHING = re.compile(
    r"python[\d.]*|node|ruby|perl|php|(ba|da|z|k)?sh|source|\.|sudo|doas|ssh|curl|wget|rm|mv|dd|ch(mod|own)|find|sed|awk"
)


def unwrap(words: Words) -> Wrapped | None:
    """What a command starts, if it is one that starts others."""
    if not words:
        return None
    if not words[0].exact:
        raise UnknownUseError
    name, arguments = os.path.basename(words[0].text), words[1:]
    wrapped = None
    if name in _SHELLS:
        wrapped = _shell_script(arguments)
    elif name == "eval":
        wrapped = Wrapped([" ".join(map(_exactly, arguments))])
    elif name == "trap" and arguments[1:]:
        wrapped = Wrapped([_exactly(arguments[0])])
    elif name == "find":
        wrapped = _found_commands(arguments)
    elif name in _WRAPPERS and not (name == "command" and arguments[:1] in [(Word("-v"),), (Word("-V"),)]):
        wrapped = _after_options(name, arguments)
    # A program of the project's own may have any name.
    own = os.path.dirname(words[0].text) not in ("", "/bin", "/usr/bin")
    return wrapped._replace(transparent=False) if wrapped and own else wrapped


def is_shell(words: Words) -> bool:
    return bool(words) and os.path.basename(words[0].text) in (*_SHELLS, "fish", "csh", "tcsh", "su", "ssh")


def _exactly(word: Word) -> str:
    if not word.exact:
        raise UnknownUseError
    return word.text


def _shell_script(arguments: Words) -> Wrapped | None:
    for number, word in enumerate(arguments):
        if re.fullmatch(r"-[leux]*c[leux]*", word.text) and arguments[number + 1 :]:
            return Wrapped([_exactly(arguments[number + 1])])
        if word.text == "--version" or not (word.text.startswith(("-", "+")) or word.text == "pipefail"):
            return None  # A script in a file, which is a program like any other.
        if not re.fullmatch(r"-[leuxon]+|pipefail|--login|--norc|--noprofile", word.text):
            break
    raise UnknownUseError


def _found_commands(arguments: Words) -> Wrapped | None:
    commands: list[list[Word]] = []
    inside = False
    for word in arguments:
        if inside and word.text in (";", "+"):
            inside = False
        elif inside:
            commands[-1].append(word._replace(known=word.known and "{}" not in word.text))
        elif word.text in _FIND_RUNS:
            commands.append([])
            inside = True
    return Wrapped(list(map(tuple, commands)), transparent=False) if commands else None


def _after_options(name: str, arguments: Words) -> Wrapped | None:
    wrapper, start = _WRAPPERS[name], 0
    while start < len(arguments):
        text = arguments[start].text
        if wrapper.valued and re.fullmatch(wrapper.valued, text):
            start += 2
        elif text == "--" or (wrapper.flags and re.fullmatch(wrapper.flags, text, re.DOTALL)):
            start += 1
        elif text.startswith("-"):
            raise UnknownUseError
        else:
            break
    options, inner = [word.text for word in arguments[:start]], arguments[start + wrapper.operands :]
    if inner and name == "xargs":
        mark = re.search(r"-\w*I ?(\S+)", " ".join(options))
        inner = (*(w._replace(known=w.known and not (mark and mark[1] in w.text)) for w in inner), _FROM_INPUT)
    variables = tuple(option for option in options if re.match(r"\w+=", option))
    return Wrapped([inner], wrapper.transparent, variables) if inner else None


def reach(words: Words) -> Reach | None:
    """What a command reads, if reading is all that it does."""
    name, texts = words[0].text, [word.text for word in words[1:]]
    kind = next((kind for kind, programs in _READERS.items() if name in programs), None)
    if name == "git":
        return "unnamed" if git_use(words) == "read" else None
    if kind is None:
        return None
    if acts := _READERS[kind][name]:
        # Only the first argument of printf can be an option.
        checked = words[1:2] if name == "printf" else words[1:]
        if not all(word.known for word in checked) or any(re.fullmatch(acts, w.text, re.DOTALL) for w in checked):
            return None
    if name == "sed" and not _is_plain_sed(texts):
        return None
    recursive = name.endswith("grep") and any(re.match(r"-\w*[rRd]|--(rec|der|dir)", text) for text in texts)
    return "unnamed" if recursive else kind


def file_words(words: Words) -> list[Word]:
    """The arguments that may name a file. The pattern of `grep / a` and the delimiter of `cut -d /` do not."""
    name = words[0].text
    arguments = [word for before, word in pairwise(words) if before.text != _DELIMITER_OPTIONS.get(name)]
    if name in _TAKE_A_PATTERN and not any(_PATTERN_BY_OPTION.fullmatch(word.text) for word in arguments):
        pattern = next((word for word in arguments if not word.text.startswith("-")), None)
        if pattern and pattern.exact:
            arguments.remove(pattern)
    return arguments


def _is_plain_sed(texts: Sequence[str]) -> bool:
    scripts = [text for option, text in pairwise(texts) if re.fullmatch(r"-\w*e", option)]
    return all(map(_SED_SCRIPT.fullmatch, scripts or [text for text in texts if not text.startswith("-")][:1]))


def without_git_options(words: Words) -> Words:
    """`git -C sub push` as `git push`."""
    start = 1
    while os.path.basename(words[0].text) == "git" and words[start + 1 :] and words[start].text.startswith("-"):
        start += 2 if words[start].text in ("-C", "-c", "--git-dir", "--work-tree", "--namespace") else 1
    return (words[0], *words[start:])


def git_use(words: Words) -> Literal["read", "work", "setup"]:
    """Everyday work changes what a repository holds. Anything else may change what it runs."""
    plain = without_git_options(words)
    if len(plain) < 2 or not plain[1].exact:
        return "setup"
    for option, value in pairwise(word.text for word in words[1 : len(words) - len(plain) + 2]):
        harmless = _GIT_PLAIN_SETTING.fullmatch(value) if option == "-c" else _GIT_PLAIN_OPTION.fullmatch(option)
        if option.startswith("-") and not harmless:
            return "setup"
    command, texts = plain[1].text, [word.text for word in plain[2:]]
    letters = _GIT_RUNS_BY_LETTER.get(command)
    if any(_GIT_RUNS.fullmatch(text) or (letters and re.match(rf"-\w*[{letters}]", text)) for text in texts):
        return "setup"
    listing = command in _GIT_LISTS and re.fullmatch(_GIT_LISTS[command], "".join(f" {text}" for text in texts))
    if command in _GIT_READS or listing:
        return "read"
    identity = command == "config" and texts[:1] in (["user.name"], ["user.email"])
    # git overwrites even its own settings if it is told to, as by `git mv -f FILE .git/config`.
    return "work" if (command in _GIT_WORK or identity) and not any(map(_GIT_FOLDER.search, texts)) else "setup"


def prefix_length(words: Words) -> int | None:
    """How many words say what kind of command this is. None if nothing short of all of it does."""
    name, texts = os.path.basename(words[0].text), [word.text for word in words[1:]]
    if name.startswith("python") and texts[:1] == ["-m"]:
        return 3 if texts[1:] else None
    if _ANYTHING.fullmatch(name):
        return None
    if name not in _WITH_SUBCOMMANDS:
        return 1
    length = 3 if texts[:1] and texts[0] in _WITH_A_THIRD_WORD else 2
    named = len(words) >= length and all(re.fullmatch(r"\w[\w:.-]*", text) for text in texts[: length - 1])
    return length if named and not _ANYTHING.fullmatch(texts[length - 2]) else None
