# shellcheck shell=bash
chart=$(bash spend.sh sample.csv)
expect "${chart##* }" '1285.85'
