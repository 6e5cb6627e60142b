# Each target sets up what it needs in .venv. Only Python 3.11 or later and make have to be there.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow bench lint studio notebook constraints
.PRECIOUS: .venv/with-%

# With a server's model, the demo needs no embedded engine.
SERVED := $(and $(filter --model --model=%,$(ARGS)),$(if $(filter local local:% --model=local%,$(ARGS)),,yes))

demo: $(if $(SERVED),.venv/core,.venv/engine .venv/with-local)
	$(BIN)/planroute demo $(ARGS)

test: .venv/with-dev
	@$(BIN)/python -m compileall -q planroute  # many tests start a process
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

# The embedded model, the notebooks, Studio, installs, kills, real servers and the benchmarks' engines.
test-slow: .venv/with-dev .venv/with-local .venv/with-studio .venv/with-aegra .venv/environments
	$(BIN)/pytest -m slow $(ARGS)

# Half an hour on the embedded model, which resumes; then a quarter of an hour on a scripted one. It fails if a goal is missed.
bench: .venv/with-dev .venv/with-local
	$(BIN)/python -m benchmarks.success --out runs/success-$(shell git rev-parse --short HEAD).jsonl
	$(BIN)/python -m benchmarks.peers

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

studio: .venv/with-local .venv/with-studio
	LANGGRAPH_CLI_NO_ANALYTICS=1 $(BIN)/langgraph dev $(ARGS)

notebook: .venv/with-local .venv/with-notebook
	$(BIN)/jupyter lab notebooks/four_modes.ipynb $(ARGS)

constraints: $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "planroute needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

# After the core, so that an index which cannot be reached is not taken for a missing wheel.
.venv/engine: .venv/core
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --no-deps \
		--only-binary :all: mistralrs || { \
		echo "The embedded engine, mistralrs, has no wheel for this machine, as on Intel Macs and Alpine."; \
		echo "Run the demo on a model server, such as Ollama:"; \
		echo '  make demo ARGS="--model openai:qwen3 --base-url http://localhost:11434/v1"'; \
		exit 2; } >&2
	@touch $@

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@

# WebArena's own packages pin versions that the other extras rule out.
.venv/environments: .venv/with-alfworld .venv/with-swebench .venv/with-miniwob .venv/with-webarena
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps \
		browsergym-webarena==0.14.3 libwebarena==0.0.4 text-generation==0.7.0
	@touch $@
