- name: fragments sort by their MergeSource, then by their own names
  steps:
  - key: {strategy: Lines}
    mergeSources:
      r: {selector: {into: t}, source: {data: r}, target: {name: home/t, data: k}}
      z: {selector: {into: t}, source: {data: "z*"}, target: {name: t, data: k}, order: -1}
    sources: {b/a: {k: s3, r: r1, z2: z2, z1: z1}, a/b: s2, a/a: s1}
    is: "z1\nz2\nr1\ns1\ns2\ns3\n"
- name: an object that two MergeSources route to one key counts once
  steps:
  - {mergeSources: {r: {selector: {into: t}, source: {data: k}, target: {name: t, data: k}}}, sources: {a: "p\n"}, is: "p\n"}
  - {mergeSources: {r: ~}}
- name: the entries of a key's last MergeSource go with it
  needsStatus: true
  steps:
  - {sources: {a: "p\n"}, is: "p\n"}
  - {mergeSources: {s: ~}, is: ""}
- name: selectors test labels of objects and of namespaces
  steps:
  - mergeSources:
      s:
        selectorExpressions: [{key: skip, operator: DoesNotExist}]
        namespaceSelectorExpressions: [{key: tier, operator: NotIn, values: [test]}, {key: tier, operator: Exists}]
    namespaces: {a: {tier: prod}, b: {tier: test}, d: {tier: prod}}
    sources: {a: "a\n", b: "b\n", c: "c\n", d: "d\n"}
    objects: {d/part: {metadata: {labels: {skip: ""}}}}
    is: "a\n"
  - {namespaces: {a: false}, faults: ["k: Incomplete*namespace a*"], ready: Unknown*}
- name: what could not be read is not gone
  steps:
  - {key: {strategy: Lines}, sources: {a: p, b: q}, is: "p\nq\n"}
  - {unread: [a], sources: {b: r}, faults: ["k: Incomplete*"], ready: Unknown*}
  - {unread: [home/out], faults: ["Incomplete*"], ready: False errorUpdating*}
  - {forbidden: [a], is: "p\nr\n", verdicts: {a: Stale Forbidden*}}
  - {mergeSources: {s: {order: first}}, faults: ["k: InvalidSettings: MergeSource home/s*"], ready: Unknown*}
- name: a pattern's keys exist while something is in them
  steps:
  - spec: {data: {k: ~, "p.*.csv": {strategy: Lines, init: head}}}
    mergeSources: {s: {target: {data: "p.{namespace}.csv"}}}
    live: {p.other.csv: theirs}
    sources: {a: one, b: two}
    is: {p.a.csv: "head\none\n", p.b.csv: "head\ntwo\n"}
  - {sources: {a: ~}, is: {p.a.csv: ~}, reports: {data: {p.a.csv: ~}}}
  - {sources: {b: ""}, is: {p.b.csv: ~}}
  - {sources: {other: mine}, verdicts: {other: "Rejected Conflict*another writer*"}}
- name: an exact key beats a pattern, and a longer pattern a shorter
  steps:
  - spec: {data: {k: ~, "*": {footer: "-short"}, "a.*": {footer: "-long"}, a.part.k1: {footer: "-exact"}}}
    mergeSources: {s: {source: {data: "k*"}, target: {data: "{namespace}.{name}.{key}"}}}
    sources: {a: {k1: p, k2: q}, b: {k1: r}}
    is: {a.part.k1: p-exact, a.part.k2: q-long, b.part.k1: r-short}
  - {forbidden: [b], verdicts: {b: Rejected Forbidden*}, ready: Unknown*}
  - {delete: true, is: {a.part.k1: ~, a.part.k2: ~, b.part.k1: ~}}
- name: minSources counts the objects of all keys of a pattern
  steps:
  - spec: {data: {k: ~, "*": {strategy: Copy, minSources: 2}}}
    mergeSources: {s: {target: {data: "{namespace}"}}}
    sources: {a: p, b: q}
    is: {a: p, b: q}
  - {sources: {a: r, b: ~}, faults: ["a: MinSources*", "b: MinSources*"], ready: Unknown partialUpdate}
  - {sources: {c: s}, is: {a: r, b: ~, c: s}}
- name: a key that is not covered, or that Kubernetes would refuse, is unknown
  steps:
  - {mergeSources: {s: {target: {data: j}}}, sources: {a: p}, is: "", verdicts: {a: "Rejected UnknownKey*no key \"j\"*"}}
  - {spec: {data: {"*": {}}}, mergeSources: {s: {target: {data: "{namespace}/{key}"}}}, verdicts: {a: "Rejected UnknownKey*would refuse"}}
- name: a target does not feed itself
  steps:
  - {sources: {a: "p\n"}, is: "p\n"}
  - {objects: {home/out: {metadata: {labels: {into: t}}}}, verdicts: {home/out: Rejected Cycle*}}
- name: a chain is fine until it closes
  steps:
  - {live: "f\n", objects: {home/out: {metadata: {labels: {into: u}}}}, sources: {a: "p\n"}, is: "f\np\n"}
  - reconcile: u
    mergeTargets: {u: {target: next, data: {k: {}}}}
    mergeSources: {r: {selector: {into: u}, source: {data: k}, target: {name: u, data: k}}}
    then: {home/next: {data: {k: "f\np\n"}}}
  - {objects: {home/next: {metadata: {labels: {into: t}}}}, verdicts: {home/next: Rejected Cycle*}}
