- name: a retyped key keeps its entries, and a key that is unlike revokes them
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[p]", b: "[q]"}, is: "- p\n- q\n"}
  - {sources: {a: {k: ~, K: "[r]"}, b: "[s]"}, is: "- p\n- s\n", verdicts: {a: "Stale UnknownKey *\"k\"*\"K\"*"}}
  - {key: {strategy: Yaml, onInvalid: Drop}, verdicts: {a: Stale UnknownKey*}}
  - {sources: {a: {K: ~, other: "[r]"}}, is: "- s\n", verdicts: {a: NoKey}}
  - {sources: {a: {kk: "[r]"}}, verdicts: {a: NoKey}, warnings: ["k: a/part: NoEffect: *\"kk\"*"]}
- name: a retyped key does not hold the key
  steps:
  - {sources: {a: "p\n", b: "q\n"}, is: "p\nq\n"}
  - {sources: {a: {k: ~, K: "r\n"}, b: "s\n"}, is: "p\ns\n", verdicts: {a: Stale UnknownKey*}}
- name: a nearly equal key that another MergeSource takes is a move
  steps:
  - mergeSources: {r: {selector: {into: t}, source: {data: K}, target: {name: u, data: K}}}
    sources: {a: "p\n"}
    is: "p\n"
  - {sources: {a: {k: ~, K: "p\n"}}, is: "", verdicts: {a: NoKey}}
- name: a retyped key under a pattern keeps its entries
  steps:
  - spec: {data: {k: ~, "*": {strategy: Copy}}}
    mergeSources: {s: {source: {data: "*.json"}, target: {data: "{key}"}}}
    sources: {a: {p.json: "1", q.json: "2"}}
    is: {p.json: "1", q.json: "2"}
  - {sources: {a: {p.json: ~, p.jsn: "3"}}, verdicts: {a: "Stale UnknownKey * + Merged"}}
  - {sources: {a: {p.jsn: ~}}, is: {p.json: ~}}
- name: a star in each is any key or index
  steps:
  - key: {strategy: Yaml, fragment: {rules: [{each: /m/*/l, rule: "self == source.namespace"}]}}
    sources: {a: "m: {p: {l: [a]}, q: {}}", b: "m:\n  r: {l: [b]}\n  s: {l: [a]}", c: "m:\n- l: [a]"}
    is: "m:\n  p:\n    l:\n    - a\n  q: {}\n"
    verdicts: {b: "Rejected Rule line 3: *", c: "Rejected Rule line 2: *"}
- name: a path or an each that does nothing is told, unless nobody has used it yet
  steps:
  - {key: {strategy: Yaml, paths: [{path: /routes, identity: [id]}]}, sources: {a: "jobs: [{name: p, l: [1]}]"}, is: "jobs:\n- name: p\n  l:\n  - 1\n"}
  - {key: {strategy: Yaml, paths: [{path: /job, identity: [name]}]}, warnings: ["k: NoEffect: paths[0]: \"/job\" *\"jobs\"*"]}
  - {key: {strategy: Yaml, paths: [{path: /jobs, identity: [nme]}]}, warnings: ["*identity \"nme\"*\"name\"*"]}
  - {key: {strategy: Yaml, paths: [{path: /jobs/*/l, atomic: true}]}, warnings: ["*leads into a list"]}
  - {key: {strategy: Yaml, paths: [{path: "", identity: [name]}]}, warnings: ["*has no list there"]}
  - {key: {strategy: Yaml, paths: [{path: /jobs, ignoreCase: true}, {path: /jobs}]}, warnings: ["*no identity*", "*listed twice*"]}
  - {key: {strategy: Yaml, paths: [{path: /m, atomic: true}, {path: /m/l}]}, warnings: ["*within the atomic path*"]}
  - {key: {strategy: Yaml, fragment: {rules: [{each: /Jobs, rule: "false"}]}}, warnings: ["k: NoEffect: fragment.rules[0].each: *"]}
  - {key: {strategy: Lines, fragment: {rules: [{each: /jobs, rule: "false"}]}}, sources: {a: p}, is: "p\n", warnings: ["*whose only each is*"]}
- name: a key that is created beside a nearly equal one is told
  steps:
  - {live: {K: "f\n"}, sources: {a: "p\n"}, is: "p\n", warnings: ["k: NoEffect: *\"K\"*"]}
- name: a key that was retained stays under a later policy, and that is told
  steps:
  - {spec: {deletionPolicy: Retain}, sources: {a: "p\n"}, is: "p\n"}
  - {spec: {data: {k: ~}}, mergeSources: {s: ~}}
  - {spec: {deletionPolicy: Revert}, warnings: ["k: NoEffect: spec.data lacks this key*"]}
- name: blank fragments do not count towards minSources
  steps:
  - {key: {strategy: Yaml, minSources: 2}, sources: {a: "l: [1]", b: "l: [2]"}, is: "l:\n- 1\n- 2\n"}
  - {sources: {b: "# gone", c: "l: []"}, faults: &few ["k: MinSources: *and 1 would*"], ready: Unknown*}
  - {key: {minSources: 2}, sources: {b: " \n", c: ""}, faults: *few, ready: Unknown*}
