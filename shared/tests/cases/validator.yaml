# The validator is `check` of validator.rs.
- name: the fragment that the validator refuses keeps its entries, and the others are merged
  steps:
  - key: {strategy: Lines}
    spec: &checked {validator: {image: i, command: [check], shareOutput: true}}
    live: "base\n"
    sources: {a: a1, b: b1, c: c1}
    is: "base\na1\nb1\nc1\n"
  - {sources: {a: a2, b: bad, c: c2}, is: "base\na2\nb1\nc2\n", verdicts: {b: "Stale Validator *refuses the merged data: bad?"}}
  - {sources: {b: b2}, is: "base\na2\nb2\nc2\n"}
- name: a new target is created without the fragments that the validator refuses
  steps:
  - key: {strategy: Lines, minSources: 2}
    spec: *checked
    sources: {a: bad-a, b: b, c: bad-c, d: d}
    is: "b\nd\n"
    verdicts: {a: "Rejected Validator *bad-a?", c: "Rejected Validator *bad-c?"}
- name: onInvalid applies to a fragment that the validator refuses
  steps:
  - {key: {strategy: Lines, onInvalid: Hold}, spec: *checked, sources: {a: a1, b: b1}, is: "a1\nb1\n"}
  - {sources: {a: a2, b: bad}, verdicts: {a: Held, b: Rejected Validator*}, ready: Unknown partialUpdate*}
  - {key: {strategy: Lines, onInvalid: Drop}, is: "a2\n", verdicts: {b: Rejected Validator*}}
- name: a new target whose key a refused fragment holds is created only once that is mended
  steps:
  - key: {init: "i\n"}
    spec: {validator: {image: i, command: [check, k], shareOutput: true}}
    sources: {a: "a\n", b: "bad\n"}
    verdicts: {a: Held, b: Rejected Validator*}
    ready: False validatorFailed Stalled
  - {sources: {b: "b\n"}, is: "i\na\nb\n"}
- name: changes that only pass together are written together
  steps:
  - {key: {strategy: Lines}, spec: *checked, sources: {a: a, b: b}, is: "a\nb\n"}
  - {sources: {a: uses-x, b: has-x}, is: "uses-x\nhas-x\n"}
- name: a removal that others still refer to waits, and nobody is blamed
  steps:
  - {key: {strategy: Lines}, spec: *checked, sources: {a: uses-x, b: "has-x\nb", c: c1}, is: "uses-x\nhas-x\nb\nc1\n"}
  - {sources: {b: b, c: c2}, is: "uses-x\nhas-x\nb\nc2\n", verdicts: {b: Pending *validator has not passed*}, ready: False validatorFailed Stalled}
  - {sources: {b: ~}, ready: False validatorFailed Stalled}
  - {sources: {a: a}, is: "a\nc2\n"}
- name: under Drop, a refused fragment keeps the entries that others refer to, and they go on
  steps:
  - {key: {strategy: Lines, onInvalid: Drop}, spec: *checked, sources: {a: uses-x, b: has-x, c: c1}, is: "uses-x\nhas-x\nc1\n"}
  - {sources: {b: "has-x\nbad", c: c2}, is: "uses-x\nhas-x\nc2\n", verdicts: {b: Pending*}, ready: False validatorFailed Stalled}
- name: a bad entry in a place that another team gives up is blamed on its own team
  steps:
  - {key: {strategy: Yaml}, spec: *checked, sources: {z: "x: 1"}, is: "x: 1\n"}
  - {sources: {a: "x: bad", z: "w: 2"}, is: "w: 2\n", verdicts: {a: Rejected Validator*}}
- name: if the live value fails too, nobody is blamed, and a change that mends it is written
  steps:
  - {key: {strategy: Lines}, spec: *checked, live: "base\n", sources: {a: a1, b: b1}, is: "base\na1\nb1\n"}
  - {live: "broken\na1\nb1\n", ready: False validatorFailed Stalled}
  - {sources: {a: bad}, ready: False validatorFailed Stalled}
  - {sources: {b: mended}, is: "broken\na1\nmended\n", verdicts: {a: Stale Validator*}}
- name: a validator that cannot run blames nobody, and lets nothing but a release through
  steps:
  - {key: {strategy: Lines}, spec: *checked, live: "base\n", sources: {a: a1}, is: "base\na1\n"}
  - {spec: {validator: {command: [missing]}}, ready: False validatorUnavailable}
  - {sources: {a: a2, b: bad}, ready: False validatorUnavailable}
  - {delete: true, is: "base\n"}
- name: the keys of one object are judged together, and with the keys that cmmc does not merge
  steps:
  - spec: {data: {k: ~, "k*": {strategy: Lines}}, validator: {image: i, command: [check], shareOutput: true}}
    mergeSources: {s: {source: {data: "k*"}, target: {data: "{key}"}}}
    live: {own: "has-y\n"}
    sources: {a: {k1: uses-x, k2: has-x}, b: {k1: bad}, c: {k2: uses-y}}
    is: {k1: "uses-x\n", k2: "has-x\nuses-y\n", own: "has-y\n"}
    verdicts: {b: Rejected Validator*}
- name: a bad fragment takes neither the other key of its object with it, nor a change that needs a later one
  steps:
  - spec: {data: {k: ~, "k*": {strategy: Lines}}, validator: {image: i, command: [check], shareOutput: true}}
    mergeSources: {s: {source: {data: "k*"}, target: {data: "{key}"}}}
    sources: {a: {k1: uses-x}, b: {k1: bad, k2: b}, c: {k2: has-x}}
    is: {k1: "uses-x\n", k2: "b\nhas-x\n"}
    verdicts: {b: Rejected Validator* + Merged}
- name: what is left after the API server has refused a change must pass the validator too
  steps:
  - {key: {strategy: Lines}, spec: *checked, sources: {a: a, b: b, c: c1}, is: "a\nb\nc1\n"}
  - sources: {a: uses-x, b: "has-x\nbanned", c: c2}
    banned: banned
    is: "a\nb\nc2\n"
    verdicts: {a: Stale Validator*, b: Stale Refused*}
- name: a validator's settings that cannot work hold the target
  steps:
  - {key: {strategy: Lines}, spec: *checked, sources: {a: a1}, is: "a1\n"}
  - spec: {validator: {timeout: 11m}}
    sources: {a: a2}
    faults: ["*InvalidSettings*spec.validator.timeout*"]
    ready: False invalidSpec Stalled
