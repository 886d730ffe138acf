# shellcheck shell=bash
expect "$(totals <<<$'5 tea\n7 bus\n6 tea')" $'11 tea\n7 bus'
