# CEL variables that go from the values that win to the verdict, as `Merge` and `Decision` do in the
# engine. They settle no conflict: a workload with a conflict is left to podplacer.

offeredSelector: |-
  variables.won.transformMapEntry(_, word, word.field == 'nodeSelector', {word.key: word.value})
addedKeys: variables.offeredSelector.filter(key, !(key in variables.ownSelector))
isCharged: "'kueue.x-k8s.io/workload' in variables.arrivedAnnotations || 'kueue.x-k8s.io/podset' in variables.arrivedLabels"
isQueuedThroughParent: |-
  variables.isJob && object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'JobSet') &&
    (object.spec.?suspend.orValue(false) || variables.isCharged)
selectorIsContested: |-
  // A queue may have chosen the nodes from a template that podplacer never placed.
  variables.isCharged && !variables.hasRecord && size(variables.addedKeys) > 0 && size(variables.ownSelector) > 0 ||
  variables.offeredSelector.exists(key, value, variables.ownSelector[?key].orValue(value) != value) ||
  variables.addedKeys.exists(key, key in variables.affinityKeys) ||
  // A label may be selected under both its deprecated name and its current name.
  variables.applying.map(word, word.field == 'nodeSelector' && word.key in variables.otherNames, variables.otherNames[word.key]).exists(name,
    name in variables.ownSelector || name in variables.affinityKeys || variables.applying.exists(word, word.field == 'nodeSelector' && word.key == name)) ||
  // The workload may be pinned to one node.
  size(variables.addedKeys) > 0 &&
    ('kubernetes.io/hostname' in variables.ownSelector || 'kubernetes.io/hostname' in variables.affinityKeys || variables.termsNameNodes)

arrivedWords: |-
  // The tolerations that the workload came with, in the form of a rule's.
  variables.arrivedTolerations.map(toleration, {
    'rule': '',
    'key': string(toleration[?'key'].orValue(dyn(''))),
    'operator': string(toleration[?'operator'].orValue(dyn(''))),
    'value': string(toleration[?'value'].orValue(dyn(''))),
    'effect': string(toleration[?'effect'].orValue(dyn(''))),
    'seconds': string(toleration[?'tolerationSeconds'].orValue(dyn('')))
  })
tolerations: |-
  // The workload's tolerations and then the rules', each with its position and its JSON.
  (variables.arrivedWords + variables.won.filter(word, word.field == 'tolerations')).transformList(place, word, {
    'place': string(place), 'rule': word.rule,
    'key': word.key, 'operator': word.operator, 'value': word.value, 'effect': word.effect, 'seconds': word.seconds,
    'json': '{' + ['key', 'operator', 'value', 'effect'].map(field, word[field] != '', '"' + field + '":"' + word[field] + '"').join(',') +
      (word.seconds == '' ? '' : ',"tolerationSeconds":' + word.seconds) + '}'
  })
ownTolerations: |-
  variables.tolerations.filter(toleration, toleration.rule == '' && !variables.arrivedRecord.contains('{"set":' + toleration.json + '}'))
offers: variables.tolerations.filter(toleration, toleration.rule != '')
defaults: |-
  variables.ownTolerations.filter(toleration, toleration.operator == 'Exists' && toleration.effect == 'NoExecute' && variables.defaultSeconds[?toleration.key] == optional.of(toleration.seconds))
rivals: |-
  // For each offer, the other tolerations that match one of its NoExecute taints. The first of them decides eviction.
  variables.offers.map(offer, (variables.ownTolerations + variables.offers).filter(other,
    offer.effect in ['', 'NoExecute'] && other.effect in ['', 'NoExecute'] && other.place != offer.place &&
    (other.key == offer.key || '' in [other.key, offer.key]) && (other.value == offer.value || 'Exists' in [other.operator, offer.operator])))
displaced: |-
  // For each offer, the default tolerations of Kubernetes that it replaces. Those give way without a conflict.
  variables.offers.transformList(place, offer,
    variables.rivals[place].filter(rival, rival in variables.defaults && rival.seconds != offer.seconds && offer.value == ''))
tolerationsAreContested: |-
  variables.won.exists(word, word.field == 'tolerations') && (
    variables.arrivedTolerations.exists(other, !(other.?operator.orValue('Equal') in ['Equal', 'Exists']) ||
      other.exists(field, !(field in ['key', 'operator', 'value', 'effect', 'tolerationSeconds']))) ||
    variables.offers.exists(place, offer, variables.rivals[place].exists(other,
      other in variables.defaults ? offer.value != '' :
      other.seconds != offer.seconds || size(variables.displaced[place]) > 0)))
tolerationEdits: |-
  // Each edit is an offer that no earlier toleration covers, followed by the default that it replaces, if any.
  variables.offers.transformList(place, offer,
    size(variables.displaced[place]) > 0 || !(variables.ownTolerations + variables.offers).exists(earlier,
      int(earlier.place) < int(offer.place) && earlier.key in ['', offer.key] && earlier.effect in ['', offer.effect] &&
      (earlier.operator == 'Exists' || offer.operator != 'Exists' && earlier.value == offer.value)),
    [offer] + variables.displaced[place])

ownScheduler: |-
  variables.arrivedRecord.contains('"schedulerName":{"set":"' + variables.spec.schedulerName + '","was":"default-scheduler"}') ?
    'default-scheduler' : string(variables.spec.schedulerName)
scheduler: variables.won.map(word, word.field == 'schedulerName' && word.value != variables.ownScheduler, word.value)

keyPlaces: variables.addedKeys.map(key, size(variables.addedKeys.filter(other, other < key)))
record: |-
  '{"version":1' +
  (size(variables.addedKeys) == 0 ? '' : ',"nodeSelector":{' +
    variables.addedKeys.transformList(place, _, variables.addedKeys[variables.keyPlaces.indexOf(place)])
      .map(key, '"' + key + '":{"set":"' + variables.offeredSelector[key] + '"}').join(',') + '}') +
  (size(variables.tolerationEdits) == 0 ? '' : ',"tolerations":[' +
    variables.tolerationEdits.map(edit, '{"set":' + edit[0].json + (size(edit) > 1 ? ',"was":' + edit[1].json : '') + '}').join(',') + ']') +
  variables.scheduler.map(name, ',"scalars":{"schedulerName":{"set":"' + name + '","was":"default-scheduler"}}').join('') + '}'
rules: variables.applying.map(word, word.field == 'rule', word.value).join(',')
changes: variables.record != '{"version":1}'
isAsRecorded: |-
  variables.changes && variables.record == variables.arrivedRecord &&
  variables.arrivedAnnotations[?'podplacer.io/rules'].orValue('') == variables.rules &&
  size(variables.ownSelector) + size(variables.addedKeys) == size(variables.arrivedSelector) &&
  variables.addedKeys.all(key, key in variables.arrivedSelector && variables.arrivedSelector[key] == variables.offeredSelector[key]) &&
  size(variables.ownTolerations) + size(variables.tolerationEdits) == size(variables.arrivedTolerations) &&
  variables.tolerationEdits.all(edit, size(edit) == 1 && variables.tolerations.exists(toleration, toleration.rule == '' && toleration.json == edit[0].json)) &&
  variables.scheduler.all(name, name == variables.spec.schedulerName)

isExempt: |-
  has(variables.spec.nodeName) || 'kubernetes.io/config.mirror' in variables.arrivedAnnotations ||
  object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
isTooBusy: |-
  // The cost of some steps above grows with the square of these sizes.
  size(variables.found) > 32 || size(variables.encodedWords) > 128 || size(variables.arrivedTolerations) > 64
hasRoom: |-
  // Whether the object is well within what the API server and etcd take. Only podplacer counts exactly.
  // managedFields is slow to format, and the API server drops it from an object that is too large.
  size(bytes('%s%s'.format([object.spec, dyn(object.metadata.transformMap(field, value, field != 'managedFields', value))]))) < 200000
patchJobs: variables.applying.map(word, word.field == 'patchJobs', word.value == 'true')
verdict: |-
  // Patched or Kept if the workload is settled. Empty if it is left to podplacer.
  variables.isExempt || variables.spec.?runtimeClassName.orValue('') != '' || variables.priorityIsInDoubt || variables.isTooBusy ? '' :
  size(variables.words) == 0 || variables.words.exists(word, word.field == 'skip') ? (variables.hasRecord ? '' : 'Kept') :
  variables.words.exists(word, word.field == 'pass' || word.field == 'strict' && word.rule in variables.unfit) ? '' :
  variables.barring.exists(reservation, reservation != '') || variables.isQueuedThroughParent ? '' :
  variables.isJob && !(size(variables.patchJobs) > 0 ? variables.patchJobs[size(variables.patchJobs) - 1] : variables.controllerAllowsPatch) ?
    (variables.hasRecord ? '' : 'Kept') :
  variables.selectorIsContested || variables.tolerationsAreContested ||
    size(variables.scheduler) > 0 && (variables.ownScheduler != 'default-scheduler' || has(variables.spec.schedulingGroup)) ? '' :
  variables.hasRecord ? (variables.isAsRecorded ? 'Kept' : '') :
  !variables.changes ? 'Kept' :
  variables.hasRoom ? 'Patched' : ''
root: "variables.isJob ? '/spec/template' : ''"
