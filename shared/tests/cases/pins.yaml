# A pin stands in for one source in one key.
- name: a source is replaced, frozen, silenced and let go, while the others flow
  steps:
  - {key: {strategy: Lines}, sources: {a: harm, b: x}, is: "harm\nx\n"}
  - spec: {pins: [{source: a/part, key: k, text: good, reason: "it broke\nlogins"}]}
    sources: {b: z}
    is: "good\nz\n"
    verdicts: {a: 'Pinned *has pinned this*: it broke\nlogins'}
  - {spec: {pins: [{source: a/part, key: k}]}, sources: {a: "-----BEGIN x"}, verdicts: {a: Pinned*}}
  - {sources: {a: ~, b: w}, is: "good\nw\n", verdicts: {a: Pinned*}}
  - {spec: {pins: [{source: a/part, key: k, text: ""}]}, sources: {a: worse}, is: "w\n", verdicts: {a: Pinned*}}
  - {spec: {pins: ~}, is: "worse\nw\n"}
- name: a pin brings back a source that is gone, in its place
  steps:
  - {sources: {a: "1\n", b: "2\n", c: "3\n"}, is: "1\n2\n3\n"}
  - {sources: {b: ~}, is: "1\n3\n"}
  - {spec: {pins: [{source: b/part, key: k, text: "2\n"}]}, is: "1\n2\n3\n", verdicts: {b: Pinned*}}
  - {mergeSources: {s: ~}, is: "2\n", verdicts: {b: Pinned*}}
  needsStatus: true
- name: a source that is gone takes the place of the MergeSource that its pin names
  steps:
  - key: {strategy: Lines}
    mergeSources: {first: {order: -1, selector: {into: u}, source: {data: k}, target: {name: t, data: k}}}
    spec: {pins: [{source: z/part, key: k, text: z, mergeSource: home/first}, {source: x/part, key: k, text: x, mergeSource: home/s}]}
    sources: {a: a}
    is: "z\na\nx\n"
    verdicts: {x: Pinned*, z: Pinned*}
- name: a pin keeps a key of a pattern
  steps:
  - spec: {data: {k: ~, "p.*": {strategy: Lines}}}
    mergeSources: {s: {target: {data: "p.{namespace}"}}}
    sources: {a: one}
    is: {p.a: "one\n"}
  - {spec: {pins: [{source: a/part, key: p.a}]}, sources: {a: ~}, verdicts: {a: Pinned*}}
- name: a pinned text is checked as the fragment would be
  steps:
  - {key: {strategy: Yaml, fragment: {rules: [{rule: "!has(self.admin)", message: no admin}]}}, sources: {a: "x: 1", b: "z: 1"}, is: "x: 1\nz: 1\n"}
  - {spec: {pins: [{source: a/part, key: k, text: "admin: 1"}]}, verdicts: {a: "Stale Rule the text that is pinned*no admin"}}
  - {spec: {pins: [{source: a/part, key: k, text: "z: 2"}]}, verdicts: {a: Stale Conflict*}}
- name: pinning a broken fragment ends a hold
  steps:
  - {key: {strategy: Yaml, onInvalid: Hold}, sources: {a: "x: 1"}, is: "x: 1\n"}
  - {sources: {a: "x: [", b: "z: 1"}, verdicts: {a: Rejected Syntax*}, ready: Unknown*}
  - {spec: {pins: [{source: a/part, key: k}]}, is: "x: 1\nz: 1\n", verdicts: {a: Pinned*}}
- name: a source that is not allowed keeps nothing, pinned or not
  steps:
  - key: {strategy: Lines}
    namespaces: {a: {team: "yes"}}
    spec: {allowedSources: {namespaceSelector: {matchLabels: {team: "yes"}}}, pins: [{source: a/part, key: k, text: p}]}
    sources: {a: q}
    is: "p\n"
    verdicts: {a: Pinned*}
  - {namespaces: {a: ~}, is: "", verdicts: {a: Rejected NotAllowed*}}
  - {objects: {a/part: {metadata: {labels: ~}}}, verdicts: {a: Rejected NotAllowed*}}
# Here a namespace exists for as long as it has an object.
- name: a pin outlives its namespace, unless that is shut out by its name
  steps:
  - key: {strategy: Lines}
    namespaces: {a: {team: "yes"}, b: {team: "yes"}}
    spec: {allowedSources: {namespaceSelector: {matchLabels: {team: "yes"}}}, pins: [{source: a/part, key: k, text: p}]}
    sources: {a: q}
    is: "p\n"
    verdicts: {a: Pinned*}
  - {sources: {a: ~, b: r}, is: "p\nr\n", verdicts: {a: Pinned*}}
  - {spec: {pins: [{source: a/part, key: k}, {source: b/part, key: k}]}, sources: {b: ~}, verdicts: {a: Pinned*, b: Pinned*}}
  - spec: {allowedSources: {namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [a]}]}}}
    is: "r\n"
    verdicts: {a: Rejected NotAllowed*, b: Pinned*}
- name: what another writer removes of a frozen source comes back while the source has it
  steps:
  - {key: {strategy: Lines}, sources: {a: "p\nq"}, is: "p\nq\n"}
  - {spec: {pins: [{source: a/part, key: k}]}, sources: {a: "p\nq\nr"}, live: "p\n", is: "p\nq\n", verdicts: {a: Pinned*}}
- name: a frozen source outlasts a tighter check and Drop
  steps:
  - {key: {strategy: Lines}, sources: {a: long}, is: "long\n"}
  - {key: {strategy: Lines, onInvalid: Drop, fragment: {maxBytes: 1}}, spec: {pins: [{source: a/part, key: k}]}, verdicts: {a: Pinned*}, warnings: ["k: a/part: TooLarge: *not removed*"]}
- name: a pinned text that the API server refuses stops no other team
  steps:
  - {key: {strategy: Lines}, sources: {a: p}, is: "p\n"}
  - {spec: {pins: [{source: a/part, key: k, text: bad}]}, sources: {b: q}, banned: bad, is: "p\nq\n", verdicts: {a: Stale Refused*}}
- name: a pin with a mistyped source or key says so
  steps:
  - key: {strategy: Lines}
    sources: {a: p}
    spec: {pins: [{source: a, key: k}, {source: a/part, key: j}, {source: a/prat, key: k, text: ""}]}
    is: "p\n"
    verdicts: {a/prat: Pinned*}
    warnings: ["k: NoEffect: pins[0]*namespace/name", "j: NoEffect: pins[1]*", "k: NoEffect: pins[2]*no such source*"]
- name: the text of an undo is not too large for the way in which the history writes it
  steps:
  - key: {strategy: Json, fragment: {maxBytes: 12}}
    sources: {a: "[9]"}
    spec: {pins: [{source: a/part, key: k, text: "[\n  1,\n  2,\n  3\n]\n", undoes: 2}]}
    is: "[\n  1,\n  2,\n  3\n]\n"
    verdicts: {a: "Pinned*"}
