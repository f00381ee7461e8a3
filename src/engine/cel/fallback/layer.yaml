# From the rules that match to the values that win, as `Selection` and `Layered` work it out.
# `words.rs` says how a rule is written.

found: variables.matched.filter(rule, rule != '')
places: variables.found.map(rule, size(variables.found.filter(other, other < rule)))
ordered: |-
  // By their numbers, and each once. CEL has no sort.
  variables.found.transformList(place, _, place in variables.places, variables.found[variables.places.indexOf(place)])
values: |-
  // ? stands for a value that is not set, and ! for one that could not be valid anywhere.
  variables.sources.transformMap(_, given, size(given) == 0 ? '?' :
    given.all(it, it == given[0]) && given[0].matches('^[-\\w.]{1,253}$') ? string(given[0]) : '!')
filled: |-
  variables.ordered.map(rule, rule.split('$(').transformList(place, part,
    place == 0 ? part : variables.values[part.split(')')[0]] + part.split(')')[1]).join(''))
words: |-
  // Each word as a list: [0] is its rule's number and [1] its field. A selector goes on with [2] key and [3] value,
  // and a toleration with [2] key, [3] operator, [4] value, [5] effect and [6] seconds.
  variables.filled.map(rule, !rule.contains('?'), rule.replace(' ', ' ' + rule.split(' ')[0] + ':'))
    .join(' ').split(' ').map(word, word.contains(':'), word.split(':'))

unfit: |-
  // The rules to which a variable has given an invalid value.
  variables.words.map(word,
    word[1] == 'schedulerName' ? size(word[2]) > 253 || !word[2].matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$') :
    word[1] in ['nodeSelector', 'tolerations'] && !word[word[1] == 'nodeSelector' ? 3 : 4].matches('^([[:alnum:]]([-\\w.]{0,61}[[:alnum:]])?)?$'),
    word[0])
fit: variables.words.filter(word, !(word[0] in variables.unfit))
systems: |-
  // The last one counts: the workload's own, or else the last rule's.
  variables.fit.map(word, word[1] == 'os', word[2]) + variables.os
forOtherSystems: |-
  variables.fit.map(word, word[1] == 'os' && word[2] != variables.systems[size(variables.systems) - 1], word[0])
applying: variables.fit.filter(word, !(word[0] in variables.forOtherSystems))

selecting: variables.applying.map(word, word[1] == 'nodeSelector', word[0])
won: |-
  // A later rule wins. One that selects no nodes displaces only the very same toleration of one that does.
  variables.applying.filter(word, word[1] in ['nodeSelector', 'tolerations', 'schedulerName'] &&
    !variables.applying.exists(later, later[0] > word[0] && (
      later[1] == 'replace' ? later[2] == word[1] :
      later[1] != word[1] ? false :
      word[1] == 'schedulerName' ? true :
      word[1] == 'nodeSelector' ? later[2] == word[2] :
      later[2] == word[2] && later[5] == word[5] &&
        (later[4] == word[4] || later[0] in variables.selecting || !(word[0] in variables.selecting)))))
