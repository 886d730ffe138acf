#!/usr/bin/env bash
# Fuzzes keepon's own parsers with libFuzzer, side by side. It needs Linux and a C++ compiler.
#
#   fuzz/run.sh [SECONDS [TARGET...]]     ten minutes and all targets by default
#
# Corpora, logs and failing inputs go to runs/ in the target folder. To replay an input, give it to the target's binary.
# Keep what is found as a test in the crate that it concerns.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]})) || targets=(streams rules front_matter imports acp diffs arguments addresses markup)

declare -A tests=(
    [streams]="keepon-model/src/tests/streams.rs keepon-model/src/tests/faults.rs keepon-script/src/render.rs"
    [rules]="keepon-guard/src/tests.rs keepon-guard/src/cases/*.txt"
    [front_matter]="keepon-skills/src/tests.rs"
    [acp]="keepon-acp/src/wire.rs keepon-acp/src/diff.rs"
    [imports]="keepon-backlog/src/tests/*.rs"
    [diffs]="keepon-review/src/tests.rs"
    [arguments]="keepon-names/src/tests.rs keepon-names/src/table.rs"
    [addresses]="keepon-hub/src/address.rs keepon-forge/src/address.rs keepon-sandbox/src/tests.rs"
    [markup]="keepon-forge/src/inert.rs"
)
streams=(
    @
    'data: @\n\ndata: {"type":"message_stop"}'
    'data: {"type":"content_block_start","content_block":@}\n\ndata: {"type":"content_block_delta","delta":@}\n\ndata: {"type":"message_stop"}'
    'data: {"choices":[{"delta":@}]}\n\ndata: {"choices":[{"delta":@,"finish_reason":"stop"}]}\n\ndata: [DONE]'
    'data: {"type":"response.output_item.done","item":@}\n\ndata: {"type":"response.completed","response":@}'
)

# Prints a seed a line, with backslash escapes, from the tests' tables, string literals and JSON.
seeds() {
    for file in "$@"; do
        if [[ $file == *.txt ]]; then
            sed 's/\\/\\\\/g; s/⏎/\\n/g' "$file"
            continue
        fi
        grep -oP 'r#"\K.*?(?="#)|"(\\.|[^"\\]){8,}"' "$file" | sed -E 's/^"[-+?]?([A-Z].*)"$/\1/; s/^"(.*)"$/\1/; s/\\"/"/g'
        # Each object, with text for Rust's variables, stands alone and wherever a stream can have one.
        { grep -oP 'json!\(\K(\{(?:[^{}]|(?1))*\})' "$file" || true; } | sed -E 's/": [a-z_][^],}]*/": "x"/g' |
            while IFS= read -r json; do printf '%s\n' "${streams[@]//@/"$json"}"; done
    done
}

coverage=(level=4 inline-8bit-counters pc-table trace-compares)
export RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
cp ../Cargo.lock .
# With --target, build scripts and macros are built without the flags.
cargo build --target host-tuple "${targets[@]/#/--bin=}"
binaries=$CARGO_TARGET_DIR/$(rustc --print host-tuple)/debug

jobs=()
cd ../crates
for target in "${targets[@]}"; do
    run=$CARGO_TARGET_DIR/runs/$target count=0
    mkdir -p "$run/corpus"
    # shellcheck disable=SC2086 # The list is meant to be split and expanded.
    seeds ${tests[$target]} >"$run/seeds"
    while IFS= read -r seed; do
        count=$((count + 1))
        printf %b "$seed" >"$run/corpus/seed-$count" 2>/dev/null
    done <"$run/seeds"
    sed 's/\\[nr]/ /g' "$run/seeds" | grep -oP '[\w.-]{3,40}' | sort -u | sed 's/.*/"&"/' >"$run/words"
    "$binaries/$target" "$run/corpus" -dict="$run/words" -artifact_prefix="$run/" -max_total_time="$seconds" \
        -max_len=4096 -len_control=20 -timeout=60 -print_final_stats=1 2>"$run/log" &
    jobs+=($!)
done

status=0
for index in "${!targets[@]}"; do
    wait "${jobs[index]}" || status=1
    echo "${targets[index]}: $(grep -aE '^Done|panicked|SUMMARY|Test unit' "$CARGO_TARGET_DIR/runs/${targets[index]}/log")"
done
exit $status
