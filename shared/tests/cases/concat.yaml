- name: a newline goes only between parts whose lines would run together
  steps:
  - {sources: {a: "one\ntwo", b: "three\n"}, is: "one\ntwo\nthree\n"}
  - {sources: {a: "one"}, is: "one\nthree\n"}
  - {sources: {b: "\nthree"}, is: "one\nthree"}
  - {sources: {b: "\r\nthree"}, is: "one\r\nthree"}
  - {sources: {a: "one\n", b: "\nthree"}, is: "one\n\nthree"}
  - {sources: {a: "10.0.0.1 ", b: "10.0.0.2 "}, is: "10.0.0.1 10.0.0.2 "}
- name: a separator goes between all parts that are not empty
  steps:
  - {key: {separator: ", ", init: first, footer: last}, sources: {a: "p\n", b: "", c: q}, is: "first, p\n, q, last"}
  - {key: {separator: ""}, sources: {a: "p\nq", c: "r\n"}, is: "p\nqr\n"}
  - {key: {separator: "\n---\n"}, is: "p\nq\n---\nr\n"}
  - {sources: {a: ~}, is: "r\n"}
- name: Concat keeps every byte, and every copy of an equal fragment
  steps:
  - {sources: {a: "\uFEFFp \r\n", b: "q\n", c: "q\n"}, is: "\uFEFFp \r\nq\nq\n"}
  - {sources: {b: ~}, is: "\uFEFFp \r\nq\n"}
- name: init is used for a key that we create, and follows the spec
  steps:
  - key: {init: "head\n", footer: "foot\n"}
    sources: {a: "p\n"}
    is: "head\np\nfoot\n"
    reports: {newlyCreated: "YES", data: {k: {init: "head\n", newlyCreated: "YES", sources: 1, bytes: 12, state: Merged}}}
  - {key: {init: "top\n"}, is: "top\np\n", reports: {data: {k: {init: "top\n"}}}}
  - {delete: true, is: {k: ~}, then: {home/out: ~}}
- name: init is unused under Concat for a key that was there, even an empty one
  steps:
  - spec: {data: {k: {init: "head\n"}, e: {init: "head\n"}}}
    live: {k: "base", e: ""}
    sources: {a: "p\n"}
    is: "base\np\n"
    warnings: ["e: NoEffect: init*", "k: NoEffect: init*"]
    reports: {newlyCreated: "NO", data: {k: {init: base, newlyCreated: ~}, e: {init: "", newlyCreated: ~}}}
  - {delete: true, is: base}
- name: Concat undoes every edit of another writer
  needsStatus: true
  steps:
  - {live: "base\n", sources: {a: "p\n"}, is: "base\np\n", undoes: false}
  - {live: "base\np\nmore\n", is: "base\np\n", undoes: true}
  - {live: "other\n", is: "base\np\n", undoes: true}
  - {live: {k: ~}, is: "base\np\n"}
  - {lose: [target], is: "base\np\n"}
  - {sources: {a: "q\n"}, is: "base\nq\n", undoes: false}
- name: a fragment that repeats the base is a part of its own
  steps:
  - {live: "p\n", sources: {a: "p\n"}, is: "p\np\n", warnings: ["k: a/part: Repeated*"]}
  - {sources: {a: ~}, is: "p\n"}
- name: under Concat a schema failure holds the key, with the line in the fragment
  steps:
  - {key: {jsonSchema: "items: {type: integer}"}, live: "- 0\n", sources: {a: "- 1\n", b: "- 2\n"}, is: "- 0\n- 1\n- 2\n"}
  - sources: {a: "- 3\n", b: "# note\n- 2\n- two\n"}
    verdicts: {a: Held, b: "Rejected Schema line 3: *"}
    ready: Unknown partialUpdate Stalled
    reports: {data: {k: {state: Held, sources: 2}}, conditions: {Available: "True", Degraded: "True"}}
  - {sources: {b: ~}, is: "- 0\n- 3\n"}
- name: a held key that is gone comes back without the rejected fragment
  needsStatus: true
  steps:
  - {key: {jsonSchema: "items: {type: integer}"}, live: "- 0\n", sources: {a: "- 1\n", b: "- 2\n"}, is: "- 0\n- 1\n- 2\n"}
  - {lose: [target], sources: {b: "- two\n"}, is: "- 0\n- 1\n", verdicts: {b: "Rejected Schema*"}, ready: "*"}
- name: joined YAML with duplicate keys or a second document is laid on the newcomer
  steps:
  - {key: {jsonSchema: "{}"}, sources: {m: "p: 1\n"}, is: "p: 1\n"}
  - {sources: {z: "q: 1\np: 2\n"}, verdicts: {z: "Rejected Syntax line 2: duplicate key*"}, ready: Unknown*}
  - {sources: {z: ~, a: "p: 2\n"}, verdicts: {a: "Rejected Syntax*duplicate key*"}, ready: Unknown*}
  - {sources: {a: ~, z: "---\nq: 2\n"}, verdicts: {z: "Rejected Syntax line 2: a second document*"}, ready: Unknown*}
  - {sources: {z: "- q\n"}, verdicts: {z: "Rejected Syntax line 1: *"}, ready: Unknown*}
- name: an open bracket is laid on its own fragment
  steps:
  - key: {jsonSchema: "{}", onInvalid: Drop}
    sources: {a: "- p\n", b: "- [q\n", c: "- r\n"}
    is: "- p\n- r\n"
    verdicts: {b: "Rejected Syntax line 1: *"}
- name: Concat can keep a source's last part
  steps:
  - {key: {jsonSchema: "items: {type: integer}", onInvalid: KeepLast}, sources: {a: "- 1\n", b: "- 2\n"}, is: "- 1\n- 2\n"}
  - {sources: {a: "- 3\n", b: "- two\n"}, is: "- 3\n- 2\n", verdicts: {b: "Stale Schema line 1*"}}
- name: keys do not hold one another
  steps:
  - spec: {data: {k: {jsonSchema: "type: array"}, j: {}}}
    mergeSources: {j: {source: {data: j}, selector: {into: t}, target: {name: t, data: j}}}
    sources: {a: {k: "p: 1\n", j: "q\n"}}
    is: {j: "q\n"}
    verdicts: {a: "Merged + Rejected Schema*"}
    ready: Unknown partialUpdate Stalled
    reports: {data: {j: {state: Merged}, k: {state: Held, adopted: false}}}
  - {sources: {a: "- p\n"}, is: "- p\n", reports: {data: {k: {adopted: ~, newlyCreated: "YES"}}}}
- name: only Copy takes binary data
  steps:
  - {sources: {a: {k: [255, 0]}}, verdicts: {a: "Rejected Syntax binary data*"}, ready: Unknown*}
  - {key: {strategy: Lines}, is: "", verdicts: {a: "Rejected Syntax binary data*"}}
  - {key: {strategy: Copy}, is: {k: [255, 0]}, then: {home/out: {binaryData: {k: /wA=}}}}
  - {sources: {a: text}, is: text, then: {home/out: {binaryData: ~}}}
- name: a copied value has one owner, who hands it over by leaving
  steps:
  - {key: {strategy: Copy}, sources: {m: mine}, is: mine}
  - {sources: {a: other, z: mine}, verdicts: {a: "Rejected Conflict*m/part already gives the whole value"}}
  - {sources: {z: ~, m: newer}, is: newer, verdicts: {a: "Rejected Conflict*"}}
  - {live: edited, is: newer, verdicts: {a: "Rejected Conflict*"}, undoes: true}
  - {sources: {m: ~}, is: other}
- name: Copy does not take over another writer's content
  steps:
  - {key: {strategy: Copy}, live: theirs, sources: {a: mine}, verdicts: {a: "Rejected Conflict*another writer*"}}
  - {live: {k: ~}, is: mine}
- name: Copy keeps the last value that passed
  steps:
  - {key: {strategy: Copy, jsonSchema: "required: [p]"}, sources: {a: "p: 1 # one"}, is: "p: 1 # one"}
  - {sources: {a: "q: 1"}, verdicts: {a: "Stale Schema*"}}
  - {sources: {a: ""}, is: ""}
- name: two words are not fused
  steps:
  - {sources: {a: a.example, b: b.example}, is: "a.example\nb.example"}
  - {sources: {a: "é", b: "1"}, is: "é\n1"}
  - {sources: {a: "a,", b: "b,"}, is: "a,b,"}
  - {key: {separator: ""}, sources: {a: a, b: b}, is: ab}
