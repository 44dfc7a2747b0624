#!/bin/sh
# Usage: native.sh TARGET SECONDS. Runs libFuzzer with coverage, on stable Rust.
set -eu
cd "$(dirname "$0")"
out=$PWD/../../target/fuzz
host=$(rustc --print host-tuple)
coverage="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 --cfg fuzzing"
for feature in inline-8bit-counters pc-table trace-compares; do
    coverage="$coverage -Cllvm-args=-sanitizer-coverage-$feature"
done
RUSTFLAGS=$coverage cargo build --quiet --release --target "$host" --target-dir "$out" --bin "$1"
mkdir -p "$out/corpus-$1"
exec "$out/$host/release/$1" -max_total_time="$2" -max_len=6000 -timeout=10 \
    -artifact_prefix="$out/" "$out/corpus-$1" ../../examples/memory
