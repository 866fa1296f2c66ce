"""Which of a repository's settings are plain. Many others name a program, which would run outside the sandbox."""

import re
from collections.abc import Iterable

SETTINGS_FILES = ("config", "config.worktree", "commondir")
"""The last says where the others are read from."""

# What everyday commands write, and what VS Code adds as soon as it sees a new branch.
_PLAIN_LINE = re.compile(
    rb"""\s*( \[ (core|user|extensions|remote|branch|submodule|lfs) (\ "[^"\\]*")? \]
        | (repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|objectformat
           |refstorage|relativeworktrees|name|email|url|pushurl|fetch|tagopt|mirror|promisor|partialclonefilter
           |remote|pushremote|merge|rebase|vscode-merge-base|github-pr-[\w-]+|active|access|locksverify)
          \s*= (?!.*::) [^\\]*
        )?\s*""",
    re.VERBOSE | re.IGNORECASE,
)


def run_nothing(lines: Iterable[bytes]) -> bool:
    return all(map(_PLAIN_LINE.fullmatch, lines))
