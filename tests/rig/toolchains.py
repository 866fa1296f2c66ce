"""The real language servers, each with a small project in which one function has a caller in another file."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from tests.rig.project import real_program
from tests.rig.samples import SHOP, edit


@dataclass
class Family:
    files: dict
    library: str
    caller: str
    parameter: tuple[str, str]
    """An edit to the library that adds a parameter to `total`."""
    body: tuple[str, str]
    """A harmless edit to the library."""
    name: str = "total"

    def break_the_caller(self):
        return edit(self.library, *self.parameter)

    def mend(self):
        return edit(self.library, *reversed(self.parameter))

    def change_harmlessly(self):
        return edit(self.library, *self.body)


PYTHON = Family(SHOP, "prices.py", "checkout.py", ("items: list[int]", "items: list[int], tax: int"), ("sum(", "max("))
TYPESCRIPT = Family(
    {
        "tsconfig.json": '{"compilerOptions": {"strict": true}}',
        "prices.ts": "export function total(cents: number): number {\n  return cents + 1;\n}\n",
        "checkout.ts": 'import { total } from "./prices";\n\n'
        'export function pay() {\n  return "😀é".length + total(1);\n}\n',
    },
    "prices.ts",
    "checkout.ts",
    ("cents: number", "cents: number, tax: number"),
    ("+ 1", "+ 2"),
)
GO = Family(
    {
        "go.mod": "module shop\n\ngo 1.21\n",
        "prices/prices.go": "package prices\n\nfunc Total(cents int) int {\n\treturn cents + 1\n}\n",
        "checkout.go": 'package shop\n\nimport "shop/prices"\n\n'
        'func pay() int {\n\treturn len("😀é") + prices.Total(1)\n}\n',
    },
    "prices/prices.go",
    "checkout.go",
    ("cents int", "cents int, tax int"),
    ("+ 1", "+ 2"),
    "Total",
)
RUST = Family(
    {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub mod checkout;\npub mod prices;\n",
        "src/prices.rs": "pub fn total(cents: usize) -> usize {\n    cents + 1\n}\n",
        "src/checkout.rs": 'use crate::prices::total;\n\npub fn pay() -> usize {\n    "😀é".len() + total(1)\n}\n',
    },
    "src/prices.rs",
    "src/checkout.rs",
    ("cents: usize", "cents: usize, _tax: usize"),
    ("+ 1", "+ 2"),
)
C = Family(
    {
        "prices.h": "static inline int total(int cents) {\n  return cents + 1;\n}\n",
        "checkout.c": '#include "prices.h"\n\nint pay(void) {\n  return sizeof("😀é") + total(1);\n}\n',
    },
    "prices.h",
    "checkout.c",
    ("int cents", "int cents, int tax"),
    ("+ 1", "+ 2"),
)


@dataclass
class Toolchain:
    family: Family
    command: list[str]
    companions: list[str] = field(default_factory=list)
    files: dict = field(default_factory=dict)

    def set_up(self, project):
        """Put this server, and no rival of it, on the project's PATH, with nothing allowed onto the network."""
        folder = project.home / "bin"
        folder.mkdir(exist_ok=True)
        for name in [self.command[0], *self.companions]:
            if name != "ty" and not (folder / name).exists():
                (folder / name).symlink_to(Path(real_program(name)).resolve())
        project.environment["PATH"] = os.pathsep.join([str(folder), project.environment["PATH"]])
        project.environment |= {
            "GOPROXY": "off",
            "GOTOOLCHAIN": "local",
            "CGO_ENABLED": "0",
            "CARGO_NET_OFFLINE": "true",
        }
        project.write(self.family.files | self.files)
        return self.family


TOOLCHAINS = {
    "ty": Toolchain(PYTHON, ["ty", "server"]),
    "pyright": Toolchain(PYTHON, ["pyright-langserver", "--stdio"], ["node"], {"pyrightconfig.json": "{}"}),
    "basedpyright": Toolchain(
        PYTHON, ["basedpyright-langserver", "--stdio"], [], {"pyproject.toml": "[tool.basedpyright]\n"}
    ),
    "typescript": Toolchain(TYPESCRIPT, ["tsc", "--lsp", "--stdio"], ["node"]),
    "typescript-language-server": Toolchain(TYPESCRIPT, ["typescript-language-server", "--stdio"], ["node"]),
    "gopls": Toolchain(GO, ["gopls"], ["go"]),
    "rust-analyzer": Toolchain(RUST, ["rust-analyzer"], ["cargo", "rustc"]),
    "clangd": Toolchain(C, ["clangd", "--use-dirty-headers"]),
}
