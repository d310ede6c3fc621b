- name: Keep follows what others add and remove, duplicates included
  steps:
  - {key: &ids {strategy: Yaml, paths: [{path: "", identity: [id]}]}, live: "- id: f\n", sources: {a: "- id: p"}, is: "- id: f\n- id: p\n"}
  - {live: "- id: p\n- id: g\n- id: g\n- {id: g, v: 1}\n", reports: {data: {k: {init: "- id: g\n- id: g\n- {id: g, v: 1}\n"}}}}
  - {sources: {a: "- id: q"}, is: "- id: q\n- id: g\n- id: g\n- {id: g, v: 1}\n"}
- name: an entry of ours comes back, or is put right in place
  steps:
  - {key: *ids, sources: {a: "[{id: p, v: 1}, {id: q}]"}, is: &ours "- id: p\n  v: 1\n- id: q\n"}
  - {live: "- id: q\n", is: *ours, undoes: true}
  - {live: "[{id: p, v: 2}, {id: q}]", is: *ours, undoes: true}
  - {live: "[{id: q}, {id: p, v: 1}]", is: *ours, undoes: true}
  - {live: "[{id: p, v: 2}]", sources: {a: ~}, is: "[]\n"}
- name: a changed value is put right, and a changed item without identity is foreign
  steps:
  - {key: {strategy: Yaml}, sources: {a: "p: 1\nl: [{v: 1}]"}, is: "p: 1\nl:\n- v: 1\n"}
  - {live: "p: 2\nl: [{v: 2}]", is: "p: 1\nl:\n- v: 2\n- v: 1\n"}
  - {live: "p: {q: 1}\nl: [{v: 2}, {v: 1}]", is: "p: 1\nl: [{v: 2}, {v: 1}]"}
- name: a value that means the right thing is not rewritten
  steps:
  - {key: {strategy: Yaml}, live: "f: 1\n", sources: {a: "l: [p, q]\nm: 1"}, is: "f: 1\nl:\n- p\n- q\nm: 1\n"}
  - {live: "# theirs\r\n{\"m\": 1, \"l\": ['p', g, q], \"f\": 1}"}
- name: an item that a Go program has respelled is not doubled
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[{v: off}]"}, is: "- v: off\n"}
  - {live: "- v: false\n", is: "- v: off\n"}
- name: adopting a tree with nothing to add changes no byte
  steps:
  - {key: *ids, live: "# nodes\n[ {id: f} ]", sources: {a: "- id: 'f'"}, verdicts: {a: Shadowed*}}
  - {sources: {a: ~}}
  - {delete: true}
- name: the base's comments come back with it
  needsStatus: true
  steps:
  - {key: *ids, live: &base "# nodes\n- {id: f}\n", sources: {a: "- id: p"}, is: "# nodes\n- {id: f}\n- id: p\n"}
  - {delete: true, is: *base}
- name: the stored base brings a deleted target back
  needsStatus: true
  steps:
  - {key: *ids, live: "- id: f\n", sources: {a: "- id: p"}, is: "- id: f\n- id: p\n"}
  - {live: "- id: p\n- id: g\n"}
  - {lose: [target], is: "- id: p\n- id: g\n"}
  - {delete: true, is: "- id: g\n"}
- name: a live value that does not parse holds the key under Keep
  steps:
  - {key: *ids, sources: {a: "- id: p"}, is: "- id: p\n"}
  - {live: "- id: p\n- a: b: c\n", sources: {a: "- id: q"}, faults: ["k: Unreadable: line 2: *"], ready: Unknown*Stalled}
  - {live: "- id: p\n", is: "- id: q\n"}
- name: Overwrite takes the base once, and undoes every later edit
  needsStatus: true
  steps:
  - {key: {strategy: Yaml, foreignEntries: Overwrite}, live: "- f\n", sources: {a: "[p]"}, is: &once "- f\n- p\n"}
  - {live: "[f, p, g]", is: *once, undoes: true}
  - {live: "[p]", is: *once, undoes: true}
  - {live: "[", is: *once, undoes: true}
  - {live: "[f, p, g]", lose: [status], is: *once}
  - {key: {strategy: Yaml}, live: "[f, p, g]"}
  - {key: {strategy: Yaml, foreignEntries: Overwrite}}
  - {live: "[]", is: "- f\n- p\n- g\n"}
- name: what we do not manage survives
  steps:
  - live: {other: text, blob: [0, 255]}
    objects: {home/out: {metadata: &theirs {labels: {app: x}, annotations: {note: y}}}}
    sources: {a: p}
    is: p
    then: {home/out: {metadata: {annotations: {config.cmmc.k8s.cash.app/managed-by-merge-target: home/t}}}}
  - {delete: true, is: {k: ~}, then: {home/out: {metadata: *theirs}}}
- name: a change of strategy or paths keeps every owner
  steps:
  - {live: "- id: f\n", sources: {a: "- id: p\n", b: "- id: q\n", c: "- id: r\n"}, is: "- id: f\n- id: p\n- id: q\n- id: r\n"}
  - {key: {strategy: Yaml}, sources: {a: "["}, verdicts: {a: Stale*}}
  - {key: *ids, sources: {b: ~}, is: "- id: f\n- id: p\n- id: r\n", verdicts: {a: Stale*}}
  - {key: {strategy: Lines}, sources: {a: ~}, is: "- id: f\n- id: r\n"}
  - {key: {strategy: Json}, is: "[\n  {\n    \"id\": \"f\"\n  },\n  {\n    \"id\": \"r\"\n  }\n]\n"}
  - {key: {strategy: Yaml}, sources: {c: "- id: s\n"}, is: "- \"id\": \"f\"\n- id: s\n"}
- name: an accepted part that cannot be read the new way holds the key
  steps:
  - {sources: {a: "- p\n", b: "[q\n"}, is: "- p\n[q\n"}
  - {key: {strategy: Yaml}, verdicts: {b: Rejected Syntax*}, faults: ["k: Unreadable: what b/part has*"], ready: Unknown*}
  - {sources: {b: "[q]"}, is: "- p\n- q\n"}
- name: without a ledger, what the fragments account for is ours and the rest stays
  steps:
  - {key: *ids, live: "- id: f\n", sources: {a: "- id: p", b: "- id: q"}, is: "- id: f\n- id: p\n- id: q\n"}
  - {lose: [ledger, status], sources: {b: ~}, warns: true}
  - {sources: {a: ~}, is: "- id: f\n- id: q\n"}
- name: a value of ours that changes while the ledger is lost is not doubled
  needsStatus: true
  steps:
  - {live: "f\n", sources: {a: "p\n", b: "q\n"}, is: "f\np\nq\n"}
  - {lose: [ledger, annotation], sources: {a: "r\n"}, is: "f\nr\nq\n"}
  - {lose: [ledger, status]}
  - {sources: {a: ~}, is: "f\nq\n"}
- name: a damaged ledger, or one of a later format, holds the target
  steps:
  - {sources: {a: "p\n"}, is: "p\n"}
  - objects: {home/out: {metadata: {annotations: {config.cmmc.k8s.cash.app/ledger: "4:AAAA"}}}}
    sources: {b: "q\n"}
    faults: ["Unreadable: the ledger has format 4*"]
    ready: False errorUpdating Stalled
  - objects: {home/out: {metadata: {annotations: {config.cmmc.k8s.cash.app/ledger: "1:////"}}}}
    faults: ["Unreadable: *is damaged*"]
    ready: False errorUpdating Stalled
  - {lose: [ledger], is: "p\nq\n"}
