- name: the base wins, then init and footer, then the earlier newcomer
  steps:
  - key: {strategy: Yaml, init: "f: 2\ni: 1", footer: "z: 1"}
    live: "f: 1\n"
    sources: {a: "f: 3", b: "i: 2", c: "z: 2", d: "p: 1", e: "q: 1\np: 2"}
    is: "f: 1\ni: 1\np: 1\nz: 1\n"
    faults: ["k: Conflict: init: line 1: another writer*"]
    verdicts:
      a: "Rejected Conflict line 1: another writer already has a different value at /f"
      b: "Rejected Conflict*init*/i"
      c: "Rejected Conflict*footer*/z"
      e: "Rejected Conflict line 2: d/part*/p"
- name: the holder keeps its entry whatever its order, also while changing it
  steps:
  - {key: &ids {strategy: Yaml, paths: [{path: "", identity: [id]}]}, sources: {m: "- {id: p, v: 1}"}, is: "- id: p\n  v: 1\n"}
  - {sources: {a: "- {id: p, v: 2}"}, verdicts: {a: "Rejected Conflict*m/part*identity*"}}
  - {sources: {m: "- {id: p, v: 3}"}, is: "- id: p\n  v: 3\n", verdicts: {a: "Rejected Conflict*"}}
  - {live: "[]", is: "- id: p\n  v: 3\n", verdicts: {a: "Rejected Conflict*"}}
  - {sources: {m: "- ["}, verdicts: {a: "Rejected Conflict*", m: "Stale Syntax*"}}
  - {sources: {m: ""}, is: "- id: p\n  v: 2\n"}
- name: three teams can pass entries round at once
  steps:
  - {key: {strategy: Yaml}, sources: {a: "p: a", b: "q: b", c: "r: c"}, is: "p: a\nq: b\nr: c\n"}
  - {sources: {a: "q: a", b: "r: b"}, verdicts: {a: "Stale Conflict*b/part*", b: "Stale Conflict*c/part*"}}
  - {sources: {c: "p: c"}, is: "p: c\nq: a\nr: b\n"}
- name: a shared entry changes when all its holders agree
  steps:
  - {key: {strategy: Yaml}, sources: {a: "p: 1", b: "p: 1"}, is: "p: 1\n"}
  - {sources: {a: "p: 2"}, verdicts: {a: "Stale Conflict*b/part*"}}
  - {sources: {b: "p: 2"}, is: "p: 2\n"}
- name: a loser blocks nobody with what it did not get
  steps:
  - {key: {strategy: Yaml}, sources: {a: "p: 1", b: "p: 2\nq: 2", c: "q: 3"}, is: "p: 1\nq: 3\n", verdicts: {b: Rejected Conflict*}}
- name: an identity has fields and pointers, and an absent field is a value
  steps:
  - key: {strategy: Yaml, paths: [{path: /*/l, identity: [kind, /m/id]}]}
    sources:
      a: "g: {l: [{kind: p, m: {id: 1}}, {kind: p}]}"
      b: "g: {l: [{kind: P}]}\nh: {l: [{kind: p, v: 1}]}"
      c: "g: {l: [{kind: p, v: 1}]}"
      d: "g: {l: [{kind: p, m: {id: '1'}}]}"
      e: "g:\n  l:\n  - {kind: q}\n  - {kind: q, v: 1}"
    is: "g:\n  l:\n  - kind: p\n    m:\n      id: 1\n  - kind: p\n  - kind: P\nh:\n  l:\n  - kind: p\n    v: 1\n"
    verdicts: {c: "Rejected Conflict*/g/l", d: Rejected Conflict*, e: "Rejected Conflict line 4: line 3*"}
- name: ignoreCase covers values and field names
  steps:
  - key: {strategy: Yaml, paths: [{path: "", identity: [id], ignoreCase: true}]}
    live: "- id: Root\n"
    sources: {a: "- id: rOOt", b: "- ID: Root", c: "- {id: c, ID: root}"}
    verdicts: {a: Rejected Conflict*, b: Rejected Conflict*, c: "Rejected Syntax line 1: *"}
- name: subtrees at an atomic path conflict instead of blending
  steps:
  - key: {strategy: Yaml, paths: [{path: /*, atomic: true}, {path: /open}]}
    sources: {a: "job: {p: 1}\nopen: {p: 1}", b: "job: {q: 1}", c: "open: {q: 1}\njob: {p: 1}"}
    is: "job:\n  p: 1\nopen:\n  p: 1\n  q: 1\n"
    verdicts: {b: "Rejected Conflict*a/part*/job"}
- name: keys that Kubernetes reads as one conflict
  steps:
  - key: {strategy: Yaml}
    sources: {a: "true: 1\n8: 1", b: "on: 2", c: "010: 2", d: "no: 1\nfalse: 2", e: "'y': {p: 1}\n'010': 1", f: "y: {q: 1}"}
    is: "true: 1\n8: 1\n'y':\n  p: 1\n'010': 1\n"
    verdicts: {f: "Rejected Conflict*in quotes", b: Rejected Conflict*, c: Rejected Conflict*, d: "Rejected Syntax line 2: duplicate key*"}
- name: KeepLast keeps, Drop drops and Hold makes the others wait
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[1]", b: "[2]"}, is: "- 1\n- 2\n"}
  - {sources: {a: "[3]", b: "[2"}, is: "- 3\n- 2\n", verdicts: {b: Stale Syntax*}, reports: {data: {k: {sources: 2}}}}
  - {key: {strategy: Yaml, onInvalid: Hold}, sources: {a: "[4]"}, verdicts: {a: Held, b: Rejected Syntax*}, ready: Unknown*}
  - {key: {strategy: Yaml, onInvalid: Drop}, is: "- 4\n", verdicts: {b: Rejected Syntax*}}
  - {key: {strategy: Yaml}, verdicts: {b: Rejected Syntax*}}
- name: kept entries go with their source, or when the live value and the status lose them
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[1, 2]", b: "[3]", c: "[4]"}, is: "- 1\n- 2\n- 3\n- 4\n"}
  - {sources: {a: "[", b: "[", c: "["}, verdicts: {a: Stale*, b: Stale*, c: Stale*}}
  - {sources: {b: ~}, objects: {c/part: {metadata: {labels: ~}}}, is: "- 1\n- 2\n", verdicts: {a: Stale*}}
  - {live: "- 2\n", lose: [status], verdicts: {a: Stale*}}
  - {sources: {a: {k: ~}}, is: "[]\n", verdicts: {a: NoKey}}
- name: kept entries that clash with the base go, and the rest stay
  steps:
  - {key: *ids, sources: {a: "[{id: p}, {id: q}]"}, is: "- id: p\n- id: q\n"}
  - {live: "[{id: p}, {id: q}, {id: p, v: f}]", is: "- id: q\n- id: p\n  v: f\n", verdicts: {a: "Stale Conflict*another writer*"}}
