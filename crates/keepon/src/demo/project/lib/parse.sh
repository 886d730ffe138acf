# shellcheck shell=bash
# Turns lines of date,category,amount into "cents category".
parse() {
  local category amount cents
  while IFS=$',\r' read -r _ category amount _ || [[ $amount ]]; do
    [[ $amount =~ ^([0-9]+)(\.([0-9]{1,2}))?$ ]] || continue
    cents=${BASH_REMATCH[3]}00
    echo "$((10#${BASH_REMATCH[1]} * 100 + 10#${cents:0:2})) $category"
  done
}
