# CEL variables that go from the rules that match to the values that win, as `Selection` and `Layered`
# do in the engine. `words.rs` says how a rule is encoded.

found: variables.matched.filter(rule, rule != '')
places: variables.found.map(rule, size(variables.found.filter(other, other < rule)))
ordered: |-
  // The rules that match, in the order of their numbers, and each once. CEL has no sort.
  variables.found.transformList(place, _, place in variables.places, variables.found[variables.places.indexOf(place)])
values: |-
  // The value of each variable. ? stands for a value that is not set, and ! for one that could not be valid anywhere.
  variables.sources.transformMap(_, given, size(given) == 0 ? '?' :
    given.all(value, value == given[0]) && given[0].matches('^[-\\w.]{1,253}$') ? string(given[0]) : '!')
filled: |-
  variables.ordered.map(rule, rule.split('$(').transformList(place, part,
    place == 0 ? part : variables.values[part.split(')')[0]] + part.split(')')[1]).join(''))
encodedWords: |-
  // The words of all those rules, split at their colons. Each gets its rule's number in front.
  variables.filled.map(rule, !rule.contains('?'), rule.replace(' ', ' ' + rule.split(' ')[0] + ':'))
    .join(' ').split(' ').map(word, word.contains(':'), word.split(':'))
words: |-
  // The same words with named fields. Nothing after this reads a word by position.
  variables.encodedWords.map(parts,
    parts[1] == 'tolerations' ?
      {'rule': parts[0], 'field': parts[1], 'key': parts[2], 'operator': parts[3], 'value': parts[4], 'effect': parts[5], 'seconds': parts[6]} :
    parts[1] == 'nodeSelector' ?
      {'rule': parts[0], 'field': parts[1], 'key': parts[2], 'value': parts[3]} :
      {'rule': parts[0], 'field': parts[1], 'value': size(parts) > 2 ? parts[2] : ''})

unfit: |-
  // The numbers of the rules to which a variable has given an invalid value.
  variables.words.map(word,
    word.field == 'schedulerName' ? size(word.value) > 253 || !word.value.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$') :
    word.field in ['nodeSelector', 'tolerations'] && !word.value.matches('^([[:alnum:]]([-\\w.]{0,61}[[:alnum:]])?)?$'),
    word.rule)
fit: variables.words.filter(word, !(word.rule in variables.unfit))
systems: |-
  // The last OS in this list counts: the workload's own, or else that of the last rule to select one.
  variables.fit.map(word, word.field == 'os', word.value) + variables.os
forOtherSystems: |-
  variables.fit.map(word, word.field == 'os' && word.value != variables.systems[size(variables.systems) - 1], word.rule)
applying: variables.fit.filter(word, !(word.rule in variables.forOtherSystems))

selecting: variables.applying.map(word, word.field == 'nodeSelector', word.rule)
won: |-
  // A later rule wins. But a rule that selects nodes keeps its toleration against a later rule that
  // selects none, unless the two tolerations have the same value too.
  variables.applying.filter(word, word.field in ['nodeSelector', 'tolerations', 'schedulerName'] &&
    !variables.applying.exists(later, later.rule > word.rule && (
      later.field == 'replace' ? later.value == word.field :
      later.field != word.field ? false :
      word.field == 'schedulerName' ? true :
      word.field == 'nodeSelector' ? later.key == word.key :
      later.key == word.key && later.effect == word.effect &&
        (later.value == word.value || later.rule in variables.selecting || !(word.rule in variables.selecting)))))
