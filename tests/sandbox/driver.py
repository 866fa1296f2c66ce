"""Run commands through `Sandbox`, one JSON request a line. As a process, it can be given another system's limits."""

import asyncio
import json
import os
import sys
import time
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.guard.sandbox.sandbox import Sandbox
from lsp_agent.system.processes import Processes


@cache
class Bounds:
    def __init__(self, description):
        described = json.loads(description)
        for name in ("hidden", "hidden_beside", "read_only", "readable", "writable"):
            setattr(self, name, [Path(path) for path in described.get(name, ())])
        self.hosts = described.get("hosts", {})
        self.host_rules = frozenset(self.hosts.values())

    def shield(self, path):
        name = os.path.basename(path)
        if name in (".env", "secrets") or name.endswith(".pem"):
            return "hidden"
        return "read-only" if name in (".git", ".lsp-agent", ".mcp.json") else None

    def may_shield(self, names):
        return True

    def restricts_edits(self, path):
        return False

    def judge_host(self, protocol, host, port):
        matches = (verdict for url, verdict in self.hosts.items() if fnmatch(f"{protocol}://{host}:{port}", url))
        return next(matches, None)


async def run(sandbox, processes, script, bounds, background=False, kill_at=None, **granted):
    started = time.perf_counter()
    grant = Grant(**{name: v if isinstance(v, bool) else tuple(map(Path, v)) for name, v in granted.items()})
    confined = await sandbox.confine(["bash", "-c", script], grant, Bounds(json.dumps(bounds)))
    output = bytearray()

    def collect(data):
        output.extend(data)
        if kill_at and kill_at.encode() in output:
            child.kill()

    child = await processes.spawn(confined.command, Path.cwd(), collect, variables=confined.variables)
    if background:
        return {}
    code = await child.wait()
    text = confined.redact(bytes(output)).decode().rstrip()
    note = " ".join([*await confined.put_right(), *confined.explain(code, text)])
    return {"code": code, "output": text, "note": note, "seconds": time.perf_counter() - started}


async def main():
    processes = Processes(["LSP_AGENT_API_KEY"])
    sandbox = Sandbox(Path.cwd(), processes)
    problem = await sandbox.problem()
    print(json.dumps({"problem": problem, "name": sandbox.name, "temp": str(sandbox.temp), "pid": os.getpid()}))
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(await run(sandbox, processes, **json.loads(line))))
    await sandbox.close()
    await processes.close()


if __name__ == "__main__":
    asyncio.run(main())
