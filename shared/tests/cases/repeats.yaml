- name: a fragment's list keeps its repeats, and sources share each copy
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[p, q, p]"}, is: "- p\n- q\n- p\n"}
  - {sources: {b: "[p, p, p]"}, is: "- p\n- q\n- p\n- p\n"}
  - {sources: {a: "[", b: "[p]"}, is: "- p\n- q\n- p\n", verdicts: {a: Stale Syntax*}}
  - {key: {strategy: Json}, is: "[\n  \"p\",\n  \"q\",\n  \"p\"\n]\n", verdicts: {a: Stale Syntax*}}
  - {sources: {a: ~}, is: "[\n  \"p\"\n]\n"}
- name: the base stands for as many copies as it has
  steps:
  - {key: {strategy: Yaml}, live: "- p\n", sources: {a: "[p, q, p]"}, is: "- p\n- q\n- p\n", verdicts: {a: Shadowed*}}
  - {sources: {a: ~}, is: "- p\n"}
- name: checks see a fragment's repeats
  steps:
  - {key: {strategy: Yaml, fragment: {jsonSchema: "uniqueItems: true"}}, sources: {a: "[p, p]", b: "[q]"}, is: "- q\n", verdicts: {a: Rejected Schema*}}
- name: a repeat that is written once is told with its line
  steps:
  - {key: {strategy: Lines}, sources: {a: "p\nq\np\nq"}, is: "p\nq\n", warnings: ["k: a/part: Repeated: line 3: *(and 1 more like it)"]}
  - key: {strategy: Yaml, paths: [{path: "", identity: [id]}]}
    sources: {a: "- id: p\n- id: p"}
    is: "- id: p\n"
    warnings: ["k: a/part: Repeated: line 2: *"]
    reports: {warningCount: 1, data: {k: {state: Merged}}, conditions: {Degraded: "False", cmmc/Validation: "True"}}
- name: Lines refuses a PEM block in a fragment, and writes one in init whole
  steps:
  - key: {strategy: Lines, init: "-----BEGIN A-----\nQQ\nQQ\n-----END A-----"}
    sources: {a: "# ours\n  -----BEGIN A-----\nUg\n"}
    is: "-----BEGIN A-----\nQQ\nQQ\n-----END A-----\n"
    verdicts: {a: "Rejected Syntax line 2: *strategy Concat*"}
- name: a source hears of an entry that it removed and that stays as another writer's
  steps:
  - {key: {strategy: Yaml}, live: "- f\n", sources: {a: "[f, p]", b: "[q]"}, is: "- f\n- p\n- q\n", verdicts: {a: Shadowed*}}
  - {sources: {a: "[p]"}, warnings: &stays ["k: a/part: Foreign: *still in the target ([\"f\"])*target's owner*"]}
  - {sources: {b: "[r]"}, is: "- f\n- p\n- r\n", warnings: *stays}
  - {live: "[p, r, r]"}
  - {sources: {b: ""}, is: "- p\n- r\n", warnings: ["k: b/part: Foreign: *([\"r\"])*"]}
  - {live: "[p]"}
- name: Concat tells when it doubles what the value had, and leaves init unused
  steps:
  - key: {init: "f\n"}
    live: "f\np\nq\n"
    sources: {a: "p\n", b: "r\n"}
    is: "f\np\nq\np\nr\n"
    warnings: ["k: NoEffect: init: it is not used*", "k: a/part: Repeated: *twice*"]
- name: Concat tells when two parts share one line of several
  steps:
  - {sources: {a: "p,", b: "q,", c: "\n"}, is: "p,q,\n"}
  - {sources: {c: "r\n"}, is: "p,q,\nr\n", warnings: ["k: a/part: Joined: *separator", "k: b/part: Joined*"]}
  - {key: {separator: ""}, is: "p,q,r\n"}
- name: under Concat, doubled text is told with CRLF and with a separator too
  needsStatus: true
  steps:
  - key: {separator: ","}
    live: "x\r\ny\r\n,b\n"
    sources: {a: "x\r\ny\r\n", b: "b\n"}
    is: "x\r\ny\r\n,b\n,x\r\ny\r\n,b\n"
    warnings: ["k: a/part: Repeated*", "k: b/part: Repeated*"]
- name: an init that the base has in another place is told
  steps:
  - key: {strategy: Lines, init: "b {", footer: "}"}
    live: "# c\nb {\nf\n}\n"
    sources: {a: p}
    is: "# c\nb {\nf\n}\nb {\np\n}\n"
    warnings: ["k: Repeated: init: line 1: the base has all of this too*"]
