# shellcheck shell=bash
# Whole cents in, so that no sum is ever rounded.
money() {
  printf '%d.%02d\n' $(($1 / 100)) $(($1 % 100))
}
