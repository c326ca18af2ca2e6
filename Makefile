PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# On every core, and even where bytecode writing is off: without it Sonnet takes 17 s to import.
# Some packages hold files that are not meant to compile.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j0 .venv/lib || true
PYTEST := $(BIN)/python -m pytest --quiet --numprocesses=2 --ignore=tests/football
DEMO := runs/demo

.PHONY: setup unity football demo test test-long test-football lint format docs bazel

setup: .venv/.everything

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("mrl needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.base: setup.py constraints.txt | $(BIN)/python
	$(INSTALL) '.[browser]'
	$(COMPILE)
	@touch $@

.venv/.everything: setup.py constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,browser,kaggle,pettingzoo,gymnasium,minatar,atari,openspiel,ray,tensorboard,tune]'
	$(COMPILE)
	@touch .venv/.base $@

unity: .venv/.base
	$(BIN)/mrl setup --part=unity

football: .venv/.base
	$(BIN)/mrl setup --part=football

demo: .venv/.base
	$(BIN)/mrl train --env=bsuite:catch/0 --agent=mcts --num_episodes=200 --eval_episodes=10 --run_dir=$(DEMO)/catch_mcts --overwrite
	$(BIN)/mrl train --env=bsuite:catch/0 --agent=dqn --num_episodes=2000 --run_dir=$(DEMO)/catch_dqn --overwrite
	$(BIN)/mrl train --env=connectx --agent=dqn --opponent=random --minutes=0.25 --run_dir=$(DEMO)/connectx_dqn --overwrite
	$(BIN)/mrl train --env=connectx --agent=alphazero --minutes=0.5 --eval_episodes=40 --run_dir=$(DEMO)/connectx_alphazero --overwrite
	$(BIN)/mrl report $(addprefix --run_dir=$(DEMO)/,catch_mcts catch_dqn connectx_dqn connectx_alphazero) --out=$(DEMO)/report.html
	@echo 'Now play against AlphaZero in your browser:'
	@echo '$(BIN)/mrl play --browser --env=connectx --fighter=human --fighter=$(DEMO)/connectx_alphazero'

test: .venv/.everything
	$(PYTEST) --dist=worksteal -m 'not long'

test-football: .venv/.everything football
	$(BIN)/python -m pytest --quiet tests/football

test-long: .venv/.everything unity
	$(PYTEST) --dist=loadfile -m long

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python scripts/check_build.py

format: .venv/.everything
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: .venv/.everything
	$(BIN)/mkdocs build --strict

bazel: .venv/.base
	scripts/bazel_offline.sh
