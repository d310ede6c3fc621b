# perNamespace and reservedBytes.
- name: a quota counts what is there first, and then the others in merge order
  steps:
  - {key: {strategy: Lines}, spec: {perNamespace: {maxEntries: 3}}, sources: {a/old: "p\nq", b: x}, is: "p\nq\nx\n"}
  - sources: {a/big: "r\ns", a/one: t, a/two: u, b: "x\nz"}
    is: "p\nq\nt\nx\nz\n"
    verdicts:
      a/big: Rejected Quota with this, namespace a would have 5 entries in the target, and perNamespace.maxEntries is 3
      a/two: Rejected Quota*4 entries*
  - {sources: {a/old: ~}, is: "r\ns\nt\nx\nz\n", verdicts: {a/two: Rejected Quota*}}
- name: a lower quota evicts nothing, and a namespace that is over it can swap and revoke
  steps:
  - {key: {strategy: Lines}, sources: {a: "p\nq\nr"}, is: "p\nq\nr\n"}
  - {spec: {perNamespace: {maxEntries: 1, maxBytes: 1, maxFragments: 0}}}
  - {sources: {a: "p\nq\ns"}, is: "p\nq\ns\n"}
  - {sources: {a: "p\nq"}, is: "p\nq\n"}
  - {sources: {a: "p\nqq"}, verdicts: {a: Stale Quota*4 bytes*maxBytes is 1}}
  - {sources: {a: ""}, is: ""}
- name: a quota is over all keys, and spares an exempt namespace
  steps:
  - spec: {data: {k: {strategy: Lines}, l: {strategy: Lines}}, perNamespace: {maxFragments: 1, exemptNamespaces: [b]}}
    mergeSources: {s2: {selector: {into: t}, source: {data: l}, target: {name: t, data: l}}}
    sources: {a: {k: p, l: q}, b: {k: x, l: z}}
    is: {k: "p\nx\n", l: "z\n"}
    verdicts: {a: Merged + Rejected Quota*2 fragments*}
- name: a quota holds no key under Hold
  steps:
  - {spec: {perNamespace: {maxBytes: 4}}, sources: {a: "p\n", b: "x\n"}, is: "p\nx\n"}
  - {sources: {a: "ppppp\n", b: "z\n"}, is: "p\nz\n", verdicts: {a: Stale Quota*6 bytes*}}
- name: under Drop, a fragment past its quota makes room for the next
  steps:
  - key: {strategy: Lines, onInvalid: Drop}
    spec: {perNamespace: {maxEntries: 2}}
    sources: {a/one: "p\nq", a/two: r}
    is: "p\nq\n"
    verdicts: {a/two: Rejected Quota*}
  - {sources: {a/one: "p\nq\ns"}, is: "r\n", verdicts: {a/one: Rejected Quota*4 entries*}}
- name: kept entries count, so a fragment that shrinks and is rejected frees nothing
  steps:
  - {key: {strategy: Yaml}, spec: {perNamespace: {maxEntries: 2}}, sources: {a/one: "p: 1\nq: 1", b: "x: 1"}, is: "p: 1\nq: 1\nx: 1\n"}
  - {sources: {a/one: "x: 2", a/two: "r: 1"}, verdicts: {a/one: Stale Conflict*, a/two: Rejected Quota*3 entries*}}
- name: a fragment past its quota wins no conflict
  steps:
  - key: {strategy: Yaml}
    spec: {perNamespace: {maxEntries: 1}}
    sources: {a: "p: 1\nx: 1", b: "x: 2"}
    is: "x: 2\n"
    verdicts: {a: Rejected Quota*}
- name: aliases do not get round a quota on bytes
  steps:
  - key: {strategy: Yaml}
    spec: {perNamespace: {maxBytes: 200}}
    sources: {a: "- &a [0,0,0,0,0,0]\n- &b [*a,*a,*a,*a,*a,*a]\n- [*b,*b,*b,*b,*b,*b]"}
    is: "[]\n"
    verdicts: {a: Rejected Quota*}
- name: fragments do not grow into the reserve, and other writers may
  steps:
  - {key: {strategy: Lines}, spec: {reservedBytes: 1048568}, sources: {a: "p\nq", b: x}, is: "p\nq\nx\n"}
  - sources: {c: zzz}
    verdicts: {c: "Rejected TooLarge the target is full: *reservedBytes of 1048568; namespace a has the most in it"}
  - {live: "p\nq\nx\nforeign\n", sources: {a: p, c: ~}, is: "p\nx\nforeign\n"}
- name: a refused MergeSource in the MergeTarget's own namespace is its problem
  steps:
  - {key: {strategy: Lines}, sources: {a: p}, is: "p\n"}
  - mergeSources: {s2: {selector: {into: t}, source: {data: l}, target: {name: t, data: k}, decryption: {provider: sops, secretRef: {name: keys}}}}
    verdicts: {a: Merged + Rejected NotAllowed*}
    reports: {refusedMergeSources: ~, problemCount: 1, conditions: {Degraded: "True"}}
- name: a tag or an escape that grows is growth
  steps:
  - {key: {strategy: Yaml}, spec: {perNamespace: {maxBytes: 12}}, sources: {a: "- aaaa"}, is: "- aaaa\n"}
  - {sources: {a: "- !averylongtag bbbb"}, verdicts: {a: Stale Quota*}}
  - {sources: {a: '- "\x01\x01\x01"'}, verdicts: {a: Stale Quota*}}
- name: what another writer removes comes back under a lower quota
  steps:
  - {key: {strategy: Lines, onInvalid: Drop}, sources: {a: "p\nq\nr"}, is: "p\nq\nr\n"}
  - {spec: {perNamespace: {maxEntries: 1}}, live: "p\nq\n", is: "p\nq\nr\n"}
- name: a quota counts spaces too
  steps:
  - {key: {strategy: Properties}, spec: {perNamespace: {maxBytes: 20}}, sources: {a: "a=1\n"}, is: "a=1\n"}
  - {sources: {a: "a=                                        1\n", b: "b=1\n"}, is: "a=1\nb=1\n", verdicts: {a: Stale Quota*}}
- name: a longer spelling does not get in while its entry is missing
  steps:
  - {key: {strategy: Properties}, spec: {perNamespace: {maxBytes: 20}}, sources: {a: "a=1\n"}, is: "a=1\n"}
  - {live: "", sources: {a: "a=                                        1\n"}, verdicts: {a: Rejected Quota*}}
- name: a long spelling that stays in the target counts
  steps:
  - key: {strategy: Properties}
    spec: {perNamespace: {maxBytes: 20}}
    live: "f=1\n"
    sources: {a/one: "a=              1\n"}
    is: "f=1\na=              1\n"
  - {sources: {a/one: "a=1\n", a/two: "b=      1\n"}, verdicts: {a/two: Rejected Quota*}}
