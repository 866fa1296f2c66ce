PYTHON ?= python3
RUNS ?= 5
BIN := .venv/bin

.PHONY: demo faults lint release-check scale speed suite test users-files vsix

# One of the example's errors takes a model, so without a key `fix` exits with 1.
demo: .venv/.product
	copy=$$(mktemp -d) && cp -R examples/shop $$copy && { $(BIN)/lsp-agent fix --cwd $$copy/shop; status=$$?; rm -r $$copy; test $$status -le 1; }

test: lint
	$(BIN)/pytest -q -n auto

faults: .venv/.dev
	FAULTS=full $(BIN)/pytest -q -n auto --timeout 1800 -rP --show-capture=stdout tests/faults \
		tests/text/test_patches.py tests/extensions/test_frontmatter.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports --no-logo

# PYTHONS="python3.11 python3.15" chooses the interpreters to install into.
release-check: .venv/.dev
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/pytest -q tests/release/installed.py tests/release/test_imports.py tests/release/test_completion.py

users-files: .venv/.dev
	$(BIN)/pytest -q tests/release/test_users_files.py

# PEERS=DIR is where the other agents and pyright are installed. A row that fails does not stop the others.
speed: .venv/.dev
	$(if $(PEERS),,$(error Give PEERS=DIR, as docs/performance.md explains))
	status=0; for project in small large; do \
		$(BIN)/python -m eval.speed --project $$project --runs $(RUNS) --peers "$(PEERS)" || status=1; \
		$(BIN)/python -m eval.proxy --project $$project --runs $(RUNS) --pyright "$(PEERS)/node_modules/.bin/pyright-langserver" || status=1; \
	done; exit $$status

scale: .venv/.dev
	$(BIN)/python -m eval.scale

# With MODEL=PROVIDER/MODEL and its key, that model tries the tasks. Without, their solutions are replayed.
suite: .venv/.dev
	$(BIN)/python -m eval.suite $(if $(MODEL),run --model $(MODEL),replay)

vsix: dist/lsp-agent.vsix

# The extension carries the server's wheel, which its first run offers to install.
dist/lsp-agent.vsix: editors/vscode/node_modules/.installed pyproject.toml \
		$(shell find lsp_agent editors/vscode \( -name node_modules -o -name dist -o -name __pycache__ \) -prune -o -type f -print) | $(BIN)/python
	rm -rf editors/vscode/dist
	mkdir -p dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir editors/vscode/dist/server .
	cd editors/vscode && npm run --silent package

editors/vscode/node_modules/.installed: editors/vscode/package.json
	cd editors/vscode && npm install --silent --ignore-scripts
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml $(wildcard editors/helix/*.toml) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
