#!/usr/bin/env bash
# Runs every file in tests/, with all of lib/ loaded.
set -eu
shopt -s nullglob
passed=0

expect() {
  if [[ $1 != "$2" ]]; then
    echo "expected '$2', got '$1'"
    exit 1
  fi
  passed=$((passed + 1))
}

for file in lib/*.sh tests/*.sh; do
  # shellcheck source=/dev/null
  source "$file"
done
echo "$passed checks passed"
