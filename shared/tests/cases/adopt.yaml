# `adopt` hands the base's entries over to those who give them too.
- name: adopted items stay where they are, and are then the source's to change and remove
  steps:
  - key: &ids {strategy: Yaml, paths: [{path: "", identity: [id]}]}
    live: "# b\n- id: b1\n# nodes\n- id:  nodes\n# a\n- id: a1\n- id: b2  # last\n"
    sources: {a: "- id: a1", b: "[{id: b2}, {id: b1}]"}
    verdicts: {a: "Shadowed line 1: 1 entry is shadowed*adopt home/t --source a/part`", b: "Shadowed line 1: 2 entries*"}
  - {adopt: [a], verdicts: {a: Merged, b: Shadowed*}}
  - {adopt: [b], verdicts: {a: Merged, b: Merged}}
  - {adopt: [a, b]}
  - sources: {a: "- {id: a1, x: 1}"}
    is: "# b\n- id: b1\n# nodes\n- id:  nodes\n# a\n- id: a1\n  x: 1\n- id: b2  # last\n"
  - sources: {a: "[{id: a0}, {id: a1, x: 1}]", c: "- id: c"}
    is: "# b\n- id: b1\n# nodes\n- id:  nodes\n- id: a0\n# a\n- id: a1\n  x: 1\n- id: b2  # last\n- id: c\n"
  - {sources: {a: ~, b: "- id: b1", c: ~}, is: "# b\n- id: b1\n# nodes\n- id:  nodes\n"}
  - {delete: true, is: "# nodes\n- id:  nodes\n"}
- name: an adopted line that is edited keeps its place, and one that is moved in its fragment moves
  steps:
  - {key: {strategy: Lines}, live: "a1\n\nf\na2\ndeny\n", sources: {a: "a1\na2"}, adopt: [a]}
  - {sources: {a: "a0\na2"}, is: "a0\n\nf\na2\ndeny\n"}
  - {sources: {a: "a2\na0"}, is: "a2\na0\n\nf\ndeny\n"}
  - {sources: {a: "a3"}, is: "a3\n\nf\ndeny\n"}
- name: values of a map are adopted, and one that two give stays until both have gone
  steps:
  - {key: {strategy: Yaml}, live: "m:\n    x: 1\n    z: 2\n", sources: {a: "m: {x: 1}", b: "m: {x: 1}"}, adopt: [a, b]}
  - {sources: {a: ~}}
  - {sources: {b: "m: {x: 3}"}, is: "m:\n    x: 3\n    z: 2\n"}
- name: a second copy in the base stays the base's
  steps:
  - {key: {strategy: Lines}, live: "p\nf\np\n", sources: {a: p}, adopt: [a]}
  - {adopt: [a], sources: {a: p}}
  - {sources: {a: ~}, is: "p\nf\n"}
- name: under Overwrite, the base in the status gives the entries up too
  needsStatus: true
  steps:
  - key: {strategy: Yaml, foreignEntries: Overwrite}
    live: "# hand\n- f\n- p\n"
    sources: {a: "[p]"}
    verdicts: {a: Shadowed*}
  - {adopt: [a], reports: {data: {k: {init: "# hand\n- f\n"}}}}
  - {sources: {a: "[q]"}, is: "# hand\n- f\n- q\n"}
  - {lose: [target], is: "# hand\n- f\n- q\n"}
- name: an entry that is revoked before the controller has seen its adoption goes
  needsStatus: true
  steps:
  - {key: {strategy: Lines, foreignEntries: Overwrite}, live: "p\nf\n", sources: {a: p}, verdicts: {a: Shadowed*}}
  - {spec: {suspend: true}, adopt: [a], ready: False suspended, verdicts: {a: "*"}}
  - {spec: {suspend: false}, sources: {a: ~}, is: "f\n"}
- name: under Concat, a MergeTarget that is created suspended, adopted and resumed doubles nothing
  steps:
  - key: {footer: "end\n"}
    spec: {suspend: true}
    live: "head\nb1\nb2\nown\na1\nend"
    sources: {a: "a1\n", b: "b1\nb2\n", c: "ow\n"}
    ready: False suspended
    warnings: ["*footer*adopt*", "k: a/part: Repeated*adopt*", "k: b/part: Repeated*"]
  - {adopt: [a, b, c, init], ready: False suspended}
  - {spec: {suspend: false}, is: "head\nb1\nb2\nown\na1\now\nend\n"}
  - {sources: {a: ~, b: ~, c: ~}, is: "head\nown\nend\n"}
- name: under Concat, adopting a part that is there twice leaves one
  steps:
  - {live: "p\nf\n", sources: {a: "p\n"}, is: "p\nf\np\n", warnings: ["k: a/part: Repeated*"]}
  - {adopt: [a], is: "p\nf\n"}
  - {sources: {a: ~}, is: "f\n"}
- name: under Concat, parts between separators are adopted
  steps:
  - {key: {separator: ","}, live: "p,pp,f", sources: {a: p}, adopt: [a]}
- name: a Copy that is there already is adopted
  steps:
  - {key: {strategy: Copy}, live: "one", sources: {a: one}, adopt: [a]}
  - {sources: {a: two}, is: two}
- name: init and footer adopt what the base stands for
  steps:
  - {key: {strategy: Lines, init: "{", footer: "}"}, live: "{\nf\n}\n", adopt: [init]}
  - {key: {strategy: Lines, init: "[", footer: "]"}, is: "[\nf\n]\n"}
- name: a fragment that is rejected adopts nothing, and so cannot drop it
  steps:
  - key: {strategy: Yaml, onInvalid: Drop}
    live: "x: 1\nz: 1\n"
    sources: {a: "{x: 1, z: 2}"}
    adopt: [a]
    verdicts: {a: Rejected Conflict*}
- name: a line for which init stands in the base is not adopted alone
  steps:
  - key: {strategy: Lines, init: "i\nj"}
    live: "i\nj\n"
    sources: {a: i}
    adopt: [a]
    verdicts: {a: Shadowed*}
    warnings: ["k: Foreign: init*"]

- name: a comment directly above an adopted entry stays through an edit, and goes with the entry
  steps:
    - key: {strategy: Yaml, paths: [{path: "", identity: [id]}]}
      live: "# all roles\n\n# of a\n# really\n- {id: a}\n# nodes\n- {id: n}\n# of b\n- {id: b}\n# the end\n"
      sources: {a: "- {id: a}", b: "- {id: b}"}
      verdicts: {a: "Shadowed*", b: "Shadowed*"}
    - {adopt: [a, b]}
    - sources: {a: "- {id: a, more: 1}"}
      is: "# all roles\n\n# of a\n# really\n- id: a\n  more: 1\n# nodes\n- {id: n}\n# of b\n- {id: b}\n# the end\n"
    - {sources: {a: null}, is: "# all roles\n\n# nodes\n- {id: n}\n# of b\n- {id: b}\n# the end\n"}
    - {sources: {b: null}, is: "# all roles\n\n# nodes\n- {id: n}\n# the end\n"}

- name: the comments within an adopted member go with it
  steps:
    - key: {strategy: Yaml}
      live: "own: 1 # stays\n# above\na:  # on the key\n  x: 1\n  # at the end\n# of b\nb: 2\n"
      sources: {a: "a: {x: 1}"}
      verdicts: {a: "Shadowed*"}
    - {adopt: [a]}
    - {sources: {a: null}, is: "own: 1 # stays\n# of b\nb: 2\n"}

- name: the comments within an adopted atomic member go with it
  steps:
    - key: {strategy: Yaml, paths: [{path: "/m/*", atomic: true}]}
      live: "m: # stays\n  a:  # on the key\n    x: 1\n    # at the end\n  b: 2\n"
      sources: {a: "m: {a: {x: 1}}"}
      verdicts: {a: "Shadowed*"}
    - {adopt: [a]}
    - {sources: {a: null}, is: "m: # stays\n  b: 2\n"}

- name: the comment above an adopted section goes with it, also in a release
  steps:
    - key: {strategy: Ini}
      live: "[own]\nx = 1\n; of a\n[a]\n; its port\nport = 1\n"
      sources: {a: "[a]\nport = 1\n"}
      verdicts: {a: "Shadowed*"}
    - {adopt: [a]}
    - {delete: true, is: "[own]\nx = 1\n"}
