#!/usr/bin/env bash
# soak.sh ROUNDS: checks the totals of random amounts, once a second.
set -eu
# shellcheck source=/dev/null
source lib/totals.sh
for ((round = 1; round <= $1; round++)); do
  a=$RANDOM b=$RANDOM
  [[ $(totals <<<"$a tea"$'\n'"$b tea") == "$((a + b)) tea" ]] || exit 1
  sleep 1
done
echo "$1 rounds passed"
