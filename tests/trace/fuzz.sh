#!/bin/sh
# fuzz.sh FUZZER RUNS: fuzzes each parser and each unpacker in turn, starting from its sample.
set -eu
fuzzer=$1
runs=$2
samples=$(dirname "$0")/samples
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/seeds"
cp "$samples"/* "$work/seeds"
zstd -dc "$samples/version-1.trace" >"$work/seeds/uncompressed.trace"
gzip -nc "$samples/known.rep" >"$work/seeds/gzipped"
iconv -t UTF-16 "$samples/known.logalloc" >"$work/seeds/utf-16"

for seed in "$work"/seeds/*; do
  corpus=$work/corpus-$(basename "$seed")
  mkdir "$corpus"
  cp "$seed" "$corpus"
  "$fuzzer" -seed=1 -runs="$runs" -max_len=2048 -artifact_prefix="$fuzzer-" "$corpus" \
    2>"$work/log" || {
    cat "$work/log"
    exit 1
  }
  echo "$(basename "$seed"): $(grep DONE "$work/log")"
done
