"""A worktree is governed by the project that it was made from.

Its own settings files do not count, as they lack what is uncommitted, such as a local denial.
"""

from pathlib import Path

from msgspec.structs import replace

from lsp_agent.config.files import script_digest
from lsp_agent.config.guarding import load_guarding
from lsp_agent.config.layers import Configuration
from lsp_agent.config.rules import RuleFile, remembered_rules
from lsp_agent.config.settings import Rule
from lsp_agent.config.trust import ProjectFiles, revoke_trust
from lsp_agent.guard.file_policy import FilePolicy
from lsp_agent.guard.patterns import fixed_part, literal
from lsp_agent.guard.policy import Policy
from lsp_agent.guard.rulebook import Rulebook
from lsp_agent.guard.sandbox.survey import Survey, fewer
from lsp_agent.tasks.task import TaskError


async def grafted(configuration: Configuration, folder: Path) -> Configuration:
    original, project = configuration.project, ProjectFiles(folder)
    root = original.root
    project.contents = {folder / path.relative_to(root): data for path, data in original.contents.items()}
    project.scripts = {folder / path.relative_to(root): data for path, data in original.scripts.items()}
    revoke_trust(folder)
    if configuration.trusted:
        # To go on untrusted would skip the hooks, and one may be a guard.
        same_scripts = all(script_digest(path) == digest for path, digest in project.scripts.items())
        if not (same_scripts and _digests(project) <= _digests(original)):
            raise TaskError(
                f"The settings, hook scripts or skills in {folder} are not those that you trusted in {root}. "
                "A worktree has only what was committed."
            )
        project.trust()  # Language servers go by the worktree's own record.
    policy = Policy(FilePolicy(root, Rulebook(load_guarding(configuration).rules)), configuration.settings)
    inherited = RuleFile(str(root), [*_moved_restrictions(policy), *await _secrets_left_behind(policy)])
    return replace(configuration, project=project, rules=[*configuration.rules, remembered_rules(root), inherited])


def _digests(project: ProjectFiles) -> set[bytes]:
    return {line.split()[0] for line in project.fingerprint.splitlines()[1:]}


def _moved_restrictions(policy: Policy) -> list[Rule]:
    """A rule that names a file of the project by its full path also means the copy."""
    root, moved = policy.files.root, []
    for rule in policy.files.rulebook.restrictions("read", "edit"):
        start, rest = fixed_part(rule.pattern, root)
        if rule.pattern.startswith(("/", "~", "$")) and start.is_relative_to(root):
            moved.append(
                replace(rule, pattern=f"./{Path(literal(start.relative_to(root).as_posix()), rest).as_posix()}")
            )
    return moved


async def _secrets_left_behind(policy: Policy) -> list[Rule]:
    """The sandbox looks for secrets only in the workspace, and the project's folder is now outside that."""
    root = str(policy.files.root)
    found = await (survey := Survey(root, policy)).take()
    survey.close()
    paths = [*map(Path, fewer(found.hidden, root) + found.unsearched), *policy.hidden]
    inside = (path for path in paths if path.is_relative_to(root))
    return [Rule(tool="read", pattern=literal(path.as_posix()), action="deny") for path in inside]
