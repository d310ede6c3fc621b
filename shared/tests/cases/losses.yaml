# What comes back when a key, the target or its ledger is lost.
- name: a deleted key comes back with its base, and an empty one without
  needsStatus: true
  steps:
  - {key: {strategy: Yaml}, live: "# EKS\n- nodes\n", sources: {a: "- a"}, is: "# EKS\n- nodes\n- a\n"}
  - {live: {k: ~}, is: "# EKS\n- nodes\n- a\n", undoes: true, warns: false, reports: {data: {k: {init: "# EKS\n- nodes\n"}}}}
  - {live: {k: ~}, lose: [ledger, annotation], sources: {a: "- b"}, is: "# EKS\n- nodes\n- b\n"}
  - {live: "", is: "- b\n"}
  - {live: {k: ~}, is: "- b\n"}
- name: a key that is deleted while it is held or suspended keeps its saved base
  needsStatus: true
  steps:
  - {key: {strategy: Lines}, live: "nodes\n", sources: {a: a}, is: "nodes\na\n"}
  - {spec: {suspend: true}, live: {k: ~}, ready: False suspended}
  - {spec: {suspend: false}, key: {strategy: Lines, minSources: 2}, faults: ["k: MinSources*"], ready: Unknown*}
  - {key: {strategy: Lines}, is: "nodes\na\n"}
- name: with no saved base, the owner is told that it is lost
  needsNoCrash: true
  steps:
  - {key: {strategy: Lines}, live: "nodes\n", sources: {a: a}, is: "nodes\na\n"}
  - {lose: [status], live: {k: ~}, is: "a\n", warns: true}
- name: an entry that is revoked while the ledger is missing goes
  needsStatus: true
  steps:
  - {key: {strategy: Lines}, live: "f\n", sources: {a: "p\nq", b: r}, is: "f\np\nq\nr\n"}
  - {lose: [ledger], sources: {a: p}, is: "f\np\nr\n", warns: false}
  - {lose: [ledger, annotation], sources: {b: ~}, live: "f\np\nr\ng\n", is: "f\np\ng\n"}
- name: a contested entry stays its owner's when the target is deleted
  needsStatus: true
  steps:
  - {key: {strategy: Yaml}, sources: {b: "x: 1"}, is: "x: 1\n"}
  - {sources: {a: "x: 2"}, verdicts: {a: Rejected Conflict*}}
  - {lose: [target], is: "x: 1\n", verdicts: {a: Rejected Conflict*}}
- name: with no copy of the ledger, the source that was rejected is rejected again
  needsStatus: true
  steps:
  - key: {strategy: Yaml}
    status:
      data: {k: {strategy: Yaml, state: Degraded, init: ""}}
      problems: [{key: k, source: a/part, reason: Conflict, message: taken}]
    sources: {a: "x: 2", b: "x: 1"}
    is: "x: 1\n"
    verdicts: {a: Rejected Conflict*}
- name: a rejected source's kept entries come back
  needsStatus: true
  steps:
  - {key: {strategy: Yaml}, live: "- f\n", sources: {a: "- a1\n- a2", b: "- b"}, is: "- f\n- a1\n- a2\n- b\n"}
  - {sources: {a: "- ["}, verdicts: &stale {a: Stale Syntax*}}
  - {lose: [target], is: &whole "- f\n- a1\n- a2\n- b\n", verdicts: *stale}
  - {live: {k: ~}, is: *whole, verdicts: *stale}
  - {live: "- f\n- a2\n", is: *whole, verdicts: *stale}
  - {sources: {a: ~}, is: "- f\n- b\n", reports: {data: {k: {kept: ~}}}}
- name: under Hold, a key that is deleted comes back with the rejected source's part
  needsStatus: true
  steps:
  - {key: {jsonSchema: "type: array"}, sources: {a: "- a\n", b: "- b\n"}, is: "- a\n- b\n"}
  - {sources: {a: "- ["}, verdicts: {a: Rejected*}, ready: Unknown*}
  - {lose: [target], is: "- a\n- b\n", verdicts: {a: Rejected*}, ready: Unknown*}
- name: a copy of the ledger that lacks the last write still knows that write's entries
  needsStatus: true
  steps:
  - {key: {strategy: Lines}, live: "f\n", sources: {a: p}, is: "f\np\n"}
  - {lose: [ledger], live: "f\np\nq\n", sources: {a: "p\nq"}}
  - {sources: {a: p}, is: "f\np\n"}
- name: an adopted key of a pattern goes when it is revoked
  steps:
  - spec: {data: {k: ~, "accounts.*": {strategy: Copy}}}
    mergeSources: {s: {source: {data: "accounts.*"}, target: {data: "{key}"}}}
    live: {accounts.ci: apiKey, other: x}
    sources: {a: {accounts.ci: apiKey}}
    adopt: [a]
  - {sources: {a: ~}, is: {accounts.ci: ~}}
- name: a key of a pattern that was there and empty goes with its last entry
  steps:
  - spec: {data: {k: ~, "*.csv": {strategy: Lines}}}
    mergeSources: {s: {target: {data: "{namespace}.csv"}}}
    live: {a.csv: ""}
    sources: {a: p}
    is: {a.csv: "p\n"}
  - {sources: {a: ~}, is: {a.csv: ~}}
- name: an adopted Copy goes with its MergeTarget
  steps:
  - {key: {strategy: Copy}, live: {k: one, other: x}, sources: {a: one}, adopt: [a]}
  - {delete: true, is: {k: ~}}
- name: adopted entries come back among their comments
  needsStatus: true
  steps:
  - key: {strategy: Yaml}
    live: &commented "# for a\n- {id: a} # why\n\n# never remove\n- nodes\n\n# for b\n- b\n"
    sources: {a: "- id: a", b: "- b"}
    adopt: [a, b]
  - {live: {k: ~}, is: *commented, undoes: true}
  - {lose: [target], is: *commented}
- name: a key that is deleted and made again before its first write is all base
  needsStatus: true
  steps:
  - {key: {strategy: Lines, foreignEntries: Overwrite, minSources: 2}, live: "nodes\n", sources: {a: a}, faults: ["k: MinSources*"], verdicts: {a: Held}, ready: Unknown*}
  - {live: {k: ~}, faults: ["k: MinSources*"], verdicts: {a: Held}, ready: Unknown*, reports: {data: {k: {init: "nodes\n", adopted: false}}}}
  - {live: "nodes\nadmin\n", sources: {b: b}, is: "nodes\nadmin\na\nb\n"}
- name: a key that invalid settings have held from the start comes back with its base
  needsStatus: true
  needsNoCrash: true
  steps:
  - {key: {strategy: Yaml, init: "["}, live: "- nodes\n", sources: {a: "- a"}, faults: ["k: InvalidSettings*"], verdicts: {a: Held}, ready: Unknown*}
  - {live: {k: ~}, faults: ["k: InvalidSettings*"], verdicts: {a: Held}, ready: Unknown*}
  - {key: {strategy: Yaml}, is: "- nodes\n- a\n"}
- name: a pattern's key goes with the list that its entries were in, and stays for another writer's empty list
  needsStatus: true
  steps:
  - spec: {data: {k: ~, "*": {strategy: Yaml}}}
    sources: {a: "roles: [a]"}
    is: "roles:\n- a\n"
  - {live: "roles: []\n", sources: {a: ""}, is: {k: ~}}
  - {sources: {a: "roles: [a]"}, is: "roles:\n- a\n"}
  - {live: "roles:\n- a\ndeny: []\n", sources: {a: ""}, is: "deny: []\n"}
- name: a key that cmmc made goes with the list that its entries were in, when its pattern leaves the spec
  needsStatus: true
  steps:
  - spec: {data: {k: ~, "*": {strategy: Yaml}}}
    sources: {a: "roles: [a]"}
    is: "roles:\n- a\n"
  - {spec: {data: {"*": ~}}, live: "roles: []\n", sources: {a: ~}, is: {k: ~}}
- name: under Hold, a pattern's key that is deleted is held if its only source is rejected
  needsStatus: true
  steps:
  - {spec: {data: {k: ~, "*": {strategy: Yaml, onInvalid: Hold}}}, sources: {a: "[a]"}, is: "- a\n"}
  - {live: {k: ~}, sources: {a: "[a"}, verdicts: {a: Rejected Syntax*}, ready: Unknown*}
  - {sources: {a: "[b]"}, is: "- b\n"}
