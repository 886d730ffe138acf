#!/usr/bin/env bash
set -eu
file=${1:?usage: bash spend.sh FILE.csv}
for part in parse totals money chart; do
  # shellcheck source=/dev/null
  source "lib/$part.sh"
done

rows=$(parse <"$file" | totals)
largest=0 all=0
while read -r cents _; do
  largest=$((cents > largest ? cents : largest))
  all=$((all + cents))
done <<<"$rows"

[[ $rows ]] && while read -r cents category; do
  printf '%-10s %8s  %s\n' "$category" "$(money "$cents")" "$(bar "$cents" $largest 30)"
done <<<"$rows"
printf '%-10s %8s\n' total "$(money $all)"
