# What the API server refuses.
- name: a source that may not be read keeps its entries, even under Drop
  steps:
  - {key: {strategy: Lines, onInvalid: Drop}, sources: {a: p, b: q}, is: "p\nq\n"}
  - {forbidden: [a], sources: {b: r}, is: "p\nr\n", verdicts: {a: Stale Forbidden*}}
  - {sources: {a: ~}, is: "r\n"}
- name: a change for which the target is refused is left out, and the others flow
  needsNoCrash: true
  steps:
  - {key: {strategy: Lines}, sources: {a: p, b: q, c: r}, is: "p\nq\nr\n"}
  - banned: root
    sources: {a: p2, b: root, c: r2, d: root2}
    is: "p2\nq\nr2\n"
    verdicts: {b: Stale Refused*the policy says no, d: Rejected Refused*}
  - {is: "p2\nroot\nr2\nroot2\n"}
- name: a target that is refused whatever the sources give blames none of them
  needsNoCrash: true
  steps:
  - {key: {strategy: Lines}, live: "root\n", sources: {a: p}, is: "root\np\n"}
  - {banned: root, sources: {a: q}, ready: False errorUpdating*}
- name: a new target releases the old one though the status is lost
  steps:
  - {key: {strategy: Lines}, live: "f\n", sources: {a: p}, is: "f\np\n"}
  - {spec: {target: next}, generation: 2, lose: [status], is: "f\n", then: {home/next: {data: {k: "p\n"}}}}
- name: a rival that takes the annotation does not wipe the stored base
  needsStatus: true
  steps:
  - {live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - mergeTargets: {a: {target: out, data: {k: {}}}}
    objects: {home/out: {metadata: {annotations: {config.cmmc.k8s.cash.app/managed-by-merge-target: home/a}}}}
    faults: ["Conflict*"]
    ready: False targetConflict*
    reports: {data: {k: {init: "f\n"}}}
