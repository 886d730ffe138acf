# shellcheck shell=bash
# bar VALUE LARGEST WIDTH
bar() {
  local blanks
  printf -v blanks '%*s' $(($2 ? ($1 * $3 + $2 - 1) / $2 : 0)) ''
  echo "${blanks// /█}"
}
