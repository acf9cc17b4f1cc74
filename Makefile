PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
COMPILE_LOOPS := $(BIN)/python -m mimolink.rpc.server.warming
PROTOC ?= $(BIN)/python -m grpc_tools.protoc
STUBS ?= .
CONTAINER_ENGINE ?= docker
TEST_FLAGS ?= --numprocesses 2 --dist loadfile --no-loadscope-reorder
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo install test test-oldest test-wheel test-containers lint proto bench

demo: .venv/.runtime  ## Send CSI and a photograph through two service processes. No torch.
	$(BIN)/mimolink demo

install: .venv/.everything  ## The services, the trainer, and the tools for development.
	$(COMPILE_LOOPS)

test: install
	$(BIN)/pytest $(TEST_FLAGS) -m 'not load'
	$(BIN)/pytest -m load $$(grep -rl --include='*.py' mark.load tests)

test-oldest: build/oldest.txt  ## The tests, with each dependency at its lower bound.
	$(PYTHON) -m venv --upgrade-deps build/oldest
	build/oldest/bin/pip install --quiet --constraint $< --editable '.[train,hevc,sionna]' --group dev
	build/oldest/bin/pytest $(TEST_FLAGS) -m 'not load'

test-wheel: build/oldest.txt | $(BIN)/pip  ## The demo from a wheel, outside the checkout, at those bounds.
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir "$$folder" . && \
	$(PYTHON) -m venv --without-pip "$$folder/venv" && \
	$(BIN)/pip --python "$$folder/venv/bin/python" install --quiet --no-compile --constraint $< \
		"$$(echo "$$folder"/*.whl)[cpu]" && \
	cd "$$folder" && venv/bin/mimolink demo

test-containers: install  ## The Compose stack, for real. Needs Docker or Podman. Not part of CI.
	CONTAINER_ENGINE=$(CONTAINER_ENGINE) $(BIN)/pytest --verbose tests/deploy/containers.py

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: install  ## Regenerate the stubs in mimolink/v1.
	$(PROTOC) -Iproto --python_out=$(STUBS) --pyi_out=$(STUBS) \
		--grpc_python_out=$(STUBS) proto/mimolink/v1/*.proto

bench: install  ## Us beside MLServer and PyTriton. Run it on an idle machine.
	$(BIN)/python -m benchmarks.serving $(BENCH_FLAGS)

$(BIN)/pip:
	@$(PYTHON) deploy/check_system.py
	@$(PYTHON) -m venv .venv || \
		{ echo "error: Python's venv module is missing. On Debian: apt install python3-venv"; exit 1; }
	$(BIN)/pip install --quiet 'pip>=25.1'

build/oldest.txt: pyproject.toml
	@mkdir -p build
	grep -oE '[a-z0-9-]+>=[0-9.]+' $< | sed 's/>=/==/' > $@

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[cpu]'
	$(COMPILE_LOOPS)
	@touch $@

.venv/.everything: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[cpu,train,hevc,sionna]' --group dev
	@touch $@
