#!/usr/bin/env bash
# Makes docs/images/view.png and docs/images/report.png from a real run of `keepon demo`.
# Needs tmux, pngquant and Chromium. CHROMIUM and CARGO name other programs for the last and for cargo.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo=${CARGO:-cargo}
chromium=${CHROMIUM:-chromium}
columns=80

for program in "$cargo" "$chromium" tmux pngquant; do
  command -v "$program" >/dev/null || { echo "pictures: $program is not installed" >&2; exit 1; }
done

work=$(mktemp -d)
demo=
clean_up() {
  if [[ $demo ]]; then kill "$demo" && wait "$demo"; fi || true
  tmux -S "$work/tmux" kill-server 2>/dev/null || true
  rm -rf "$work"
}
trap clean_up EXIT

# build NAME ARGUMENTS...: builds a program, and copies it to the work folder.
build() {
  local name=$1
  shift
  cp "$("$cargo" build --message-format=json-render-diagnostics "$@" |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')" "$work/$name"
}

in_tmux() { tmux -u -f /dev/null -S "$work/tmux" "$@"; }
demo_said() { grep -qF "$1" "$work/demo.log"; }
shows() { [[ $(in_tmux capture-pane -p -t "$1:") == *"$2"* ]]; }

await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "pictures: gave up waiting for: $*" >&2; exit 1; }
    sleep 0.05
  done
}

# watch NAME ROWS KEYS...: opens `keepon watch` on the demo's session, and presses the keys.
watch() {
  local name=$1 rows=$2
  shift 2
  in_tmux new-session -d -s "$name" -x $columns -y "$rows" -c "$stage/spend" \
    env -i TERM=xterm-256color HOME="$stage/home" XDG_STATE_HOME="$stage/state" "$work/keepon" watch
  await shows "$name" watching
  if (($#)); then in_tmux send-keys -t "$name:" "$@"; fi
}

# shoot PAGE WIDTH,HEIGHT NAME
shoot() {
  local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --hide-scrollbars --force-device-scale-factor=2)
  if ((EUID == 0)); then flags+=(--no-sandbox); fi
  "$chromium" "${flags[@]}" --user-data-dir="$work/browser" --window-size="$2" --screenshot="$work/$3" \
    "file://$1" 2>/dev/null
  pngquant --force --strip --nofs --output "docs/images/$3" 128 "$work/$3"
}

build keepon -p keepon
build screen_to_html -p keepon-view --example screen_to_html

TMPDIR=$work "$work/keepon" demo >"$work/demo.log" &
demo=$!
await demo_said "takes money"
stage=$(echo "$work"/keepon-demo-*)
watch lead 33
watch team 9 C-t
watch ada 31 C-t Down Enter
watch board 11 C-t Tab

await demo_said RESUMED
await shows ada "Waiting for"
for name in lead team ada board; do
  in_tmux capture-pane -e -p -t "$name:" >"$work/$name.txt"
done
wait $demo
demo=

screen() { "$work/screen_to_html" $columns <"$work/$1.txt"; }
cat >"$work/view.html" <<END
<!DOCTYPE html><meta charset="utf-8"><style>$(<scripts/pictures.css)</style>
<div>$(screen lead)$(screen team)</div><div>$(screen ada)$(screen board)</div>
END
shoot "$work/view.html" 1370,838 view.png
shoot "$stage/report.html" 1130,1110 report.png
