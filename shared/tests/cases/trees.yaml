- name: maps merge by key in first-seen order, and lists append
  steps:
  - key: {strategy: Yaml, init: "z: {l: [0]}", footer: "z: {l: [9]}"}
    sources: {a: "m: {p: 1}\nz: {l: [1, 2]}", b: "z: {l: [2, 3], w: 1}\nm: {p: 1, q: 2}"}
    is: "z:\n  l:\n  - 0\n  - 1\n  - 2\n  - 3\n  - 9\n  w: 1\nm:\n  p: 1\n  q: 2\n"
  - {sources: {a: ~}, is: "z:\n  l:\n  - 0\n  - 2\n  - 3\n  - 9\n  w: 1\nm:\n  p: 1\n  q: 2\n"}
- name: scalars keep their spelling and quoting, and comments go
  steps:
  - key: {strategy: Yaml}
    sources: {a: "# c\n[\"no\", no, 'y', 0777, 2.50, 1_000, 999999999999999999999, 'a{{ b }}', ~, 2001-01-01, !ref p]"}
    is: "- \"no\"\n- no\n- 'y'\n- 0777\n- 2.50\n- 1_000\n- 999999999999999999999\n- 'a{{ b }}'\n- ~\n- 2001-01-01\n- !ref p\n"
  - sources: {a: "p: |\n    one\n      two\nq: >-\n    three\n    four\nr: node:{{Name}}\ns:\n"}
    is: "p: |\n  one\n    two\nq: >-\n  three four\nr: node:{{Name}}\ns:\n"
- name: entries are equal when they mean the same
  steps:
  - {key: {strategy: Yaml}, sources: {a: "- {p: q, r: [1]}", b: '[{"r": [1], "p": "q"}]'}, is: "- p: q\n  r:\n  - 1\n"}
  - {sources: {a: "[1.1, '1', 'on']", b: "[1.10, 1, on]"}, is: "- 1.1\n- '1'\n- 'on'\n- 1.10\n- 1\n- on\n"}
- name: a fragment merges alike however it was saved
  steps:
  - {key: {strategy: Yaml}, sources: {a: "- p: |\n    text\n"}, is: "- p: |\n    text\n"}
  - {sources: {a: "\uFEFF- p: |\r\n    text\r\n"}}
  - {sources: {a: "---\n- p: |\n    text\n"}}
  - {sources: {a: "    ---\n    - p: |\n        text\n\n  "}}
  - {sources: {a: "# note\n---\n  - p: |\n      text\n...\n"}}
  - {sources: {a: "\t- p: |\n\t    text\n"}}
- name: several documents merge in order
  steps:
  - {key: {strategy: Yaml}, sources: {a: "l: [1]\n---\n---\nl: [2]\nm: 1\n"}, is: "l:\n- 1\n- 2\nm: 1\n"}
  - {sources: {a: "m: 1\n---\nm: 2\n"}, verdicts: {a: "Stale Conflict line 3: line 1 already has*/m"}}
- name: every form of nothing is empty, and an emptied value keeps its shape
  steps:
  - key: {strategy: Yaml, fragment: {maxBytes: 4, jsonSchema: "type: array", rules: [{rule: "size(self) == 1"}]}}
    sources: {a: " \n", b: "# only a note", c: "null", d: "''", e: '""', f: "[]", g: "{}", h: "---\n", p: "[1]"}
    is: "- 1\n"
  - {sources: {p: ~}, is: "[]\n"}
  - {key: {strategy: Yaml}, sources: {p: "q: 1"}, is: "q: 1\n"}
  - {sources: {p: ~}, is: "{}\n"}
- name: null yields to a map or a list, and never deletes
  steps:
  - {key: {strategy: Yaml}, sources: {a: "m: ~\nl:\ne: []"}, is: "m: ~\nl:\ne: []\n"}
  - {sources: {b: "m: {p: 1}\nl: [1]\ne: [2]"}, is: "m:\n  p: 1\nl:\n- 1\ne:\n- 2\n"}
  - {sources: {c: "m: {p: null}"}, verdicts: {c: "Rejected Conflict line 1: b/part has a value at /m/p, and this is null"}}
  - {sources: {b: ~, c: ~}, is: "m: ~\nl:\ne: []\n"}
- name: the base's null comes back when what filled it goes
  steps:
  - {key: {strategy: Yaml}, live: "l:\nm: {}\n", sources: {a: "l: [1]\nm: {p: 1}"}, is: "l:\n- 1\nm:\n  p: 1\n"}
  - {sources: {a: ~}, is: "l:\nm: {}\n"}
- name: anchors resolve inside their own fragment
  steps:
  - {key: {strategy: Yaml}, sources: {a: "- &d {p: 1, q: 1}\n- {<<: *d, q: 2}"}, is: "- p: 1\n  q: 1\n- p: 1\n  q: 2\n"}
  - {sources: {b: "- 1\n- *d"}, verdicts: {b: "Rejected Syntax line 2: *"}}
  - {sources: {b: "- q: 2\n  <<: {q: 1}"}, verdicts: {b: "Rejected Syntax line 2: *put << first"}}
- name: Json reads plain scalars as Kubernetes does, and keeps a number's digits
  steps:
  - key: {strategy: Json}
    sources: {a: "[off, 'off', 010, 0x10, 1.10, 1e3, 123456789012345678901, ~, {on: .5}]"}
    is: "[\n  false,\n  \"off\",\n  8,\n  16,\n  1.10,\n  1e3,\n  123456789012345678901,\n  null,\n  {\n    \"on\": 0.5\n  }\n]\n"
    warnings: ["k: a/part: Respelled*"]
  - {sources: {a: "- 1\n- .inf"}, verdicts: {a: "Stale Syntax line 2: *"}}
  - {sources: {a: ~}, is: "[]\n"}
- name: JSON with tabs, surrogate pairs and escaped slashes is read
  steps:
  - key: {strategy: Json}
    sources: {a: "{\n\t\"p\":\t\"\\ud83d\\ude00\\/\",\n\t\"q\":{\"r\":[\n\t\t1\n\t]}\n}"}
    is: "{\n  \"p\": \"😀/\",\n  \"q\": {\n    \"r\": [\n      1\n    ]\n  }\n}\n"
  - {live: '{"q":{"r":[1]},"p":"\ud83d\ude00/"}'}
  - {sources: {b: '{"s": "\ud83d"}'}, verdicts: {b: "Rejected Syntax line 1*"}}
- name: Json makes JSON of a value in YAML's syntax
  steps:
  - {key: {strategy: Json}, is: "{}\n"}
  - {live: "f: 1\n", sources: {a: "p: 2"}, is: &json "{\n  \"f\": 1,\n  \"p\": 2\n}\n"}
  - {live: "f: 1\np: 2\n", is: *json}
- name: bad text rejects its own fragment, with its line
  steps:
  - key: {strategy: Yaml}
    sources:
      a: "p: 1"
      b: "q: 1\nr: a: b\n"
      c: "q: 1\nr: 2\nq: 3\n"
      d: "\n- q\n"
      e: "\njust words"
      f: "q: 1\nr: {{ template }}\n"
      g: "q: 1\nr: \"a\u2028b\""
      h: "q: 1\nr: [a:]"
      i: "q: 1\n~: 2"
      j: "q: 1\nr: &r [*r]"
      k: "q:\n\t- 1"
      l: "q: 1\nr: 'open\n"
    is: "p: 1\n"
    verdicts:
      b: "Rejected Syntax line 2: *"
      c: "Rejected Syntax line 3: duplicate key \"q\""
      d: "Rejected Conflict line 2: a/part has a map at the top level, and this is a list"
      e: "Rejected Syntax line 2: expected a map or a list*"
      f: "Rejected Syntax line 2: *template*"
      g: "Rejected Syntax line 2: *U+2028*"
      h: "Rejected Syntax line 2: *"
      i: "Rejected Syntax line 2: a key is null*"
      j: "Rejected Syntax line 2: *"
      k: "Rejected Syntax line 2: *"
      l: "Rejected Syntax line 2: *"
    reports: {problemCount: 11, data: {k: {state: Degraded, sources: 1}}, conditions: {cmmc/Validation: "False"}}
- name: an alias bomb is refused where it passes the limit
  steps:
  - key: {strategy: Yaml}
    sources:
      a: |
        a: &a [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
        b: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a]
        c: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b]
        d: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c]
        e: &e [*d, *d, *d, *d, *d, *d, *d, *d, *d, *d]
        f: &f [*e, *e, *e, *e, *e, *e, *e, *e, *e, *e]
        g: &g [*f, *f, *f, *f, *f, *f, *f, *f, *f, *f]
      b: "p: 1"
    is: "p: 1\n"
    verdicts: {a: "Rejected Syntax line 4: aliases expand*"}
- name: Json keeps a key's name, and a number that no float holds
  steps:
  - key: {strategy: Json, fragment: {jsonSchema: "properties: {m: {type: number}, 'y': {type: integer}}"}}
    sources: {a: "{y: 1, on: 2, 010: 3, m: -1e999}", b: "y: text"}
    is: "{\n  \"y\": 1,\n  \"on\": 2,\n  \"010\": 3,\n  \"m\": -1e999\n}\n"
    verdicts: {b: Rejected Schema*}
    warnings: &huge ["*Respelled*too large for most programs*"]
  - {key: {strategy: Json}, sources: {a: "m: '-1e999'", b: ~}, is: "{\n  \"m\": \"-1e999\"\n}\n"}
  - {sources: {a: "m: -1e999"}, is: "{\n  \"m\": -1e999\n}\n", warnings: *huge}
- name: Json tells of a scalar that may have been meant as text
  steps:
  - key: {strategy: Json}
    sources: {a: "[0, 0.5,\n 0012]", b: "[089]", c: "[+49]", d: "[NO]", e: "[True, 0x10]"}
    is: "[\n  0,\n  0.5,\n  10,\n  89.0,\n  49,\n  false,\n  true,\n  16\n]\n"
    warnings: ["k: a/part: Respelled: line 2: *octal*", "k: b/part: Respelled*zeros*", "k: c/part: Respelled*plus*", "k: d/part: Respelled*"]
- name: Json refuses a tag that it cannot carry
  steps:
  - key: {strategy: Json}
    sources: {a: "[!!int '1', !!str 2]", b: "- 1\n- !vault p", c: "!set {p: 1}", d: "[!!binary QQ==]", e: "[!!int p]"}
    is: "[\n  1,\n  \"2\"\n]\n"
    verdicts: {b: "Rejected Syntax line 2: *!vault*", c: Rejected Syntax*, d: Rejected Syntax*, e: Rejected Syntax*}
- name: null at an atomic path is an entry like any other
  steps:
  - key: {strategy: Yaml, init: "m: {i: ~}", paths: [{path: /m/*, atomic: true}]}
    live: "m: {f: ~}"
    sources: {a: "m: {i: {p: 1}}", b: "m: {f: [1]}", c: "m: {c: ~}", d: "m: {c: {p: 1}}"}
    is: "m:\n  f: ~\n  i: ~\n  c: ~\n"
    verdicts: {a: Rejected Conflict*init*, b: Rejected Conflict*another writer*, d: Rejected Conflict*c/part*}
