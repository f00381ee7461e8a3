# From the values that win to the verdict, as `Merge` and `Decision` work it out. It takes no side in
# a conflict.

offeredSelector: |-
  variables.won.transformMapEntry(_, word, word[1] == 'nodeSelector', {word[2]: word[3]})
addedKeys: variables.offeredSelector.filter(key, !(key in variables.ownSelector))
selectorIsContested: |-
  variables.offeredSelector.exists(key, value, variables.ownSelector[?key].orValue(value) != value) ||
  variables.addedKeys.exists(key, key in variables.affinityKeys) ||
  // The workload may be pinned to one node.
  size(variables.addedKeys) > 0 &&
    ('kubernetes.io/hostname' in variables.ownSelector || 'kubernetes.io/hostname' in variables.affinityKeys || variables.termsNameNodes)

tolerations: |-
  // Those that the workload came with, then the rules'.
  (variables.arrivedTolerations.map(it, ['', ''] + ['key', 'operator', 'value', 'effect', 'tolerationSeconds'].map(field, string(it[?field].orValue(dyn(''))))) +
    variables.won.filter(word, word[1] == 'tolerations')).transformList(place, it, {
    'place': string(place), 'rule': it[0], 'key': it[2], 'operator': it[3], 'value': it[4], 'effect': it[5], 'seconds': it[6],
    'json': '{' + ['key', 'operator', 'value', 'effect'].transformList(part, field, it[part + 2] != '', '"' + field + '":"' + it[part + 2] + '"').join(',') +
      (it[6] == '' ? '' : ',"tolerationSeconds":' + it[6]) + '}'
  })
ownTolerations: |-
  variables.tolerations.filter(it, it.rule == '' && !variables.arrivedRecord.contains('{"set":' + it.json + '}'))
offers: variables.tolerations.filter(it, it.rule != '')
defaults: |-
  variables.ownTolerations.filter(it, it.operator == 'Exists' && it.effect == 'NoExecute' && variables.defaultSeconds[?it.key] == optional.of(it.seconds))
rivals: |-
  // For each offer, the others that tolerate one of its NoExecute taints. The first of them decides eviction.
  variables.offers.map(offer, (variables.ownTolerations + variables.offers).filter(it,
    offer.effect in ['', 'NoExecute'] && it.effect in ['', 'NoExecute'] && it.place != offer.place &&
    (it.key == offer.key || '' in [it.key, offer.key]) && (it.value == offer.value || 'Exists' in [it.operator, offer.operator])))
displaced: |-
  // Kubernetes' own two give way without a conflict.
  variables.offers.transformList(place, offer,
    variables.rivals[place].filter(it, it in variables.defaults && it.seconds != offer.seconds && offer.value == ''))
tolerationsAreContested: |-
  variables.won.exists(word, word[1] == 'tolerations') && (
    variables.arrivedTolerations.exists(it, !(it.?operator.orValue('Equal') in ['Equal', 'Exists']) ||
      it.exists(field, !(field in ['key', 'operator', 'value', 'effect', 'tolerationSeconds']))) ||
    variables.offers.exists(place, offer, variables.rivals[place].exists(it,
      it in variables.defaults ? offer.value != '' :
      it.seconds != offer.seconds || size(variables.displaced[place]) > 0)))
tolerationEdits: |-
  // Each is an offer that no earlier toleration covers, followed by the default that it replaces, if any.
  variables.offers.transformList(place, offer,
    size(variables.displaced[place]) > 0 || !(variables.ownTolerations + variables.offers).exists(it,
      int(it.place) < int(offer.place) && it.key in ['', offer.key] && it.effect in ['', offer.effect] &&
      (it.operator == 'Exists' || offer.operator != 'Exists' && it.value == offer.value)),
    [offer] + variables.displaced[place])

ownScheduler: |-
  variables.arrivedRecord.contains('"schedulerName":{"set":"' + variables.spec.schedulerName + '","was":"default-scheduler"}') ?
    'default-scheduler' : string(variables.spec.schedulerName)
scheduler: variables.won.map(word, word[1] == 'schedulerName' && word[2] != variables.ownScheduler, word[2])

keyPlaces: variables.addedKeys.map(key, size(variables.addedKeys.filter(other, other < key)))
record: |-
  '{"version":1' +
  (size(variables.addedKeys) == 0 ? '' : ',"nodeSelector":{' +
    variables.addedKeys.transformList(place, _, variables.addedKeys[variables.keyPlaces.indexOf(place)])
      .map(key, '"' + key + '":{"set":"' + variables.offeredSelector[key] + '"}').join(',') + '}') +
  (size(variables.tolerationEdits) == 0 ? '' : ',"tolerations":[' +
    variables.tolerationEdits.map(edit, '{"set":' + edit[0].json + (size(edit) > 1 ? ',"was":' + edit[1].json : '') + '}').join(',') + ']') +
  variables.scheduler.map(name, ',"scalars":{"schedulerName":{"set":"' + name + '","was":"default-scheduler"}}').join('') + '}'
rules: variables.applying.map(word, word[1] == 'rule', word[2]).join(',')
changes: variables.record != '{"version":1}'
isAsRecorded: |-
  variables.changes && variables.record == variables.arrivedRecord &&
  variables.arrivedAnnotations[?'podplacer.io/rules'].orValue('') == variables.rules &&
  size(variables.ownSelector) + size(variables.addedKeys) == size(variables.arrivedSelector) &&
  variables.addedKeys.all(key, key in variables.arrivedSelector && variables.arrivedSelector[key] == variables.offeredSelector[key]) &&
  size(variables.ownTolerations) + size(variables.tolerationEdits) == size(variables.arrivedTolerations) &&
  variables.tolerationEdits.all(edit, size(edit) == 1 && variables.tolerations.exists(it, it.rule == '' && it.json == edit[0].json)) &&
  variables.scheduler.all(name, name == variables.spec.schedulerName)

isExempt: |-
  has(variables.spec.nodeName) || 'kubernetes.io/config.mirror' in variables.arrivedAnnotations ||
  object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
isTooBusy: |-
  // Some steps above take the square of these.
  size(variables.found) > 32 || size(variables.words) > 128 || size(variables.arrivedTolerations) > 64
hasRoom: |-
  // Well within what the API server and etcd take. Only podplacer counts exactly.
  size(bytes('%s'.format([variables.arrivedAnnotations]))) < 200000 && size(bytes('%s'.format([object]))) < 1000000
patchJobs: variables.applying.map(word, word[1] == 'patchJobs', word[2] == 'true')
verdict: |-
  // Patched or Kept if the workload is settled. Empty if it is left to podplacer.
  variables.isExempt || variables.spec.?runtimeClassName.orValue('') != '' || variables.priorityIsInDoubt || variables.isTooBusy ? '' :
  size(variables.words) == 0 || variables.words.exists(word, word[1] == 'skip') ? (variables.hasRecord ? '' : 'Kept') :
  variables.words.exists(word, word[1] == 'pass' || word[1] == 'strict' && word[0] in variables.unfit) ? '' :
  variables.barring.exists(reservation, reservation != '') ? '' :
  variables.isJob && !(size(variables.patchJobs) > 0 ? variables.patchJobs[size(variables.patchJobs) - 1] : variables.controllerAllowsPatch) ?
    (variables.hasRecord ? '' : 'Kept') :
  variables.selectorIsContested || variables.tolerationsAreContested ||
    size(variables.scheduler) > 0 && variables.ownScheduler != 'default-scheduler' ? '' :
  variables.hasRecord ? (variables.isAsRecorded ? 'Kept' : '') :
  !variables.changes ? 'Kept' :
  variables.hasRoom ? 'Patched' : ''
root: "variables.isJob ? '/spec/template' : ''"
