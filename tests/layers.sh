#!/usr/bin/env bash
# Fails, with the file and the text, if an import runs against the order of the folders, or if the
# engine has async code or logs. Clippy keeps other I/O out of the engine (see .clippy.toml), but
# it cannot forbid a whole crate.
#
#   tests/layers.sh [CHECKOUT]
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"
failed=0

fail() { echo "$1" && failed=1; }

# Fails if the file $1, without its comments, has text that matches the regular expression $2.
forbid() {
  local found
  found=$(sed 's|^ *//.*||' "$1" | tr -s ' \n' ' ' | grep -oE "$2" | head -1) || true
  [[ -z $found ]] || fail "$1 must not use $found"
}

# Checks the modules in the directory $1, whose folders follow from the top layer down. A folder may
# import those after it, but not one that `|` joins it to. Files beside the folders come last.
check_order() {
  local root=$1 layers=("${@:2}") file folder above layer inner supers
  for file in $(find "$root" -name '*.rs' ! -path src/lib.rs ! -path src/main.rs | sort); do
    inner=${file#"$root"/} && folder=${inner%%/*} && above=''
    for layer in "${layers[@]}"; do
      above+="|$layer"
      [[ "|$layer|" != *"|$folder|"* ]] || break
    done
    [[ $folder == *.rs || "$above|" == *"|$folder|"* ]] || fail "$root/$folder has no place in $0"
    above=$(tr '|' '\n' <<<"${above#|}" | grep -vx "$folder" | paste -sd '|') || continue
    # An import reaches $root through `crate`, or through one `super` for each level of the file.
    supers=$(sed -E 's|/mod\.rs$||; s|[^/]+/?|super::|g' <<<"$inner")
    forbid "$file" "(crate::(engine::)?|$supers)(\{([^;]*[ {:])?)?($above)\b"
  done
}

check_order src cli server 'cluster|offline' runtime engine
check_order src/engine properties 'analysis|cel' placement policy fields kubernetes yaml
while read -r file; do
  forbid "$file" '\basync (fn|move|\{)|\b(tokio|tokio_util|kube|hyper|axum|tracing|log)::'
done < <(find src/engine -name '*.rs' | sort)
[[ -d src/engine ]] && exit "$failed"
