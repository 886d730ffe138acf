# shellcheck shell=bash
rows=$(parse <sample.csv)
expect "${rows%%$'\n'*}" '64000 rent'
