- name: a merge key may have its tag written out
  steps:
  - key: {strategy: Yaml}
    sources: {a: "p: &p {q: 1}\nr:\n  !!merge <<: *p\n  s: 2\n"}
    is: "p:\n  q: 1\nr:\n  q: 1\n  s: 2\n"
- name: a dash may stand alone inside brackets
  steps:
  - {key: {strategy: Yaml}, sources: {a: "p: [-, tar, {to: -}]"}, is: "p:\n- \"-\"\n- tar\n- to: \"-\"\n"}
  - {sources: {a: "p: ['-', tar, {to: '-'}]"}}
- name: a comment may touch a quote, a bracket, a comma or a block's header
  steps:
  - key: {strategy: Yaml}
    sources: {a: "p: 'q'# one\nr: [# two\n  1,# three\n  2]# four\ns: |# five\n  t\n"}
    is: "p: 'q'\nr:\n- 1\n- 2\ns: |\n  t\n"
- name: tabs may indent what is inside brackets, where Go lets them
  steps:
  - key: {strategy: Yaml}
    sources: {a: "p:\n  q: {\n\t\"r\": [\n\t\t\"s\"\n\t],\n\t\"t\": 1\n}\n"}
    is: "p:\n  q:\n    \"r\":\n    - \"s\"\n    \"t\": 1\n"
  - {sources: {a: "p: [\n\t1\n\t]\n"}, verdicts: {a: "Stale Syntax line 2: *tab*"}}
  - {sources: {a: "p: [-]\nq:\n\tr: 1\n"}, verdicts: {a: "Stale Syntax line 3: *tab*"}}
- name: an alias may touch its colon, a quote may be escaped, and a block may start below its key
  steps:
  - key: {strategy: Yaml}
    sources: {a: "p: &name q\n*name: \"it\\'s\"\nr:\n|\n  s\n"}
    is: "p: q\nq: \"it's\"\nr: |\n  s\n"
- name: text that only looks like those spellings stays as it is
  steps:
  - key: {strategy: Yaml}
    sources: {a: "p: [-]\nq: |\n  {\n  \t\"r\"# [-]\ns: t\"#u\n  [-]\nv: '\\''# [-]'\n"}
    is: "p:\n- \"-\"\nq: |\n  {\n  \t\"r\"# [-]\ns: t\"#u [-]\nv: '\\''# [-]'\n"
- name: a block that ends the text gains no newline
  steps:
  - {key: {strategy: Yaml}, sources: {a: "p: |\n  q"}, is: "p: |-\n  q\n"}
  - {sources: {a: "  p: >+\n    q\n    r"}, is: "p: >-\n  q r\n"}
- name: a margin goes from every line, and makes no text a marker
  steps:
  - {key: {strategy: Yaml}, sources: {a: "  p:\r  q: 1\r"}, is: "p:\nq: 1\n"}
  - {sources: {a: "  p: 'q\n  --- r'\n"}, is: "p: 'q --- r'\n"}
- name: an alias of << is an ordinary key
  steps:
  - {key: {strategy: Yaml}, sources: {a: "p: &m <<\n*m : {q: 1}\n"}, is: "p: <<\n\"<<\":\n  q: 1\n"}
- name: a spelling that Go reads in another way than the standard is refused
  steps:
  - key: {strategy: Yaml}
    sources: {a: "p: [q :]", b: "\np: &q:r s", c: "p: [!!str, q]", d: "<<: {on: 1}\n'on': 2", e: "z: 1"}
    is: "z: 1\n"
    verdicts:
      a: "Rejected Syntax line 1: parsers disagree on this ? or :*"
      b: "Rejected Syntax line 2: parsers disagree on a ? or : in an anchor's name*"
      c: "Rejected Syntax line 1: parsers disagree on where this tag ends*"
      d: "Rejected Syntax line 2: duplicate key \"on\", with quotes and without*"
- name: Json tells of a base that it respells, and of a word that it takes for a huge number
  needsStatus: true
  steps:
  - key: {strategy: Json}
    live: "a: 010\n"
    sources: {a: "sha: 12e4567"}
    is: "{\n  \"a\": 8,\n  \"sha\": 12e4567\n}\n"
    warnings: ["k: Respelled: the base: line 1*", "k: a/part: Respelled*too large*"]
