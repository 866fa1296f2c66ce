"""What a file's earlier texts, in the editor and in git, say of an import that is missing now."""

from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.audit import files_of
from lsp_agent.language.diagnostics import Diagnostic, by_file, compare
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.clauses import clauses_in
from lsp_agent.repair.faults import is_about_unknown_name, name_at, unless_reworded
from lsp_agent.repair.habits import Candidate, Mentions, candidate_of
from lsp_agent.repair.imports import imports_in
from lsp_agent.repair.passages import only_imports
from lsp_agent.repair.restoring import dropped, is_being_weeded_out, restored
from lsp_agent.text.document import Document
from lsp_agent.text.phrases import count
from lsp_agent.workspace.change import FileEdit

# With more changed files than this, the project as it was is not rebuilt, and no error counts as old.
_MAX_CHANGED = 500


class Recalled(NamedTuple):
    candidate: Candidate
    is_doubtful: bool


class Past:
    def __init__(self, bench: Bench, errors: Sequence[Diagnostic]) -> None:
        self._bench, self._path = bench, errors[0].path
        self._missing = set(map(name_at, filter(is_about_unknown_name, errors)))
        self._in_git: list[Document] | None = None

    async def recall(self, error: Diagnostic, text: Document, mentions: Mentions) -> list[Recalled]:
        """Ways to bring back the latest import of the unknown name, the fullest first."""
        if is_about_unknown_name(error):
            async for earlier in self._texts():
                if any(each.name == name_at(error) for each in dropped(self._path, earlier, text)):
                    return await self._ways(name_at(error), earlier, text, mentions)
        return []

    async def unheard_of(self, edit: FileEdit, problems: list[Diagnostic]) -> list[Diagnostic]:
        """Those that the project did not have while this file had the imports that the edit brings back.

        The other files are put back too, or what the user has broken there since would pass for old.
        """
        earlier, bench = await self._origin_of(edit), self._bench
        if earlier is None or any(_is_in(edit, problem) for problem in problems):
            return problems
        others = await self._elsewhere(files_of(bench.servers(self._path)[0], bench.scan))
        if others is None or bench.scan.too_large:
            return problems
        now = by_file(problems)
        with bench.supposing(others | {self._path: earlier}):
            if self._path in now:
                then = {self._path: await bench.problems(self._path, earlier)}
            else:
                then = await bench.servers(self._path)[0].reports.files(list(now))
        return unless_reworded(compare(then, now))

    async def _ways(self, name: str, earlier: Document, text: Document, mentions: Mentions) -> list[Recalled]:
        """Lines that went together come back as they were, if there is no doubt about any name on them."""
        if not (alone := await self._alone(name, earlier, text, mentions)):
            return []
        together = restored(self._path, earlier, text, name, self._missing)
        companions = {each.name for each in dropped(self._path, together, text)} - {name}
        if alone.is_doubtful or not companions:
            return [alone]
        for other in companions:
            if not (recalled := await self._alone(other, earlier, text, mentions)) or recalled.is_doubtful:
                return [alone]
        title = f"{alone.candidate.title} and {count(len(companions), 'other name')}"
        return [Recalled(candidate_of(title, FileEdit(self._path, text, together)), is_doubtful=False), alone]

    async def _alone(self, name: str, earlier: Document, text: Document, mentions: Mentions) -> Recalled | None:
        """None if it has no place any more, or the user has put another import in its stead."""
        path = self._path
        clause = next((each for each in dropped(path, earlier, text) if each.name == name), None)
        if not clause or any(each.name == name for each in dropped(path, text, earlier)):
            return None
        title = f"restore {'' if clause.opening else 'import '}{clause.alone}"
        candidate = candidate_of(title, FileEdit(path, text, restored(path, earlier, text, name, set())))
        if candidate.text is text or await self._is_superseded(name, candidate, mentions):
            return None
        return Recalled(candidate, is_being_weeded_out(path, earlier, text, name))

    async def _texts(self) -> AsyncIterator[Document]:
        """The latest first. Git is asked only if the editor's will not do."""
        buffer = self._bench.real.buffers.get(self._path)
        for text in buffer.earlier if buffer else ():
            yield text
        if self._in_git is None:
            self._in_git = list(map(Document.decode, await self._bench.git.versions(self._path)))
        for text in self._in_git:
            yield text

    async def _origin_of(self, edit: FileEdit) -> Document | None:
        """The latest text that had what the edit adds, if that is nothing but imports."""
        assert edit.before
        assert edit.after
        added = {clause.identity for clause in dropped(self._path, edit.after, edit.before)}
        if added and only_imports(edit):
            async for earlier in self._texts():
                if not added.isdisjoint(clause.identity for clause in clauses_in(self._path, earlier.plain)):
                    return earlier
        return None

    async def _is_superseded(self, name: str, former: Candidate, mentions: Mentions) -> bool:
        """Whether another file has exchanged that import for another of the name, as in a move to a new library."""

        def has_former(path: Path, text: Document) -> bool:
            return former.is_among(imports_in(path, text.plain))

        texts = await mentions.of({name})
        differing = [
            str(path)
            for path, text in texts.items()
            if not has_former(path, text) and any(clause.name == name for clause in clauses_in(path, text.plain))
        ]
        return any(has_former(*earlier) for earlier in (await self._elsewhere(differing) or {}).items())

    async def _elsewhere(self, files: Collection[str]) -> dict[Path, Document] | None:
        """Those that have changed, as they were last committed, or else as they were opened. None if too many have."""
        bench, wanted = self._bench, set(files) - {str(self._path)}
        buffers = {path: each for path, each in bench.real.buffers.items() if str(path) in wanted and each.earlier}
        texts = {path: buffer.earlier[-1] for path, buffer in buffers.items()}
        on_disk = {file: signature for file in wanted if (signature := bench.scan.files.get(file))}
        if (committed := await bench.git.committed(on_disk, _MAX_CHANGED) if on_disk else {}) is None:
            return None
        texts |= {Path(file): Document.decode(data) for file, data in committed.items()}
        return {path: text for path, text in texts.items() if not text.reads_as(bench.workspace.read_or_empty(path))}


def _is_in(edit: FileEdit, problem: Diagnostic) -> bool:
    """An import that is itself at fault was rightly removed, however long it had been so."""
    line = problem.position.line
    return problem.path == edit.path and any(hunk.new_start <= line < hunk.new_end for hunk in edit.hunks)
