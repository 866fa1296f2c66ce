"""The language servers that we know, and the user's changes to them. Earlier rows answer first."""

from collections.abc import Mapping

from msgspec.structs import replace

from lsp_agent.config.settings import ServerSettings, SettingsError
from lsp_agent.language.provisioning import InstalledServer, installed_servers
from lsp_agent.language.spec import PYTHON, TYPESCRIPT, C, Options, ServerSpec, merged
from lsp_agent.language.toolchains import ENVIRONMENT_FOLDERS, pyright_toolchain, tsserver_toolchain, ty_toolchain

_PYTHON_ROOTS = (
    # Packages that share an environment share a server, so that a change in one is checked in the others.
    (
        *(f"{folder}/{sign}" for folder in ENVIRONMENT_FOLDERS for sign in ("pyvenv.cfg", "conda-meta")),
        *("poetry.lock", "environment.yml", "environment.yaml", "ty.toml", "pyrightconfig.json"),
        r"pyproject.toml: ^\[tool\.(uv\.workspace|ty|pyright|basedpyright)\b",
    ),
    ("pyproject.toml", "setup.py", "setup.cfg"),
)
_USES_RUFF = ("ruff.toml", ".ruff.toml", r"pyproject.toml: ^\[tool\.ruff", ".pre-commit-config.yaml: ruff-format")
_REINSTALL = "It is installed with lsp-agent, so reinstall that."

_PYRIGHT = ServerSpec(
    "pyright",
    ("pyright-langserver", "--stdio"),
    PYTHON,
    "Install it with: npm install -g pyright",
    tested=True,
    role="python",
    chosen_by=("pyrightconfig.json", r"pyproject.toml: ^\[tool\.pyright"),
    stand_in="basedpyright",
    roots=_PYTHON_ROOTS,
    project_program=".venv/bin/pyright-langserver",
    project_files=("pyproject.toml", "pyrightconfig.json"),
    toolchain=pyright_toolchain,
    runs_project_code="its Python interpreter",
    restricted=Options(),
    registers_pull=True,
    knows_only_open=True,
)
_TYPESCRIPT_7 = ServerSpec(
    "typescript",
    ("tsc", "--lsp", "--stdio"),
    TYPESCRIPT,
    "Install it with: npm install -g typescript@7",
    tested=True,
    role="typescript",
    chosen_by=(r'node_modules/typescript/package.json: "version":\s*"([7-9]|\d\d)\.',),
    roots=(("node_modules/typescript",),),
    project_program="node_modules/.bin/tsc",
    project_files=("tsconfig.json", "jsconfig.json", "package.json"),
    runs_project_code="its own TypeScript",
    knows_only_open=True,
    restricted=Options(settings={"typescript": {"disableAutomaticTypeAcquisition": True}}),
)

TESTED = (
    ServerSpec(
        "ty",
        ("ty", "server"),
        PYTHON,
        _REINSTALL,
        tested=True,
        role="python",
        roots=_PYTHON_ROOTS,
        project_files=("pyproject.toml", "ty.toml"),
        # In its default mode it reports nothing for a file that is not open.
        options=Options(settings={"ty": {"diagnosticMode": "workspace"}}),
        section="ty",
        toolchain=ty_toolchain,
        runs_project_code="its Python interpreter and uv",
        restricted=Options({"untrustedWorkspace": True}),
    ),
    _PYRIGHT,
    replace(
        _PYRIGHT,
        name="basedpyright",
        command=("basedpyright-langserver", "--stdio"),
        install="Install it with: pipx install basedpyright",
        chosen_by=(r"pyproject.toml: ^\[tool\.basedpyright",),
        stand_in="pyright",
        project_program=".venv/bin/basedpyright-langserver",
    ),
    ServerSpec(
        "ruff",
        ("ruff", "server"),
        PYTHON,
        _REINSTALL,
        tested=True,
        roots=(_USES_RUFF,),
        formats_only_with=_USES_RUFF,
    ),
    replace(
        _TYPESCRIPT_7,
        name="typescript-language-server",
        command=("typescript-language-server", "--stdio"),
        install="Install it with: npm install -g typescript-language-server typescript@6",
        chosen_by=("node_modules/typescript/lib/tsserver.js",),
        project_program="node_modules/.bin/typescript-language-server",
        toolchain=tsserver_toolchain,
        restricted=Options({"disableAutomaticTypingAcquisition": True}),
        # A second, syntax-only tsserver would answer navigation while the project loads, from one file alone.
        options=Options({"tsserver": {"useSyntaxServer": "never"}}),
    ),
    _TYPESCRIPT_7,
    ServerSpec(
        "gopls",
        ("gopls",),
        (".go",),
        "Install it with: go install golang.org/x/tools/gopls@latest",
        tested=True,
        roots=(("go.work",), ("go.mod",)),
        project_files=("go.mod", "go.work"),
        options=Options(settings={"gopls": {"pullDiagnostics": True}}),
        section="gopls",
        runs_project_code="the Go toolchain and modules that it names, after downloading them",
        restricted=Options(environment={"GOTOOLCHAIN": "local", "GOPROXY": "off"}),
        pushes_all=True,
    ),
    ServerSpec(
        "rust-analyzer",
        ("rust-analyzer",),
        (".rs",),
        "Install it with: rustup component add rust-analyzer",
        tested=True,
        roots=((r"Cargo.toml: ^\[workspace",), ("Cargo.toml",)),
        project_files=("Cargo.toml",),
        section="rust-analyzer",
        runs_project_code="its build scripts and macros, and cargo check",
        restricted=Options(
            settings={
                "rust-analyzer": {
                    "cargo": {"buildScripts": {"enable": False}},
                    "procMacro": {"enable": False},
                    "checkOnSave": False,
                }
            },
            environment={"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0"},
        ),
        # Each of these can name a program for cargo or the server to run.
        unrestrictable=(
            *(".cargo/config.toml", ".cargo/config", "rust-analyzer.toml", "rust-project.json", ".rust-project.json"),
            *("rust-toolchain.toml: path", "rust-toolchain: path|/"),
        ),
        announces_quiet=True,
        builds=True,
    ),
    ServerSpec(
        "clangd",
        # Without the first flag, a file sees an edited header only once that is saved.
        ("clangd", "--use-dirty-headers", "--rename-file-limit=0"),
        C,
        "Install clangd with your system's package manager.",
        tested=True,
        roots=(("compile_commands.json", "build/compile_commands.json", "compile_flags.txt", ".clangd"),),
        project_files=("compile_commands.json", "compile_flags.txt", ".clangd"),
        knows_only_open=True,
        headers=(".h", ".hh", ".hpp", ".hxx"),
    ),
)


def _untested(command: str, extensions: str, roots: str = "", runs: str | None = "its build tools") -> ServerSpec:
    """Nobody has checked what these run, so most wait for trust."""
    words = tuple(command.split())
    return ServerSpec(words[0], words, tuple(extensions.split()), roots=(tuple(roots.split()),), runs_project_code=runs)


UNTESTED = (
    _untested("jdtls", ".java", "settings.gradle settings.gradle.kts pom.xml"),
    _untested("kotlin-lsp --stdio", ".kt .kts", "settings.gradle settings.gradle.kts pom.xml"),
    _untested("csharp-ls", ".cs"),
    _untested("sourcekit-lsp", ".swift", "Package.swift"),
    _untested("ruby-lsp", ".rb", "Gemfile", "its gems"),
    _untested("intelephense --stdio", ".php", "composer.json", None),
    _untested("lua-language-server", ".lua", ".luarc.json", "the plugins that it configures"),
    _untested("zls", ".zig", "build.zig"),
    _untested("dart language-server", ".dart", "pubspec.yaml", "its analyzer plugins"),
    _untested("elixir-ls", ".ex .exs", "mix.exs"),
    _untested("haskell-language-server-wrapper --lsp", ".hs", "cabal.project stack.yaml"),
    _untested("ocamllsp", ".ml .mli", "dune-project"),
    _untested("bash-language-server start", ".sh .bash", runs=None),
)

_LANGUAGE_IDS = {
    **dict.fromkeys(PYTHON, "python"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".cc", ".cxx", ".hh", ".hpp", ".hxx"), "cpp"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
    ".rs": "rust",
    ".h": "c",
    ".kt": "kotlin",
    ".cs": "csharp",
    ".rb": "ruby",
    ".ex": "elixir",
    ".hs": "haskell",
    ".ml": "ocaml",
    ".sh": "shellscript",
}


def language_id(suffix: str, editors: str | None) -> str:
    """Ours where we have one, as editors name some languages differently from the servers."""
    return _LANGUAGE_IDS.get(suffix) or editors or suffix[1:]


def configured_servers(overrides: Mapping[str, ServerSettings]) -> list[ServerSpec]:
    specs = {spec.name: spec for spec in (*TESTED, *UNTESTED)}
    for name, installed in installed_servers().items():
        specs[name] = _provisioned(specs, name, installed)
    for name, override in overrides.items():
        if not override.enabled:
            specs.pop(name, None)
        elif name in specs or (override.command and override.extensions):
            specs[name] = _overridden(specs.get(name) or ServerSpec(name, (), ()), override)
        else:
            raise SettingsError(f"`servers.{name}` is not built in, so it needs `command` and `extensions`.")
    return list(specs.values())


def _provisioned(specs: Mapping[str, ServerSpec], name: str, installed: InstalledServer) -> ServerSpec:
    """It takes over the row of its name, or else stands in for the built-in server of its language."""
    spec = specs.get(name) or ServerSpec(name, (), tuple(installed.extensions), runs_project_code="its build tools")
    if name not in specs and (rival := next((s for s in specs.values() if spec.extensions[0] in s.extensions), None)):
        spec = replace(spec, role=rival.role or rival.name, roots=rival.roots)
    options = replace(spec.options, environment=installed.environment)
    return replace(spec, command=tuple(installed.command), options=options)


def _overridden(spec: ServerSpec, override: ServerSettings) -> ServerSpec:
    options = spec.options
    return replace(
        spec,
        chosen=True,
        command=tuple(override.command or spec.command),
        project_program=None if override.command else spec.project_program,
        extensions=tuple("." + suffix.lstrip("*.") for suffix in override.extensions or spec.extensions),
        roots=(tuple(override.roots),) if override.roots else spec.roots,
        runs_project_code=spec.runs_project_code or ("code" if override.runs_project_code else None),
        options=Options(
            merged(options.initialization, override.initialization),
            merged(options.settings, override.settings),
            merged(options.environment, override.environment),
        ),
    )
