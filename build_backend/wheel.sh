#!/bin/sh
# Builds a wheel that runs on other machines of this kind, installs it, and searches with it.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
uv venv --quiet --python python3 "$scratch/build"
uv pip install --quiet --python "$scratch/build" "maturin>=1.9,<2" ziglang
export CARGO_TARGET_DIR="$PWD/target/wheel"

if [ "$(uname)" = Darwin ]; then
    # Containers on a Mac run Linux, so a group's endpoint needs that client too.
    linux=$(uname -m | sed s/arm64/aarch64/)-unknown-linux-musl
    rustup target add "$linux"
    RUSTFLAGS="-C linker=rust-lld" cargo build --release --locked --package recall --target "$linux"
    export RECALLD_LINUX_CLIENT="$CARGO_TARGET_DIR/$linux/release/recall" MACOSX_DEPLOYMENT_TARGET=11.0
    options=""
else
    # zig links against an old glibc, with no container to build in. The client is static already.
    options="--zig --compatibility manylinux_2_28"
fi
PATH="$scratch/build/bin:$PATH" MATURIN_PEP517_ARGS="$options" \
    uv build --quiet --wheel --no-build-isolation --python "$scratch/build" --out-dir "$scratch/dist"

uv venv --quiet --python python3 "$scratch/user"
uv pip install --quiet --python "$scratch/user" "$scratch"/dist/*.whl
mkdir -p dist "$scratch/memory"
echo "The wheel works." >"$scratch/memory/note.md"
(
    cd "$scratch"
    export HOME="$scratch" RECALLD_HOME="$scratch/recalld" RECALLD_MODEL=none
    trap 'user/bin/recall daemon stop >/dev/null' EXIT
    user/bin/recall search wheel | grep "The wheel works"
)
cp -v "$scratch"/dist/*.whl dist/
