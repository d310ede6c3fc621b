# A merged tree is read back before it is written. JSON has no way to write a key that YAML's parser can read only
# after a `?`, which is one of over 1,024 characters. Each `\e` here becomes six.
- name: a fragment with which the value would not read back is rejected, and the others go on
  steps:
  - {key: {strategy: Ini, dialect: Go}, live: "f = `open\n", sources: {a: "a = 1", m: "m = 1", z: "z = 1"}, is: "f = `open\na = 1\nm = 1\nz = 1\n"}
  - sources: {a: "a = 2", m: &closing "n = `x`", z: ~}
    is: "f = `open\na = 2\nm = 1\n"
    verdicts: {m: &syntax "* Syntax with this fragment, the merged value would not read back*"}
  - {sources: {a: ~, b: *closing, c: "c = 1"}, is: "f = `open\nc = 1\nm = 1\n", verdicts: {b: *syntax, m: *syntax}}
