# The first variables of the generated policy: a workload as `Workload` and `Subject` see it. A
# variable is worked out only if something uses it. A value that a workload may lack is written as a
# list, which holds that one value or is empty.

isJob: request.kind.kind == 'Job'
pod: |-
  // The Pod, or the Job's pod template.
  variables.isJob ? object.spec.template : object
spec: variables.pod.spec
containers: variables.spec.containers + variables.spec.?initContainers.orValue([])
arrivedLabels: variables.pod.?metadata.?labels.orValue({})
arrivedAnnotations: variables.pod.?metadata.?annotations.orValue({})
arrivedSelector: variables.spec.?nodeSelector.orValue({})
arrivedTolerations: variables.spec.?tolerations.orValue([])

hasRecord: |-
  // The Pod of a placed Job has a record. A record is believed only if the rules give the very same record again.
  'podplacer.io/applied' in variables.arrivedAnnotations || 'podplacer.io/rules' in variables.arrivedAnnotations
arrivedRecord: string(variables.arrivedAnnotations[?'podplacer.io/applied'].orValue(''))
annotations: |-
  !variables.hasRecord ? variables.arrivedAnnotations :
  variables.arrivedAnnotations.transformMap(key, value, !(key in ['podplacer.io/applied', 'podplacer.io/rules']), value)
ownSelector: |-
  !variables.hasRecord ? variables.arrivedSelector :
  variables.arrivedSelector.transformMap(key, value, !variables.arrivedRecord.contains('"' + key + '":{"set":"' + value + '"}'), value)

jobName: |-
  // ????? stands for the part that Kubernetes is yet to make up.
  string(object.metadata.?name.orValue(object.metadata.?generateName.orValue('') + '?????'))
labels: |-
  // The API server adds a Job's name to its template after admission.
  !variables.isJob || object.spec.?manualSelector.orValue(false) ? variables.arrivedLabels :
  (variables.arrivedLabels.map(key, key) + ['job-name', 'batch.kubernetes.io/job-name'].filter(key, !(key in variables.arrivedLabels)))
    .transformMapEntry(_, key, {key: variables.arrivedLabels[?key].orValue(variables.jobName)})
name: |-
  variables.isJob ? [variables.jobName + (object.spec.?completionMode.orValue('') == 'Indexed' ? '-0-' : '-')] :
  [string(object.metadata.?name.or(object.metadata.?generateName).orValue(''))].filter(name, name != '')
serviceAccount: string(variables.spec.?serviceAccountName.orValue('default'))
commandLines: variables.containers.map(container, (container.?command.orValue([]) + container.?args.orValue([])).map(word, string(word)))
container: variables.containers.map(container, string(container.name))
image: variables.containers.map(container, string(container.?image.orValue('')))
hubPaths: |-
  variables.image.map(image, image.matches('^(index[.])?docker[.]io/'), image.substring(image.indexOf('/') + 1)) +
  variables.image.filter(image, image != '' && !image.matches('^([^/]*[.:][^/]*|localhost)/'))
hubImage: |-
  // The long ways to write each image that is on Docker Hub.
  variables.hubPaths.map(path, 'docker.io/' + path) + variables.hubPaths.map(path, !path.contains('/'), 'docker.io/library/' + path)
resource: |-
  (variables.containers + [variables.spec]).map(part, ['requests', 'limits'].map(kind, part.?resources[?kind].orValue({}).map(name, string(name)).join(' ')).join(' '))
    .join(' ').split(' ').filter(name, name != '')

terms: |-
  variables.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
    .filter(term, size(term) > 0)
termsNameNodes: variables.terms.exists(term, term.exists(field, field != 'matchExpressions'))
affinityKeys: |-
  variables.terms.map(term, term.?matchExpressions.orValue([]).map(wanted, string(wanted.key)).join(' ')).join(' ').split(' ').filter(key, key != '')
selectsNodes: |-
  variables.termsNameNodes || (variables.ownSelector.map(key, string(key)) + variables.affinityKeys).exists(key, !(key in
    ['kubernetes.io/os', 'beta.kubernetes.io/os', 'node.kubernetes.io/windows-build', 'kubernetes.io/arch', 'beta.kubernetes.io/arch']))

termSystems: |-
  variables.terms.map(term, term.?matchExpressions.orValue([]).map(wanted,
    wanted.key == 'node.kubernetes.io/windows-build' ? wanted.operator in ['In', 'Exists', 'Gt', 'Lt'] :
    wanted.key in ['kubernetes.io/os', 'beta.kubernetes.io/os'] && wanted.operator == 'In' && size(wanted.?values.orValue([])) == 1,
    wanted.key == 'node.kubernetes.io/windows-build' ? 'windows' : string(wanted.values[0])))
isHostProcess: |-
  (variables.containers + [variables.spec]).exists(part, part.?securityContext.?windowsOptions.?hostProcess.orValue(false))
os: |-
  // The OS that the workload declares itself.
  has(variables.spec.os) ? [string(variables.spec.os.name)] :
  variables.isHostProcess ? ['windows'] :
  'kubernetes.io/os' in variables.ownSelector ? [string(variables.ownSelector['kubernetes.io/os'])] :
  'beta.kubernetes.io/os' in variables.ownSelector ? [string(variables.ownSelector['beta.kubernetes.io/os'])] :
  'node.kubernetes.io/windows-build' in variables.ownSelector ? ['windows'] :
  size(variables.terms) > 0 && variables.termSystems.all(systems, size(systems) > 0 && systems[?0] == variables.termSystems[0][?0]) ? [variables.termSystems[0][0]] :
  []
