- name: a whole-value failure is laid on each fragment that causes it
  steps:
  - key: {strategy: Yaml, jsonSchema: "{additionalProperties: false, properties: {l: {items: {type: integer}}}}"}
    sources: {a: "l: [1]", b: "l:\n- 2\n- two", c: "l: [3]\n\nm: 1", d: "\n\n\nl: [two]", e: "l: [4]"}
    is: "l:\n- 1\n- 4\n"
    verdicts: {b: "Rejected Schema line 3: *", c: "Rejected Schema line 3: *\"m\"*", d: "Rejected Schema line 4: *"}
- name: a list that grows too long is laid on the newcomer
  steps:
  - {key: {strategy: Yaml, jsonSchema: "maxItems: 2"}, sources: {m: "[1]", p: "[2]"}, is: "- 1\n- 2\n"}
  - {sources: {a: "[3]"}, verdicts: {a: "Rejected Schema with this fragment*"}}
  - {sources: {p: ~}, is: "- 3\n- 1\n"}
- name: fragments that are only valid together are accepted together
  steps:
  - {key: {strategy: Yaml, jsonSchema: "required: [p, q]"}, sources: {a: "p: 1", b: "q: 1"}, is: "p: 1\nq: 1\n"}
  - {sources: {a: "r: 1"}, verdicts: {a: Stale Schema*}}
  - {sources: {b: "p: 2\nq: 2"}, is: "r: 1\np: 2\nq: 2\n"}
- name: a failure that no fragment causes holds the key
  steps:
  - {key: {strategy: Yaml}, live: "- f\n", sources: {a: "[1]"}, is: "- f\n- 1\n"}
  - {key: {strategy: Yaml, jsonSchema: "items: {type: integer}"}, faults: ["k: Schema: the base: line 1: *"], ready: Unknown*Stalled}
  - {key: {strategy: Yaml, jsonSchema: "minItems: 5"}, faults: ["k: Schema: the merged value*"], ready: Unknown*Stalled}
- name: a part that ends the document is at fault, and not the changed part after it
  steps:
  - {key: {onInvalid: KeepLast, jsonSchema: "type: array"}, sources: {a: "- 1\n", m: "- 2\n"}, is: "- 1\n- 2\n"}
  - {sources: {a: "- 1\n---\n", m: "- 3\n"}, is: "- 1\n- 3\n", verdicts: {a: Stale Syntax*}}
- name: an empty value passes the schema
  steps:
  - {key: {jsonSchema: "{type: array, minItems: 1}"}, sources: {a: "# note\n"}, is: "# note\n"}
  - {key: {strategy: Yaml, jsonSchema: "{type: array, minItems: 1}"}, sources: {a: "[1]"}, is: "- 1\n"}
  - {sources: {a: ""}, is: "[]\n"}
- name: schemas see plain scalars as Kubernetes does
  steps:
  - key: {strategy: Yaml, fragment: {jsonSchema: "items: {type: string}"}}
    sources: {a: "['no', 1.2.3]", b: "[no]", c: "[1_000]"}
    is: "- 'no'\n- 1.2.3\n"
    verdicts: {b: Rejected Schema*, c: Rejected Schema*}
- name: a draft-07 schema may use $defs
  steps:
  - key:
      strategy: Yaml
      jsonSchema: '{"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}'
    sources: {a: "[1]", b: "[one]"}
    is: "- 1\n"
    verdicts: {b: Rejected Schema*}
- name: a fragment's schema reads it as YAML under every strategy
  steps:
  - {key: {onInvalid: Drop, fragment: &list {jsonSchema: "items: {type: integer}"}}, sources: {a: "- 1\n", b: "- 2\n\n- p\n"}, is: "- 1\n", verdicts: &third {b: "Rejected Schema line 3*"}}
  - {key: {strategy: Lines, fragment: *list}, verdicts: *third}
  - {key: {strategy: Copy, fragment: *list}, verdicts: *third}
- name: maxBytes spares exempt namespaces
  steps:
  - key: {strategy: Lines, fragment: {maxBytes: 4, exemptNamespaces: [c], rules: [{rule: "size(self) == 1"}]}}
    sources: {a: "1234", b: "12345", c: "6\n7\n8\n"}
    is: "1234\n6\n7\n8\n"
    verdicts: {b: "Rejected TooLarge 5 bytes*"}
- name: a rule with each cites the line and gives its message
  steps:
  - key:
      strategy: Yaml
      fragment: {rules: [{each: /l, rule: "self.g.all(g, g.startsWith(source.namespace + ':'))", message: use your prefix}]}
    sources: {a: "l: [{g: ['a:1']}]", b: "l:\n- g: ['b:1']\n- g: ['a:1']", c: "m: 1", d: "l:\n- h: 1", e: "l: 1", f: "l:\n  p: {g: [q]}"}
    is: "l:\n- g:\n  - 'a:1'\nm: 1\n"
    verdicts:
      b: "Rejected Rule line 3: use your prefix"
      d: "Rejected Rule line 2: the field \"g\" is missing*"
      e: "Rejected Rule line 1: expected a list or a map*"
      f: "Rejected Rule line 2: use your prefix"
- name: with each, key is a member's name or an item's index
  steps:
  - key: {strategy: Yaml, fragment: {rules: [{each: /m, rule: "key.startsWith(source.namespace)"}, {each: /l, rule: "key < 1"}]}}
    sources: {a: "m: {a1: 1}\nl: [1]", b: "m:\n  b1: 1\n  a2: 1", c: "l:\n- 2\n- 3"}
    is: "m:\n  a1: 1\nl:\n- 1\n"
    verdicts: {b: "Rejected Rule line 3: *", c: "Rejected Rule line 3: *"}
- name: a tag cannot get past the checks what a decoder reads otherwise
  steps:
  - key: {strategy: Yaml, fragment: {rules: [{rule: "true"}]}}
    sources:
      a: "[!!int 1, !!bool true, !!str b, !ref c]"
      b: "- 1\n- {p: !!binary abcd}"
      c: "[!!int 5s]"
      d: "[!!null http]"
      e: "[!!timestamp abc]"
      f: "[!!bool yes]"
      g: "[!!null {p: 1}]"
    is: "- !!int 1\n- !!bool true\n- \"b\"\n- !ref c\n"
    verdicts:
      b: "Rejected Syntax line 2: with the tag !!binary*"
      c: Rejected Syntax*
      d: Rejected Syntax*
      e: Rejected Syntax*
      f: Rejected Syntax*
      g: Rejected Syntax*
- name: a tag cannot get past a fragment's schema under Concat
  steps:
  - key: {onInvalid: Drop, fragment: {jsonSchema: "items: {type: string}"}}
    sources: {a: "- a\n", b: "- b\n- !!int b\n"}
    is: "- a\n"
    verdicts: {b: "Rejected Syntax line 2: *"}
- name: a tag that << replaces is still in the text that Concat writes
  steps:
  - key: {onInvalid: Drop, fragment: {jsonSchema: "type: array"}}
    sources:
      a: "- {<<: {u: !!bool True}, u: !!bool FALSE}\n"
      b: "- <<: {u: !!binary 't:x'}\n  u: ok\n"
      c: "- 1\n- <<: [{u: fine}, {u: !!int abc}]\n"
      d: "- <<: !!null {u: 1}\n"
    is: "- {<<: {u: !!bool True}, u: !!bool FALSE}\n"
    verdicts: {b: "Rejected Syntax line 1: *", c: "Rejected Syntax line 2: *", d: "Rejected Syntax line 1: *"}
- name: under Lines, a tag or a false space is cited at its line in the fragment
  steps:
  - key: {strategy: Lines, fragment: {jsonSchema: "type: object"}}
    sources: {a: "a: 1", b: "\n\n\nb: 1\nc: !!int b\n", c: "\n\n\nd: 1\ne:\u00a01\n"}
    is: "a: 1\n"
    verdicts:
      b: "Rejected Syntax line 5: with the tag !!int*"
      c: "Rejected Syntax line 5: *; there is a U+00A0 here or just above*"
- name: a tag cannot take for one source a list or a map that the checks let others add to
  steps:
  - key: {strategy: Yaml, paths: [{path: /own/*, atomic: true}], fragment: {rules: [{rule: "true"}]}}
    sources:
      a: "m: {l: !x []}"
      b: "!x {m: {l: [1]}}"
      c: "z: 1\nm: !x {p: 1}"
      d: "m: {l: [!join [p, q]]}\nown: {d: !x [1]}"
    is: "m:\n  l:\n  - !join\n    - p\n    - q\nown:\n  d: !x\n  - 1\n"
    verdicts:
      a: "Rejected Syntax line 1: with the tag !x, no other source could add to this*"
      b: Rejected Syntax line 1*
      c: Rejected Syntax line 2*
- name: an unchecked fragment keeps its tags, and loses them as kept entries to a check that evicts
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[!!binary abcd]", b: "[1]"}, is: "- !!binary abcd\n- 1\n"}
  - {key: {strategy: Yaml, fragment: {rules: [{rule: "true", action: Evict}]}}, is: "- 1\n", verdicts: {a: Rejected Syntax*}}
- name: a rule without each has no key
  steps:
  - {key: {strategy: Yaml, fragment: {rules: [{rule: "key == 1"}]}}, faults: ["k: InvalidSettings: *unknown variable \"key\"*"], ready: Unknown*Stalled}
- name: self is the text, the lines or the tree, and source says whose it is
  steps:
  - key: {fragment: {rules: [{rule: "self.trim().lowerAscii() == 'p: 1' && source.name + source.key == 'partk'"}]}}
    sources: {a: "P: 1\n"}
    is: "P: 1\n"
  - {key: {strategy: Lines, fragment: {rules: [{rule: "self == ['P: 1'] && self[0].split(':')[0].matches('^P$')"}]}}}
  - {key: {strategy: Yaml, fragment: {rules: [{rule: "self.P + 1 == 2 && self.P < 1.5 && has(self.P) && type(self) == map"}]}}}
- name: a rule reads namespace labels, and holds the key while they are not known
  steps:
  - key: {strategy: Lines, fragment: {rules: [{each: "", rule: "self == source.namespaceLabels['team']"}]}}
    namespaces: {a: {team: red}, b: {team: blue}}
    sources: {a: red, b: "blue\n\nred"}
    is: "red\n"
    verdicts: {b: "Rejected Rule line 3: failed rule*"}
  - {namespaces: {a: false}, faults: ["k: Incomplete*"], ready: Unknown*}
- name: kept entries go when a check that evicts says no, and stay when a rule cannot be evaluated
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[{v: 1}]", b: "[{v: 2}]", c: "[{w: 3}]"}, is: "- v: 1\n- v: 2\n- w: 3\n"}
  - key: {strategy: Yaml, fragment: {rules: [{each: "", rule: "self.v == 1", action: Evict}]}}
    is: "- v: 1\n- w: 3\n"
    verdicts: {b: Rejected Rule*, c: Stale Rule*}
    warnings: ["k: c/part: Rule: entries that it has in the target fail*"]
  - {sources: {a: "[{v: 5}]", b: "", c: ""}, is: "- v: 1\n", verdicts: {a: Stale Rule*}}
- name: a runaway rule rejects, also behind an or
  steps:
  - key: {strategy: Yaml, fragment: {rules: [{rule: "self.all(a, self.all(b, self.all(c, self.all(d, self.all(e, self.all(f, true)))))) || true"}]}}
    sources: {a: "[0]", b: "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]"}
    is: "- 0\n"
    verdicts: {b: "Rejected Rule*more than 100000 steps*"}
- name: a broken MergeTarget holds the key and blames no source
  steps:
  - {sources: {a: "p\n"}, is: "p\n"}
  - {sources: {a: "q\n"}, key: {jsonSchema: "{"}, faults: ["k: InvalidSettings: jsonSchema: line 1*"], ready: &stalled Unknown partialUpdate Stalled}
  - {key: {jsonSchema: "type: lisst"}, faults: ["k: InvalidSettings: jsonSchema*"], ready: *stalled}
  - {key: {jsonSchema: "$ref: https://schemas.invalid/s.json"}, faults: ["*must point inside the schema*"], ready: *stalled}
  - {key: {jsonSchema: "$ref: file:///no/such/schema.json"}, faults: ["*must point inside the schema*"], ready: *stalled}
  - {key: {fragment: {jsonSchema: "pattern: '(a)\\1'"}}, faults: ["k: InvalidSettings: fragment.jsonSchema*"], ready: *stalled}
  - {key: {fragment: {rules: [{rule: "self =="}]}}, faults: ["*fragment.rules[0]: column*"], ready: *stalled}
  - {key: {fragment: {rules: [{rule: "true || self.beginsWith('p')"}]}}, faults: ["*unknown function \"beginsWith\""], ready: *stalled}
  - {key: {fragment: {rules: [{rule: "this == 1"}]}}, faults: ["*unknown variable*"], ready: *stalled}
  - {key: {fragment: {rules: [{rule: "source.team == 1"}]}}, faults: ["*source has no*"], ready: *stalled}
  - {key: {strategy: Yaml, init: "["}, faults: ["k: InvalidSettings: init: line 1*"], ready: *stalled}
  - {key: {foreignEntries: Keep}, faults: ["k: InvalidSettings*"], ready: *stalled}
  - {key: {stratgy: Yaml}, faults: ["InvalidSettings: spec.data.k.stratgy: unknown field"], ready: False invalidSpec Stalled}
  - {key: {}, is: "q\n"}
- name: a schema that refers to itself for ever does not stop the planner
  steps:
  - {key: {jsonSchema: '{"allOf": [{"$ref": "#"}]}'}, sources: {a: "p\n"}, is: "p\n"}
- name: minSources holds the key while too few objects would be in it
  steps:
  - {key: {strategy: Yaml, minSources: 2}, sources: {a: "[1]", b: "["}, verdicts: {b: Rejected*}, faults: &few ["k: MinSources*"], ready: Unknown*}
  - {sources: {b: "[2]"}, is: "- 1\n- 2\n"}
  - {sources: {a: "[3]", b: "["}, is: "- 3\n- 2\n", verdicts: {b: Stale*}}
  - {sources: {b: ~}, faults: *few, ready: Unknown partialUpdate}
- name: a problem names every failed check at the line of its field
  steps:
  - key:
      strategy: Yaml
      fragment:
        jsonSchema: "items: {properties: {port: {type: integer}}}"
        rules:
        - {each: "", rule: "self.name.startsWith('x') && self.groups.all(g, g == 'x')", message: own}
        - {each: "", rule: "self.name != self['alias'] && self['alias'] != 'root'", message: alias}
    sources:
      a: "- alias: a\n  name: x\n  port: high\n  groups: [z]\n- alias: b\n  groups: []\n  name: z\n"
      b: "- groups: []\n  name: x\n  alias: x\n- groups: []\n  name: x2\n  alias: root\n"
      c: "- {name: z, groups: []}\n"
    is: "[]\n"
    verdicts:
      a: "Rejected Schema line 3: *; also Rule: line 4: own; also Rule: line 7: own"
      b: "Rejected Rule line 1: alias; also Rule: line 6: alias"
      c: "Rejected Rule line 1: own; also Rule: line 1: the field \"alias\" is missing*"
- name: a problem names ten failed checks at most
  steps:
  - key: {strategy: Lines, fragment: {rules: [{each: "", rule: "self == 'x'", message: "no"}]}}
    sources: {a: "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\nk\nl\n"}
    is: ""
    verdicts: {a: "Rejected Rule line 1: no; *line 9: no; also Rule: line 10: no"}
- name: an example that does not parse holds no key
  steps:
  - {key: {strategy: Yaml, fragment: {example: "[oops"}}, sources: {a: "[1]"}, is: "- 1\n"}

- name: a duration with anything that Go would not read is refused, and not cut short
  steps:
    - key: {strategy: Lines, fragment: {rules: [{rule: "duration(self[0]) <= duration('1h')"}]}}
      sources: {a: 1h1d, b: 5mo, c: 30s junk, d: 1d, e: 1m30s, f: 5µs}
      verdicts:
        a: "Rejected Rule*not a duration such as 1h30m*"
        b: "Rejected Rule*not a duration such as 1h30m*"
        c: "Rejected Rule*not a duration such as 1h30m*"
        d: "Rejected Rule*not a duration such as 1h30m*"
      is: "1m30s\n5µs\n"

- name: a function whose time grows with its arguments counts towards the steps of a rule
  steps:
    - key: {strategy: Lines, fragment: {rules: [{rule: "lists.range(2000).distinct().size() > 0 || true"}]}}
      sources: {a: a}
      verdicts: {a: "Rejected Rule*more than 100000 steps*"}
      is: ""
    - key: {strategy: Lines, fragment: {rules: [{rule: "sets.intersects(lists.range(2000), lists.range(2000))"}]}}
      verdicts: {a: "Rejected Rule*more than 100000 steps*"}
    - key: {strategy: Lines, fragment: {rules: [{rule: "lists.range(100).all(n, lists.range(50000).size() > 0)"}]}}
      verdicts: {a: "Rejected Rule*more than 100000 steps*"}
    - key: {strategy: Lines, fragment: {rules: [{rule: "ip(self[0]).family() == 4"}]}}
      verdicts: {a: "Rejected Rule*not an IP address*"}
    - key: {strategy: Lines, fragment: {rules: [{rule: "self.distinct() == self"}]}}
      is: "a\n"
