# shellcheck shell=bash
# Adds up lines of "cents category", in order of first appearance.
totals() {
  local names=() sums=() cents category i
  while read -r cents category; do
    for ((i = 0; i < ${#names[@]}; i++)); do
      [[ ${names[i]} == "$category" ]] && break
    done
    names[i]=$category
    sums[i]=$((${sums[i]:-0} + cents))
  done
  for ((i = 0; i < ${#names[@]}; i++)); do
    echo "${sums[i]} ${names[i]}"
  done
}
