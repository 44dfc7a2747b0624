set positional-arguments

export PATH := justfile_directory() / ".venv/bin:" + env("PATH")
# Every test starts Python, and pytest keeps its rewritten test modules as bytecode too.
unexport PYTHONDONTWRITEBYTECODE
export VIRTUAL_ENV := justfile_directory() / ".venv"

# List the recipes
default:
    @just --list --unsorted

# Install pinned dependencies into .venv, and build recalld into it
build $RECALLD_PROFILE="release":
    [ -d .venv ] || uv venv --quiet --python python3 .venv
    uv pip install --quiet --compile-bytecode --requirement requirements-dev.txt
    MATURIN_PEP517_ARGS="--profile $RECALLD_PROFILE" \
        uv pip install --quiet --no-deps --no-build-isolation --reinstall-package recalld --editable .
    python -m compileall -q python

# Search an example memory in a scratch home, edit a note, and find the edit
demo: (build "dev")
    examples/demo.sh

# Run the checks, and the Rust and Python tests
test *pytest_args: prepare-tests check
    pytest --numprocesses 5 --dist loadfile --no-loadscope-reorder -ra "$@"

# Try the viewer in Chromium
test-browser *pytest_args: prepare-tests
    pytest tests/frontends/viewer -m browser -ra "$@"

# Build the wheel, and try it as users install it, on the oldest and the newest Python
test-install *pytest_args: (build "dev")
    rm -rf target/shipped
    CARGO_TARGET_DIR="$PWD/target/shipping" uv build --quiet --wheel --out-dir target/shipped
    pytest tests/install -m install -ra --wheel="$(echo "$PWD"/target/shipped/*.whl)" "$@"

# Install the real agents, and run each against a mock model (docs/guides/agents.md)
test-hosts *pytest_args: (build "dev")
    mkdir -p target/hosts
    cp tests/hosts/package.json target/hosts/
    npm install --prefix target/hosts --no-audit --no-fund --no-package-lock --engine-strict
    pytest tests/hosts tests/features/sync -m hosts -ra --hosts="$PWD/target/hosts/node_modules/.bin" "$@"

# Run the slow fault tests, and mixed writes and searches for that many minutes
soak minutes="20": build
    pytest -m soak --no-fork-server -ra --soak-minutes "$1"

[parallel]
[private]
prepare-tests: (build "dev") test-programs

# Install the programs that tests drive, where that needs no password
[private]
test-programs:
    #!/bin/sh
    missing=
    for pair in bwrap:bubblewrap vim:vim zsh:zsh fish:fish systemd-analyze:systemd \
        chromium-headless-shell:chromium-headless-shell; do
        command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
    done
    [ -n "$missing" ] || exit 0
    [ "$(id -u)" = 0 ] || as_root="sudo -n"
    if command -v apt-get >/dev/null && $as_root apt-get update -qq; then
        $as_root apt-get install -qq --yes --no-install-recommends $missing >/dev/null && exit
    fi
    echo "Tests that need these programs will be skipped:$missing"

# Measure speed and memory beside qmd, the floor and ripgrep, on a large set (docs/internals/figures.md)
bench *arguments: build
    uv pip install --quiet --group bench
    python benches/speed.py "$@"

# Plot search time and memory against size, up to three copies of a set
bench-growth set: build
    uv pip install --quiet --group bench
    python benches/growth.py "$1"

# Time the reranker beside onnxruntime's int8
bench-reranker set: build
    uv pip install --quiet onnxruntime
    python benches/reranker.py "$1"

# Measure the viewer's search beside `recall search`
bench-viewer set: build
    python benches/viewer.py "$1"

# Make the README's picture of the viewer anew
screenshot: (build "dev") test-programs
    python benches/screenshot.py

# Measure how well `remember` notices outdated facts
bench-facts *pairs: build
    python benches/fact_changes.py benches/fact_pairs/*.jsonl "$@"

# What review shows on labelled workspaces; with no collections, the time of a batch
bench-review *arguments: build
    python benches/review_batches.py "$@"

# Measure what a history of 100,000 changes costs
bench-history: build
    python benches/history_size.py

# Measure what 200 groups cost
bench-groups: build
    python benches/many_groups.py

# Measure what 200 projects cost
bench-projects: build
    python benches/many_projects.py

# Fuzz the chunker, the query parser, the frame decoder and the transcript reader
fuzz seconds="600": build
    uv pip install --quiet --group fuzz
    benches/fuzz/native.sh chunker "$1"
    benches/fuzz/native.sh query "$1"
    python benches/fuzz/frames.py "$1"
    python benches/fuzz/transcripts.py "$1"

# Measure ranking on labelled sets (docs/internals/ranking.md)
eval *sets: build
    python benches/evaluate.py "$@"

# Fit the weights of ranking to labelled sets (docs/internals/ranking.md)
fit *arguments: build
    python benches/fit.py "$@"

# Measure names, aliases and links on Obsidian vaults
eval-vault *vaults: build
    python benches/vault.py "$@"

# Build a portable wheel for this platform into dist/, and try it
wheel:
    build_backend/wheel.sh

# Measure importing a 200 MB transcript, and a Stop hook on it
bench-transcript *options: build
    python benches/large_transcript.py "$@"

# Check that the cost of importing and archiving is linear
bench-sessions *options: build
    python benches/many_sessions.py "$@"

# Check that checkpoint, thread, log and wake cost the same in a memory of ten times the size
bench-steady *options: build
    python benches/steady_work.py "$@"

# Run the summariser against a real Ollama, through both of its APIs
ollama program="ollama": build
    python benches/ollama_summary.py "$1"

# Run every check but the Python tests
[parallel]
check: check-python check-rust

[private]
check-python:
    ruff check
    ruff format --check
    mypy
    lint-imports

# Clippy compiles the tests itself: `cargo clippy` would go through every dependency again.
[private]
check-rust:
    cargo fmt --check
    RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=--deny=warnings \
        cargo test --locked --workspace --features python

# Format all code
format:
    ruff check --fix --quiet
    ruff format --quiet
    cargo fmt

# Write docs/reference and the client's lists anew from the code
generate:
    python build_backend/client_table.py
    python docs/reference/generate.py

# Pin the Python dependencies anew
lock:
    uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 --no-header --no-annotate --upgrade --output-file requirements-dev.txt

# Run the same commands through real qmd and through recalld, and compare them
compare-qmd: build
    python benches/compare_qmd.py

# Compare our merge with git's, on the commits of real memories
bench-merge *repositories: build
    python benches/merge_replay.py "$@"

# Take three machines that sync through 10,000 random operations
bench-sync *arguments: build
    PYTHONPATH=tests python benches/sync_soak.py "$@"
