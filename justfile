set positional-arguments

export PATH := justfile_directory() / ".venv/bin:" + env("PATH")
export VIRTUAL_ENV := justfile_directory() / ".venv"

# List the recipes
default:
    @just --list --unsorted

# Install pinned dependencies into .venv, and build recalld into it
build:
    [ -d .venv ] || uv venv --quiet --python python3 .venv
    uv pip install --quiet --requirement requirements-dev.txt
    uv pip install --quiet --no-deps --no-build-isolation --reinstall-package recalld --editable .

# Search an example memory in a scratch home, edit a note, and find the edit
demo: build
    examples/demo.sh

# Run every check
test *pytest_args: build lint
    cargo test --release --locked --workspace --features python
    pytest --numprocesses 3 "$@"

# Measure ranking on labelled sets (docs/ranking.md)
eval *sets: build
    python benches/evaluate.py "$@"

# Run the linters and the type checker
lint:
    ruff check
    ruff format --check
    mypy
    cargo fmt --check
    cargo clippy --locked --workspace --all-targets --features python -- --deny warnings

# Format all code
format:
    ruff check --fix --quiet
    ruff format --quiet
    cargo fmt

# Pin the Python dependencies anew
lock:
    uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 --no-header --no-annotate --upgrade --output-file requirements-dev.txt
