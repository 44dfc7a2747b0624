#!/bin/sh
# Searches a copy of the example memory, edits a note and finds the edit. Your own memory and
# daemon are not touched. The model is kept in target/, so only the first run fetches it.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
models=$examples/../target/demo-models
scratch=$(mktemp -d)
export HOME="$scratch" RECALLD_HOME="$scratch/recalld"
unset RECALLD_SOCKET
trap 'recall daemon stop >/dev/null; rm -rf "$scratch"' EXIT
mkdir -p "$models" "$RECALLD_HOME/cache"
ln -s "$models" "$RECALLD_HOME/cache/models"
cp -R "$examples/memory" "$HOME/memory"

show() {
    printf '\n$ %s\n' "$1"
    sh -c "$1"
}

show 'recall embed'
show 'recall search -n 1 "what am I working on"'
show 'recall search -n 1 "automobile repair"'
show 'echo "- The spare key is with the neighbours at number 12." >> ~/memory/notes/daily-log.md'
show 'recall search -n 1 "where is the spare key"'
