# `override`, and rules on the whole value.
- name: a higher order overrides in place, and what it overrode returns
  steps:
  - key: {strategy: Yaml, init: "log: {level: warn, form: json}", paths: [{path: /log, override: true}]}
    mergeSources: {prod: {selector: {into: t}, order: 10, source: {data: p}, target: {name: t, data: k}}}
    sources: {a: {k: "log: {level: info}", p: ""}}
    is: "log:\n  level: info\n  form: json\n"
  - sources: {p: {p: "log: {level: error}", k: ""}}
    is: "log:\n  level: error\n  form: json\n"
    warnings: &told ["k: a/part: Overridden: line 1: p/part overrides /log/level*"]
  - sources: {p: {p: "log: ["}}
    verdicts: {p: "Merged + Stale Syntax*"}
    warnings: *told
  - {sources: {p: ~}, is: "log:\n  level: info\n  form: json\n"}
  - {sources: {a: ~}, is: "log:\n  level: warn\n  form: json\n"}
- name: equal orders, other shapes, other paths, the base and the footer still conflict
  steps:
  - key: {strategy: Yaml, init: "{o: {i: 1, m: {x: 1}}, port: 1}", footer: "o: {z: 1}", paths: [{path: /o, override: true}]}
    live: "o:\n  f: 1\n"
    sources: {a: "o: {i: 2}", b: "o: {i: 3}", c: "o: {m: 1}", d: "port: 2", e: "o: {f: 2}", f: "o: {z: 2}"}
    is: "o:\n  f: 1\n  i: 2\n  m:\n    x: 1\n  z: 1\nport: 1\n"
    verdicts:
      b: "Rejected Conflict*a/part*same order*"
      c: "Rejected Conflict*a map*"
      d: "Rejected Conflict*init*"
      e: "Rejected Conflict*another writer*"
      f: "Rejected Conflict*footer*"
- name: an item with an identity and an atomic subtree are overridden whole
  steps:
  - key:
      strategy: Yaml
      init: "{l: [{id: 1, x: 1}, {id: 2}], m: {a: {x: 1}}, u: ~}"
      paths: [{path: "", override: true}, {path: /l, identity: [id]}, {path: /m/*, atomic: true}]
    sources: {a: "{l: [{id: 3}, {id: 1, z: 2}], m: {a: {z: 2}}, u: 1}"}
    is: "l:\n- id: 1\n  z: 2\n- id: 2\n- id: 3\nm:\n  a:\n    z: 2\nu: 1\n"
  - {sources: {a: ~}, is: "l:\n- id: 1\n  x: 1\n- id: 2\nm:\n  a:\n    x: 1\nu: ~\n"}
- name: a rule on the whole value rejects the change that breaks it, and holds the key if there is none
  steps:
  - key: {strategy: Yaml, rules: [{rule: "!has(self.flows) || self.flows.all(f, has(self.sinks) && f in self.sinks)", message: no sink}]}
    sources: {a: "flows: [s]", b: "sinks: [s]", c: "flows: [t]"}
    is: "flows:\n- s\nsinks:\n- s\n"
    verdicts: {c: "Rejected Rule with this fragment, the merged value fails: no sink"}
  - {sources: {b: "sinks: [u]", c: ~}, verdicts: {b: "Stale Rule*no sink"}}
  - {sources: {b: ~}, faults: ["k: Rule: the merged value: no sink"], ready: "Unknown*"}
- name: a rule that init alone fails still finds the fragment that breaks it
  steps:
  - key: {strategy: Yaml, init: "flows: [s]", rules: [{rule: "self.flows.all(f, has(self.sinks) && f in self.sinks)"}]}
    sources: {a: "sinks: [s]", b: "flows: [t]"}
    is: "flows:\n- s\nsinks:\n- s\n"
    verdicts: {b: "Rejected Rule*"}
- name: a rule on each member of the whole value cites the line in the fragment
  steps:
  - key: {strategy: Lines, rules: [{each: "", rule: "size(self) < 3"}]}
    sources: {a: "p", b: "q\nlong"}
    is: "p\n"
    verdicts: {b: "Rejected Rule line 2: failed rule*"}
  - key: {strategy: Lines, rules: [{rule: "source.name == ''"}]}
    faults: ["k: InvalidSettings: rules[0]: unknown variable \"source\"; a rule on the whole value*"]
    ready: "Unknown*"
- name: the holder of an entry still holds it while it is overridden
  steps:
  - key: {strategy: Properties, paths: [{path: "", override: true}]}
    mergeSources: {high: {selector: {into: t}, order: 10, source: {data: p}, target: {name: t, data: k}}}
    sources: {b: {k: "x=1", p: ""}}
    is: "x=1\n"
  - {sources: {h: {p: "x=3", k: ""}}, is: "x=3\n", warnings: &over ["k: b/part: Overridden*"]}
  - {sources: {a: {k: "x=2", p: ""}}, verdicts: {a: "Rejected Conflict*b/part*"}, warnings: *over}
  - {sources: {h: ~}, is: "x=1\n", verdicts: {a: "Rejected Conflict*b/part*"}}
