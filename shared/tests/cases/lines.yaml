- name: lines are read alike however they were saved, and written once
  steps:
  - {key: {strategy: Lines}, sources: {a: "\uFEFFp\t \r\n\r\n  q\rr", b: "r\nr\n \ns"}, is: "p\n  q\nr\ns\n", warnings: &twice ["k: b/part: Repeated: line 2*"]}
  - {sources: {a: "\n\n"}, is: "r\ns\n", warnings: *twice}
- name: foreign lines stay, with their blanks and duplicates
  steps:
  - {key: {strategy: Lines, init: i}, live: "# top\n\nf\nf", sources: {a: p}, is: "# top\n\nf\nf\ni\np\n"}
  - {live: "g\ni\np\nf\n", reports: {data: {k: {init: "g\nf\n"}}}}
  - {sources: {a: q}, is: "g\ni\nq\nf\n"}
  - {delete: true, is: "g\nf\n"}
- name: an edited line is foreign, and ours comes back
  steps:
  - {key: {strategy: Lines}, sources: {a: "p\nq"}, is: "p\nq\n"}
  - {live: "p2\nq\n", is: "p2\np\nq\n", undoes: true}
  - {sources: {a: ~}, is: "p2\n"}
  - {delete: true, then: {home/out: {metadata: {annotations: ~}}}}
- name: the footer stays last, and its foreign twin stays where it is
  steps:
  - {key: {strategy: Lines, footer: deny}, live: "deny\nf\n", sources: {a: p}, is: "deny\nf\np\ndeny\n"}
  - {live: "deny\nf\np\ndeny\ng\n", is: "deny\nf\np\ng\ndeny\n"}
  - {sources: {a: "deny\nq"}, is: "deny\nf\nq\ng\ndeny\n", verdicts: {a: "Shadowed line 1*"}}
  - {sources: {a: ~}, is: "deny\nf\ng\ndeny\n"}
  - {delete: true, is: "deny\nf\ng\n"}
- name: a source cannot pull the footer forward
  steps:
  - {key: {strategy: Lines, footer: deny}, sources: {a: "deny\np", b: q}, is: "p\nq\ndeny\n", warnings: ["k: a/part: Repeated: line 1*footer*"]}
  - {key: {strategy: Lines}, is: "deny\np\nq\n"}
- name: a line that was there first stays foreign until it is deleted once
  steps:
  - {key: {strategy: Lines}, live: "f\n", sources: {a: "p\nf"}, is: "f\np\n", verdicts: {a: "Shadowed line 2: 1 entry is shadowed*"}}
  - {sources: {a: p}, warnings: ["k: a/part: Foreign: *(f)*"]}
  - {sources: {a: "p\nf"}, verdicts: {a: Shadowed*}}
  - {live: "p\n", is: "p\nf\n", verdicts: {a: Merged}}
  - {sources: {a: p}, is: "p\n"}
- name: a second copy of our line is another writer's
  steps:
  - {key: {strategy: Lines}, sources: {a: p}, is: "p\n"}
  - {live: "p\np\n"}
  - {sources: {a: ~}, is: "p\n"}
- name: adopting a key with nothing to add changes no byte
  steps:
  - {key: {strategy: Lines}, live: "\uFEFFf \r\n\r\ng"}
  - {key: {strategy: Lines, foreignEntries: Overwrite}}
  - {delete: true}
