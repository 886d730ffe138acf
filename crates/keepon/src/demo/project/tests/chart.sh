# shellcheck shell=bash
expect "$(bar 5 10 4)" '██'
expect "$(bar 1 1000 4)" '█'
expect "$(bar 0 0 4)" ''
