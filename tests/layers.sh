#!/usr/bin/env bash
# Fails, with the file, the line and the reason, if the engine is not pure or an import runs upwards.
#
#   tests/layers.sh [CHECKOUT]
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

# A folder may import those to its right. Two that are joined by a comma may not import each other.
export LAYERS='cli server cluster,offline runtime engine'
# The engine's single files, such as text.rs, come after all of these.
export ENGINE_LAYERS='properties analysis,cel placement policy fields kubernetes yaml'
export IMPURE_CRATES='tokio|kube|hyper|axum' IMPURE_STD='fs|net|process|env|path|thread|io|os'

program=$(
  cat <<'AWK'
function rank_all(order, prefix,    count, layers, peers, n, p) {
  count = split(order, layers, " ")
  for (n = 1; n <= count; n++)
    for (p = split(layers[n], peers, ","); p; p--) rank[prefix peers[p]] = count + 1 - n
}
function rank_of(folder) { return folder in rank ? rank[folder] : 0 }
function parent(path) { sub(/::[^:]*$/, "", path); return path }
function fail(line, reason) { print file ":" line ": " reason; failed = 1 }

# Adds a line's tokens, without comments and literals. `closer` matches the end of an open literal.
function scan(text, line,    word) {
  # serde names functions in strings.
  if (text ~ /= "(crate|super|std)::[A-Za-z0-9_:]*"/) gsub(/"/, " ", text)
  while (text != "") {
    if (closer) {
      if (!match(text, closer)) return
      closer = ""
    } else if (comments) {
      if (!match(text, /\/\*|\*\//)) return
      comments += substr(text, RSTART, 1) == "/" ? 1 : -1
    } else if (text ~ /^\/\//) return
    else if (match(text, /^\/\*/)) comments = 1
    else if (match(text, /^[bc]?r#*"/)) {
      word = substr(text, 1, RLENGTH); gsub(/[^#]/, "", word); closer = "\"" word
    } else if (match(text, /^"/)) closer = "^([^\"\\\\]|\\\\.)*\""
    else if (!match(text, /^([ \t]+(::)?|'([^\\']|\\.[^']*)')/)) {
      match(text, /^([A-Za-z0-9_]+|::|.)/)
      token[++tokens] = substr(text, 1, RLENGTH); line_of[tokens] = line
    }
    text = substr(text, RSTART + RLENGTH)
  }
}

# Reads a path or a group of them from token `at` on, and judges each in its absolute form.
function read_paths(path, is_import,    word) {
  if (token[at] == "::") at++
  if (token[at] == "{") {
    do { at++; read_paths(path, is_import) } while (token[at] == ",")
    at++
  } else if (token[at] ~ /^[A-Za-z_*]/) {
    word = token[at++]
    if (path == "" && (word ~ /^(self|super)$/ || module == "crate::engine" && ("engine/" word) in rank))
      path = module
    if (word == "super") path = parent(path)
    else if (word != "self" && word != "*") path = path (path == "" ? "" : "::") word
    if (token[at] == "::" && token[at + 1] != "<") return read_paths(path, is_import)
    judge(path, line_of[at - 1], is_import)
    if (is_import && token[at] == "as") at += 2
  }
}

function judge(path, line, is_import,    to) {
  split(path, to, "::")
  if (is_import && (path == "crate" || top == "engine" && path ~ /^(std|crate::engine)$/))
    fail(line, "a glob or alias of " path " hides what is used")
  else if (top == "engine" && to[1] ~ "^(" ENVIRON["IMPURE_CRATES"] ")(_|$)")
    fail(line, "the engine must not use " to[1])
  else if (top == "engine" && to[1] == "std" && to[2] ~ "^(" ENVIRON["IMPURE_STD"] ")$")
    fail(line, "the engine must not use std::" to[2])
  else if (to[1] != "crate" || to[2] == "") return
  else if (!(to[2] in rank)) fail(line, top " must not import the crate's root")
  else if (to[2] != top) keep_order(top, to[2], line)
  else if (("engine/" to[3]) in rank && top == "engine") keep_order(inner, "engine/" to[3], line)
}

function keep_order(from, to, line) {
  if (from != to && rank_of(to) >= rank_of(from)) fail(line, from " must not import " to)
}

function check_file(    parts, count, text, line, depth, opens_module) {
  module = file; sub(/\.rs$/, "", module)
  count = split(module, parts, "/"); top = parts[2]; inner = top "/" parts[3]
  if (!(top in rank) || top == "engine" && count > 3 && !(inner in rank))
    return fail(1, (top in rank ? inner : top) " has no place in the order in tests/layers.sh")
  sub(/^src/, "crate", module); sub(/\/mod$/, "", module); gsub(/\//, "::", module)

  split("", token); tokens = comments = 0; closer = ""
  while ((getline text <file) > 0) scan(text, ++line)
  close(file)
  for (at = 1; at <= tokens;) {
    text = token[at]
    if (text == "use" || text == "crate" && token[at - 1] == "extern") { at++; read_paths("", 1); continue }
    if (text ~ /^[A-Za-z_]/ && token[at + 1] == "::") { read_paths("", 0); continue }
    if (top == "engine" && text ~ /^(async|await)$/) fail(line_of[at], "the engine must not use " text)
    # An inline module changes what `super` means.
    if (text == "{" && (opens_module[++depth] = token[at - 2] == "mod")) module = module "::" token[at - 1]
    if (text == "}" && opens_module[depth--]) module = parent(module)
    at++
  }
}

BEGIN { rank_all(ENVIRON["LAYERS"], ""); rank_all(ENVIRON["ENGINE_LAYERS"], "engine/") }
!/^src\/(lib|main)\.rs$/ { file = $0; check_file() }
END { exit failed }
AWK
)
find src -name '*.rs' | sort | awk "$program" | uniq
