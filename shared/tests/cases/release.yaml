- name: dropping a key releases it
  needsStatus: true
  steps:
  - {spec: {data: {j: {init: ours}}}, live: "f\n", sources: {a: "p\n"}, is: {k: "f\np\n", j: ours}}
  - {spec: {data: {k: ~, j: ~}}, mergeSources: {s: ~}, is: {k: "f\n", j: ~}, reports: {data: ~}}
  - {live: "g\n"}
- name: a key that is dropped while the status is lost is released too
  steps:
  - {key: {strategy: Lines}, live: "f\n", sources: {a: p}, is: "f\np\n"}
  - {lose: [status], spec: {data: {k: ~}}, mergeSources: {s: ~}, is: "f\n"}
- name: a new target releases the old one, and a misspelt one does not
  needsStatus: true
  steps:
  - {live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - {spec: {target: a/b/c}, faults: ["InvalidSettings: spec.target*"], ready: False invalidTarget Stalled}
  - spec: {target: next}
    is: "f\n"
    then: {home/out: {metadata: {annotations: ~}}, home/next: {data: {k: "p\n"}}}
    reports: {target: ConfigMap/home/next, newlyCreated: "YES"}
- name: an object that we created stays while it has something foreign
  steps:
  - {sources: {a: p}, is: p}
  - {live: {other: theirs}, delete: true, is: {k: ~}}
- name: an object that we created is emptied and stays if it has a finalizer
  steps:
  - {sources: {a: p}, is: p}
  - {objects: {home/out: {metadata: {finalizers: [example.com/f]}}}, delete: true, is: {k: ~}, then: {home/out: {kind: ConfigMap}}}
- name: an object that was there is never deleted
  steps:
  - {live: {}, sources: {a: p}, is: p}
  - {delete: true, is: {k: ~}, then: {home/out: {kind: ConfigMap}}}
- name: a release waits for no missing target
  steps:
  - {live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - {lose: [target], delete: true, then: {home/out: ~}}
- name: Retain leaves the data, and a new MergeTarget waits for a MergeSource
  needsStatus: true
  steps:
  - {spec: {deletionPolicy: Retain}, key: {strategy: Lines}, live: "f\n", sources: {a: p, b: q}, is: "f\np\nq\n"}
  - {delete: true, mergeSources: {s: ~}, then: {home/out: {metadata: {annotations: {config.cmmc.k8s.cash.app/managed-by-merge-target: ~}}}}}
  - {spec: {target: out, data: {k: {strategy: Lines}}}, faults: &waits ["k: NoMergeSource*"], ready: Unknown partialUpdate}
  - {sources: {a: ~}, faults: *waits, ready: Unknown partialUpdate}
  - {mergeSources: {s: {selector: {into: t}, source: {data: k}, target: {name: t, data: k}}}, is: "f\nq\n"}
  - {delete: true, is: "f\n"}
- name: Retain covers a dropped key too
  steps:
  - {spec: {deletionPolicy: Retain}, live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - {spec: {data: {k: ~}}, verdicts: {a: Rejected UnknownKey*}}
  - {spec: {deletionPolicy: Revert}, verdicts: {a: Rejected UnknownKey*}, warnings: ["k: NoEffect*"]}
  - {key: {}, sources: {a: "q\n"}, is: "f\nq\n"}
- name: a second MergeTarget touches nothing, and takes over when the first is gone
  steps:
  - {live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - {reconcile: a, spec: {target: out, data: {k: {footer: "z\n"}}}, faults: &taken ["Conflict: *home/t*"], ready: False targetConflict Stalled}
  - {reconcile: b, spec: {target: out, data: {k: {}}}, delete: true, faults: *taken, ready: False*}
  - {delete: true, is: "f\n"}
  - {reconcile: a, is: "f\nz\n"}
- name: suspend plans and writes nothing
  steps:
  - {sources: {a: p}, is: p}
  - {spec: {suspend: true}}
  - {sources: {a: q}, verdicts: {a: Pending}, ready: False suspended, reports: {conditions: {Progressing: "True", Available: "True"}}}
  - {spec: {suspend: false}, is: q}
- name: the base is taken when the key is first written, not when it is first planned
  steps:
  - {spec: {suspend: true}, live: "f\n", sources: {a: "p\n"}, ready: False suspended}
  - {spec: {suspend: false}, live: "g\n", is: "g\np\n"}
- name: createTarget false waits for the owner, whose object it stays
  steps:
  - {spec: {createTarget: false}, sources: {a: "p\n"}, ready: False targetMissing, then: {home/out: ~}, reports: {conditions: {Available: "False"}}}
  - {live: "f\n", is: "f\np\n", reports: {newlyCreated: "NO"}}
  - {delete: true, is: "f\n"}
- name: a target that its owner makes again keeps what the owner put in it
  steps:
  - {spec: {createTarget: false}, key: {strategy: Lines}, live: "f\n", sources: {a: p}, is: "f\np\n"}
  - {lose: [target], ready: False targetMissing}
  - {live: "g\n", is: "g\np\n"}
- name: an immutable target is not written
  steps:
  - {live: "f\n", objects: {home/out: {immutable: true}}, sources: {a: "p\n"}, faults: ["Forbidden*immutable*"], ready: False errorUpdating Stalled}
- name: targetMetadata is kept, and removed when no longer asked for
  steps:
  - spec: {targetMetadata: {labels: {ours: "1", theirs: "1"}, annotations: {note: p}}}
    objects: {home/out: {metadata: {labels: {theirs: "1"}}}}
    is: ""
    then: {home/out: {metadata: {labels: {ours: "1"}, annotations: {note: p}}}}
  - {objects: {home/out: {metadata: {labels: {ours: "2"}}}}, then: {home/out: {metadata: {labels: {ours: "1"}}}}}
  - {spec: {targetMetadata: {labels: ~}}, then: {home/out: {metadata: {labels: {ours: ~, theirs: "1"}}}}}
  - {delete: true, is: {k: ~}, then: {home/out: {metadata: {annotations: ~}}}}
