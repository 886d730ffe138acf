# shellcheck shell=bash
expect "$(money 1250)" '12.50'
expect "$(money 8)" '0.08'
