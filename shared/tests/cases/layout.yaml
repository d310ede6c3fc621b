# A write changes the lines of the entries that change, and no others.
- name: comments, quotes and spaces stay while an entry comes and goes
  steps:
  - key: {strategy: Yaml}
    live: "# top\n-   id:   'n'  # nodes\n\n# pager\n- id: p\n# end\n"
    sources: {a: "# not copied\n- id: a"}
    is: "# top\n-   id:   'n'  # nodes\n\n# pager\n- id: p\n- id: a\n# end\n"
  - {sources: {a: ~}, is: "# top\n-   id:   'n'  # nodes\n\n# pager\n- id: p\n# end\n"}
- name: an indented comment above a list does not become a part of a new first item
  steps:
  - {key: {strategy: Yaml}, live: "l: []\n  # - example\n", sources: {b: "l: [q]"}, is: "l:\n  # - example\n- q\n"}
  - {sources: {a: "l: [p]"}, is: "l:\n  # - example\n- p\n- q\n"}
  - {sources: {a: ~}, is: "l:\n  # - example\n- q\n"}
- name: a comment that another writer adds outlives our entries and the release
  steps:
  - {key: {strategy: Yaml}, live: "- f\n", sources: {a: "[p]", b: "[q]"}, is: "- f\n- p\n- q\n"}
  - {live: "- f  # mine\n# teams\n- p\n- q\n", sources: {a: ~}, is: "- f  # mine\n# teams\n- q\n"}
  - {delete: true, is: "- f  # mine\n# teams\n"}
- name: flow style is rewritten only where an entry goes, and keeps its comments
  steps:
  - key: {strategy: Yaml}
    live: "a: [1, 2]\nl: [x,  # first\n  z]  # last\nm: []  # none yet\n"
    sources: {a: "{l: [p], m: [q]}"}
    is: "a: [1, 2]\nl:  # first\n# last\n- x\n- z\n- p\nm:  # none yet\n- q\n"
- name: an entry below an anchor does not reach its aliases
  steps:
  - key: {strategy: Yaml}
    live: "a: &d\n  x: 1  # one\nb: *d\nc:\n  <<: *d\n"
    sources: {a: "a: {z: 2}"}
    is: "a: &d\n  x: 1  # one\n  z: 2\nb:\n  x: 1\nc:\n  x: 1\n"
- name: a key that is created has the comments of init and footer
  steps:
  - key: {strategy: Yaml, init: "# merged\n- i  # ours\n", footer: "# the default\n- z\n"}
    sources: {a: "[p]"}
    is: "# merged\n- i  # ours\n- p\n# the default\n- z\n"
- name: the comments of footer are written also below a key that init has too
  steps:
  - key: {strategy: Yaml, init: "# merged\nl:\n- i\n", footer: "l:\n# the default\n- z  # last\n"}
    sources: {a: "l: [p]"}
    is: "# merged\nl:\n- i\n- p\n# the default\n# last\n- z\n"
- name: an item keeps its comments when its alias is spelled out
  steps:
  - key: {strategy: Yaml}
    live: "a: &d\n  x: 1\nl:\n- one: *d  # shared\n"
    sources: {a: "a: {z: 2}"}
    is: "a: &d\n  x: 1\n  z: 2\nl:\n- one:  # shared\n    x: 1\n"
    warns: false
- name: a comment in an entry that goes is no loss
  steps:
  - {key: {strategy: Yaml}, live: "- f\n", sources: {a: "- |\n  # text\n"}, is: "- f\n- |\n  # text\n"}
  - {sources: {a: ~}, is: "- f\n", warns: false}
- name: only the aliases are spelled out when the entry with their anchor goes
  steps:
  - key: {strategy: Yaml}
    live: "# top\na:\n- &d {x: 1}\n- k\nb: *d  # same\nc:  # more\n  <<: *d  # from a\n  z: 2  # own\n"
    sources: {a: "a: [{x: 1}]"}
    adopt: [a]
  - sources: {a: ~}
    is: "# top\na:\n- k\nb:  # same\n  x: 1\nc:  # more\n  # from a\n  z: 2  # own\n  x: 1\n"
    warns: false
- name: a block scalar that would take in a blank line is written in quotes
  steps:
  - {key: {strategy: Yaml}, live: "- f  # mine\n\n# end\n", sources: {a: "- |+\n  p\n\n"}, is: "- f  # mine\n- \"p\\n\\n\"\n\n# end\n"}
  - {sources: {a: ~}, is: "- f  # mine\n\n# end\n"}
- name: a text without a last newline stays so when an entry in brackets comes and goes
  steps:
  - {key: {strategy: Yaml}, live: "- f  # mine", sources: {a: "- {p: []}", b: "[q]"}, is: "- f  # mine\n- p: []\n- q"}
  - {sources: {b: ~}, is: "- f  # mine\n- p: []"}
  - {sources: {a: ~}, is: "- f  # mine"}
