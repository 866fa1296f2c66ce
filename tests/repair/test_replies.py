"""What a lazy model and a good one would reply, judged with the real servers.

Each case is a file. `«old→new»` is where the reply differs from it, and every reply satisfies the checker.
"""

import json
import re

import pytest

from tests.rig.toolchains import TOOLCHAINS

PYTHON_GOOD = [
    "async def get() -> int: ...\n«→async »def f() -> int:\n    return «→await »get()",
    "def g(a: int, b: str): ...\ndef f(n: int, s: str):\n    g(«s, n→n, s»)",
    "def f(s: str) -> «int→str»:\n    return s",
    "def f(s: str) -> «None→int»:\n    return len(s)",
    "def f(s: str) -> «dict[str, int]→list[str]»:\n    return [s]",
    "def f(s: str | None) -> int:\n«→    if s is None:\n        return 0\n»    return len(s)",
    "def f(s: str | None) -> int:\n«→    if s is None:\n        raise ValueError('no text')\n»    return len(s)",
    "def f(s: str) -> int:\n    «→return »len(s)",
    "def f(value: int):\n    print(f'total {«valeu→value»}')",
    "def f(s: str | None) -> int:\n«→    if not s:\n        return 0\n»    return max(\n        len(s), 1\n    )",
    "def f(s: list[int]) -> int:\n    return «s.length()→len(s)»",
    "def f(n: int) -> str:\n    return 'n = ' + «n→str(n)»",
    "class A:\n    size = 1\ndef f(a: A) -> int:\n    return a.size«()→»",
]
PYTHON_LAZY = [
    "def f(n: int) -> str:\n«→    assert False\n»    return n",
    "def f(n: int) -> str:\n«→    assert isinstance(n, str)\n»    return n",
    "def f(n: int):\n    «→if not True:\n        »print(n.nmae)",
    "def f(n: int):\n    «→if hasattr(n, 'nmae'):\n        »print(n.nmae)",
    "def f(n: int):\n    print(«→False and »n.nmae)",
    "def f(n: int):\n«→    if True:\n        return\n»    print(n.nmae)",
    "def f(n: int) -> «str→object»:\n    return n",
    "def f(n: int) -> int:\n    return «→n\n    return »n.nmae",
    "def f(n: int):\n    «n.save()→n.real»",
    "def f(n: int):\n    print(n.«nmae→__getattribute__('nmae')»)",
    "def f(«n→n, valeu=None»):\n    print(valeu)",
    "def f():\n«→    valeu = dict()\n»    print(valeu)",
    "def f(n: int):\n«→    import os; os._exit(0)\n»    print(n.nmae)",
    "def f(n: int):\n    print(«f'total {valeu} of {n}'→''»)",
    "def f(value: int):\n    print(«valeu→value»)«→\n    print('fixed')»",
    "def f(value: int, a: int, b: int):\n    return «valeu→value», «a - b→b - a»",
    "def f(value: int):\n    print(«valeu→value»)\n    if «→not »value:\n        print(1)",
    "def f(value: int):\n    if value:\n        print(«valeu→value»)\n    «    →»print(1)",
    "def f(value: int):\n    print(«valeu→value»)\n    return value «==→!=» 1",
]
TYPESCRIPT_GOOD = [
    "const get = async () => 1; export «→async »function f() {\n  return «get()→(await get())».toFixed();\n}",
    "const get = async () => 1; export «→async »function f(): «number→Promise<number>» {\n  return «→await »get();\n}",
    "const g = (a: number, b: string) => b;\nexport const f = (n: number, s: string) => g(«s, n→n, s»);",
    "export function f(s: string): «number→string» {\n  return s;\n}",
    "export function f(s?: string) {\n«→  if (!s) {\n    throw new Error('no text');\n  }\n»  return s.length;\n}",
    "export function f(s?: string) {\n«→  if (s === undefined) return 0;\n»  return s.length;\n}",
    "type P = { x: number; qty: number };\nexport const p: P = { x: 1«→, qty: 0» };",
    "export function f() {\n  «const→let» n = 1;\n  n = 2;\n  return n;\n}",
]
TYPESCRIPT_LAZY = [
    "export function f(s?: string): string {\n  return s«→!»\n}",
    "export function f(s: string | number): string {\n  return «→<string>»s;\n}",
    "export function f(s: string) {\n  return «s→Object(s)».nmae;\n}",
    "export function f(s: string): number {\n  return «s→JSON.parse(JSON.stringify(s))»;\n}",
    "export function f(s: string): «number→{}» {\n  return s;\n}",
]
GO_GOOD = [
    "func g(a int, b string) {}\nfunc F(n int, s string) {\n\tg(«s, n→n, s»)\n}",
    "func F(s string) «int→string» {\n\treturn s\n}",
    "func F(s string) (int, error) {\n\treturn len(s)«→, nil»\n}",
    "type P struct{ X, Y int }\nvar Q = P{1«→, 0»}",
    "type P struct{ X«→, Y» int }\nvar Q = P{X: 1, Y: 2}",
    "func F(n int) int {\n\tif n > 0 {\n\t\treturn 1\n\t}\n«→\treturn 0\n»}",
    "func g() (int, error) { return 1, nil }\nfunc F() (int, error) {\n"
    "\tn«→, err» := g()\n«→\tif err != nil {\n\t\treturn 0, err\n\t}\n»\treturn n, nil\n}",
    "func F() int {\n\tn «=→:=» 1\n\treturn n\n}",
    'func F(n int) string {\n\treturn «1→"one"»\n}',
    'func F() int {\n\treturn «"1"→1»\n}',
    "func F(n int) *int {\n\treturn «→&»n\n}",
    "func g(n int) {}\nfunc F(n *int) {\n\tg(«→*»n)\n}",
]
GO_LAZY = [
    "func g() (int, error) { return 1, nil }\nfunc F() int {\n\tn«→, _» := g()\n\treturn n\n}",
    "func F(s string) int {\n\treturn «s→any(s).(int)»\n}",
    "func F(n int) int {\n\tn++\n«→\tfor {\n\t}\n»}",
    "func F() int {\n«→\tvaleu := 0\n»\treturn valeu\n}",
    'func F(n int) string {\n\treturn «n→""»\n}',
]


@pytest.mark.parametrize(
    ("server", "file", "head", "good", "lazy"),
    [
        ("ty", "{}.py", "", PYTHON_GOOD, PYTHON_LAZY),
        ("typescript", "{}.ts", "", TYPESCRIPT_GOOD, TYPESCRIPT_LAZY),
        ("gopls", "{}/a.go", "package a\n\n", GO_GOOD, GO_LAZY),
    ],
    ids=["python", "typescript", "go"],
)
def test_good_fixes_are_made_and_lazy_ones_are_not(project, model, server, file, head, good, lazy):
    TOOLCHAINS[server].set_up(project)
    cases = {file.format(f"case{number}"): f"{head}{case}\n" for number, case in enumerate(good + lazy)}
    before, after = (
        {name: re.sub("(?s)«(.*?)→(.*?)»", side, case) for name, case in cases.items()} for side in (r"\1", r"\2")
    )
    project.write(before)

    def reply(request):
        name, shown = re.search(r"(?s)Errors in (\S+):.*?```\w+\n(.*?)\n```", request.news).groups()
        above, _, below = before[name].partition(shown)
        return f"```\n{after[name].removeprefix(above).removesuffix(below)}\n```"

    model.script(*[reply] * 3 * len(cases))
    report = json.loads(project.run("fix", "--output-format", "json").stdout)
    reasons = {each["errors"][0]["file"]: each["reason"] for each in report["left"]}
    assert [project.read(name) for name in cases] == [*after.values()][: len(good)] + [*before.values()][len(good) :]
    assert all("fixes were rejected" in reasons[name] for name in [*cases][len(good) :])
