# No write moves an entry that stays, unless its own fragment or an `order` says so.
- name: adopted items stay ahead of the catch-all when a source goes and returns
  steps:
  - {key: {strategy: Yaml}, live: "- b\n- a\n- catch-all\n", sources: {a: "- a", b: "- b"}, adopt: [a, b]}
  - {sources: {b: ~}, is: "- a\n- catch-all\n"}
  - {sources: {b: "- b"}, is: "- b\n- a\n- catch-all\n"}
  - {sources: {a: ~, b: ~}, is: "- catch-all\n"}
  - {sources: {c: "- c"}, is: "- c\n- catch-all\n"}
  - {sources: {a: "- a", b: "- b", c: ~}, is: "- b\n- a\n- catch-all\n"}
  - {lose: [ledger], sources: {c: "- c"}, is: "- b\n- a\n- c\n- catch-all\n"}
- name: a deleted target comes back in the order that it had
  needsStatus: true
  steps:
  - {key: {strategy: Yaml}, live: "- b\n- f\n- a\n- catch-all\n", sources: {a: "- a", b: "- b"}, adopt: [a, b]}
  - {lose: [target], is: "- b\n- f\n- a\n- catch-all\n"}
  - {live: {k: ~}, is: "- b\n- f\n- a\n- catch-all\n"}
- name: another writer's last item stays last
  steps:
  - {key: {strategy: Yaml}, live: "- base\n", sources: {a: "- a"}, is: "- base\n- a\n"}
  - {live: "- base\n- a\n- catch-all\n", sources: {a: "- a2"}, is: "- base\n- a2\n- catch-all\n"}
  - {sources: {b: "- b"}, is: "- base\n- a2\n- b\n- catch-all\n"}
  - {sources: {a: ~, b: ~}, is: "- base\n- catch-all\n"}
  - {sources: {c: "- c"}, is: "- base\n- c\n- catch-all\n"}
  - {live: "- base2\n- catch-all\n", is: "- base2\n- c\n- catch-all\n"}
- name: a new entry goes where the last one was, ahead of what was appended since
  steps:
  - {key: {strategy: Lines}, live: "base\n", sources: {a: a}, is: "base\na\n"}
  - {sources: {a: ~}, is: "base\n"}
  - {live: "base\ndeny\n", sources: {b: b}, is: "base\nb\ndeny\n"}
- name: another writer's key stays below the merged ones in Json
  steps:
  - {key: {strategy: Json}, sources: {a: "a: 1"}, is: "{\n  \"a\": 1\n}\n"}
  - {live: '{"a": 1, "z": 1}', sources: {a: "a: 2"}, is: '{"a": 2, "z": 1}'}
- name: a new order moves adopted items, and only those that it must
  steps:
  - key: {strategy: Lines}
    mergeSources:
      s: {namespaceSelector: {early: "yes"}}
      t: {selector: {into: t}, namespaceSelector: {early: "no"}, source: {data: k}, target: {name: t, data: k}}
    namespaces: {a: {early: "yes"}, b: {early: "no"}, c: {early: "no"}}
    live: "c\nb\nf\na\ndeny\n"
    sources: {a: a, b: b, c: c}
    adopt: [a, b, c]
  - {mergeSources: {s: {order: 5}}}
  - {mergeSources: {s: {order: -5}}, is: "a\nc\nb\nf\ndeny\n"}
- name: an entry that changes hands stays where it is
  steps:
  - {key: {strategy: Lines}, sources: {a: p, b: b, c: p}, is: "p\nb\n"}
  - {sources: {a: ~}}
  - {sources: {b: b2}, is: "p\nb2\n"}
- name: under Concat, adopted parts stay ahead of the rest of the base
  steps:
  - {live: "b\nf\na\ndeny\n", sources: {a: "a\n", b: "b\n"}, adopt: [a, b]}
  - {sources: {a: "a2\n", c: "c\n"}, is: "b\nf\na2\nc\ndeny\n"}
  - {sources: {a: ~, b: ~, c: ~}, is: "f\ndeny\n"}
  - {sources: {a: "a\n", b: "b\n"}, is: "b\nf\na\ndeny\n"}
- name: under Overwrite, another writer's new order is undone
  steps:
  - {key: {strategy: Lines, foreignEntries: Overwrite}, live: "b\na\ndeny\n", sources: {a: a, b: b}, adopt: [a, b]}
  - {live: "deny\na\nb\n", is: "b\na\ndeny\n", undoes: true}
- name: items that teams trade and change are new ones
  steps:
  - {key: {strategy: Yaml, paths: [{path: "", identity: [id]}]}, sources: {a: "- id: p", b: "- id: q"}, is: "- id: p\n- id: q\n"}
  - {sources: {a: "- {id: q, v: 1}", b: "- {id: p, v: 1}"}, is: "- id: q\n  v: 1\n- id: p\n  v: 1\n"}
