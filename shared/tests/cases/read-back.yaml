# A merged tree is read back before it is written. JSON has no way to write a key that YAML's parser can read only
# after a `?`, which is one of over 1,024 characters. Each `\e` here becomes six.
- name: a fragment with which the value would not read back is rejected, and the others go on
  steps:
  - {key: {strategy: Json}, sources: {a: "a: 1", m: "m: 1", z: "z: 1"}, is: "{\n  \"a\": 1,\n  \"m\": 1,\n  \"z\": 1\n}\n"}
  - sources: {a: "a: 2", m: &long '"\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e\e": 1', z: ~}
    is: "{\n  \"a\": 2,\n  \"m\": 1\n}\n"
    verdicts: {m: &syntax "* Syntax with this fragment, the merged value would not read back*"}
  - {sources: {a: ~, b: *long, c: "c: 1"}, is: "{\n  \"c\": 1,\n  \"m\": 1\n}\n", verdicts: {b: *syntax, m: *syntax}}
