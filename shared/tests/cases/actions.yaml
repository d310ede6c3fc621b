# What a check does to a fragment that fails it, and to the entries that are in the target already.
- name: a stricter rule rejects a fragment and removes nothing, unless it says Evict
  steps:
  - {key: {strategy: Lines}, sources: {a: old, b: b-1}, is: "old\nb-1\n"}
  - key: {strategy: Lines, fragment: {rules: [{rule: &own "self.all(l, l.startsWith(source.namespace))", message: prefix}]}}
    sources: {b: b-2}
    is: "old\nb-2\n"
    verdicts: {a: Stale Rule prefix}
    warnings: ["k: a/part: Rule: entries that it has in the target fail a check, but are not removed: prefix"]
  - {key: {strategy: Lines, fragment: {rules: [{rule: *own, action: Evict}]}}, is: "b-2\n", verdicts: {a: Rejected Rule*}}
- name: under Hold, a read that fails does not let a rule evict
  steps:
  - {key: {strategy: Lines, onInvalid: Hold}, sources: {a: old, b: b-1}, is: "old\nb-1\n"}
  - {refused: [a], sources: {b: b-2}, is: "old\nb-2\n", verdicts: {a: Stale Incomplete*}}
  - key: {strategy: Lines, onInvalid: Hold, fragment: {rules: [{rule: *own, action: Evict}]}}
    verdicts: {a: Rejected Rule*, b: Held}
    ready: Unknown*
  - {refused: [a], verdicts: {a: Rejected Incomplete*, b: Held}, ready: Unknown*}
- name: a rule that only warns merges the fragment
  steps:
  - key: {strategy: Yaml, fragment: {rules: [{each: /jobs, rule: has(self.limit), message: set a limit, action: Warn}]}}
    sources: {a: "jobs:\n- name: a", b: "jobs: [{limit: 1}]"}
    is: "jobs:\n- name: a\n- limit: 1\n"
    warnings: ["k: a/part: Rule: line 2: set a limit"]
- name: the action of a key applies to its size limit, its schema and its tags
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[1234567890123456789]", b: "[b]", c: "[!!binary QUFB]", d: "[1]"}, is: "- 1234567890123456789\n- b\n- !!binary QUFB\n- 1\n"}
  - key: {strategy: Yaml, fragment: {action: Warn, maxBytes: 15, jsonSchema: &numbers "items: {type: integer}"}}
    warnings: ["k: a/part: TooLarge: 21 bytes*", "k: b/part: Schema: line 1*", "k: c/part: Syntax: line 1: with the tag*"]
  - key: {strategy: Yaml, fragment: {maxBytes: 15, jsonSchema: *numbers}}
    sources: {d: "[2]"}
    is: "- 1234567890123456789\n- b\n- !!binary QUFB\n- 2\n"
    verdicts: {a: Stale TooLarge*, b: Stale Schema*, c: Stale Syntax*}
    warnings: ["k: a/part: TooLarge: entries*", "k: b/part: Schema: entries*", "k: c/part: Syntax: entries*"]
  - key: {strategy: Yaml, fragment: {action: Evict, maxBytes: 15, jsonSchema: *numbers}}
    is: "- 2\n"
    verdicts: {a: Rejected TooLarge*, b: Rejected Schema*, c: Rejected Syntax*}
- name: the action of a rule beats that of its key
  steps:
  - {key: {strategy: Lines}, sources: {a: p, b: q, c: r}, is: "p\nq\nr\n"}
  - key:
      strategy: Lines
      fragment:
        action: Evict
        rules: [{rule: "self != ['p']", action: Warn}, {rule: "self != ['q']", action: Reject}, {rule: "self != ['r']"}]
    is: "p\nq\n"
    verdicts: {b: Stale Rule*, c: Rejected Rule*}
    warnings: ["k: a/part: Rule: failed rule*", "k: b/part: Rule: entries*"]
- name: a check that only warns hides no other, however often it fails
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]"}, is: "- 1\n- 2\n- 3\n- 4\n- 5\n- 6\n- 7\n- 8\n- 9\n- 10\n- 11\n- 12\n"}
  - key: {strategy: Yaml, fragment: {action: Warn, jsonSchema: "items: {type: object}", rules: [{each: "", rule: "self < 12", action: Evict}]}}
    sources: {b: "[b]"}
    is: "[]\n"
    verdicts: {a: Rejected Rule*, b: "Rejected Rule *could not be checked*"}
- name: a check that rejects hides none that evicts
  steps:
  - {key: {strategy: Lines}, sources: {a: "admin"}, is: "admin\n"}
  - {key: {strategy: Lines, fragment: {maxBytes: 2, rules: [{rule: "self != ['admin']", action: Evict}]}}, is: "", verdicts: {a: Rejected TooLarge*}}
- name: a rejected fragment follows onInvalid
  steps:
  - {key: {strategy: Lines}, sources: {a: long, b: b}, is: "long\nb\n"}
  - {key: {strategy: Lines, onInvalid: Drop, fragment: {maxBytes: 2}}, is: "b\n", verdicts: {a: Rejected TooLarge*}}
- name: a team whose entries fail revokes them one by one, and adds nothing
  steps:
  - {key: {strategy: Lines}, sources: {a: "p\nq\nr\na-1"}, is: "p\nq\nr\na-1\n"}
  - key: {strategy: Lines, fragment: {rules: [{each: "", rule: "self.startsWith('a')"}]}}
    sources: {a: "q\nr\na-1"}
    is: "q\nr\na-1\n"
    verdicts: &stale {a: Stale*}
    warnings: &stay ["k: a/part: *: entries that it has in the target fail*"]
  - {sources: {a: "r\na-2"}, verdicts: *stale, warnings: *stay}
  - {sources: {a: "r"}, is: "r\n", verdicts: *stale, warnings: *stay}
  - {sources: {a: ""}, is: ""}
- name: a fragment that is too large can revoke too
  steps:
  - {key: {strategy: Lines}, sources: {a: "one\ntwo\nsix"}, is: "one\ntwo\nsix\n"}
  - {key: {strategy: Lines, fragment: {maxBytes: 4}}, sources: {a: "one\nsix"}, is: "one\nsix\n", verdicts: *stale, warnings: *stay}
- name: a removal that breaks a check is no revocation, whatever else fails
  steps:
  - {key: {strategy: Yaml}, sources: {a: "m: {p: {v: 1}, q: {v: 1, own: a}, r: {v: 1}}"}, is: "m:\n  p:\n    v: 1\n  q:\n    v: 1\n    own: a\n  r:\n    v: 1\n"}
  - key: {strategy: Yaml, fragment: {maxBytes: 60, rules: [{each: /m, rule: has(self.own)}]}}
    sources: {a: "m: {p: {v: 1}, q: {v: 1}}"}
    verdicts: *stale
    warnings: *stay
  - {sources: {a: "m: {p: {v: 1}, q: {v: 1}} # with a comment that makes it too large for the rules to run"}, verdicts: *stale, warnings: *stay}
  - {sources: {a: "m: {p: {v: 1}, q: {v: 1, own: a}}"}, is: "m:\n  p:\n    v: 1\n  q:\n    v: 1\n    own: a\n", verdicts: *stale, warnings: *stay}
- name: entries that fail come back when another writer removes them
  steps:
  - {key: {strategy: Lines}, sources: {a: "p\nq"}, is: "p\nq\n"}
  - {key: {strategy: Lines, fragment: {rules: [{rule: "false"}]}}, live: "base\n", is: "base\np\nq\n", verdicts: *stale, warnings: *stay}
  - {key: {strategy: Lines, rules: [{each: "", rule: "self != 'p'"}]}, live: "base\n", is: "base\np\nq\n", verdicts: *stale, warnings: *stay}
- name: entries that fail a new schema of the whole value stay, while the others go on and no more such come
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[one, two]", b: "[1]"}, is: "- one\n- two\n- 1\n"}
  - {key: {strategy: Yaml, jsonSchema: *numbers}, sources: {b: "[2]"}, is: "- one\n- two\n- 2\n", verdicts: {a: Stale Schema line 1*}, warnings: *stay}
  - {sources: {b: "[six]", c: "[one]"}, verdicts: {a: Stale*, b: Stale Schema*, c: Rejected Schema*}, warnings: *stay}
  - {sources: {a: "[two]", b: "[2]", c: ~}, is: "- two\n- 2\n", verdicts: *stale, warnings: *stay}
  - {sources: {a: "[two, 3]"}, verdicts: *stale, warnings: *stay}
  - {key: {strategy: Yaml, jsonSchema: *numbers, fragment: {action: Warn}}, verdicts: *stale, warnings: *stay}
  - {key: {strategy: Yaml, jsonSchema: *numbers, fragment: {action: Evict}}, is: "- 2\n", verdicts: {a: Rejected Schema*}}
- name: an entry that stays although it fails the schema does not switch the rules of the whole value off
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[one]"}, is: "- one\n"}
  - key: {strategy: Yaml, jsonSchema: *numbers, rules: [{rule: "size(self) < 3"}]}
    sources: {b: "[1]", c: "[2]"}
    is: "- one\n- 1\n"
    verdicts: {a: Stale Schema*, c: Rejected Rule*}
    warnings: *stay
- name: a rule on the whole value has an action too
  steps:
  - key: {strategy: Lines, rules: [{each: "", rule: &short "size(self) < 3", action: Warn}, {rule: "size(self) < 2", message: one line, action: Warn}]}
    sources: {a: long, b: b}
    is: "long\nb\n"
    warnings: ["k: Rule: the merged value: one line", "k: a/part: Rule: line 1*"]
  - {key: {strategy: Lines, rules: [{each: "", rule: *short}]}, verdicts: *stale, warnings: *stay}
  - {key: {strategy: Lines, rules: [{each: "", rule: *short, action: Evict}]}, is: "b\n", verdicts: {a: Rejected Rule*}}
- name: a team can revoke while a new check that no fragment is at fault for holds the key
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[1, 2]", b: "[3]", c: "[4]"}, is: "- 1\n- 2\n- 3\n- 4\n"}
  - {key: {strategy: Yaml, jsonSchema: "maxItems: 1"}, faults: &many ["k: Schema: the merged value*"], ready: &held Unknown*Stalled}
  - {sources: {a: "[2]", c: "[5]"}, is: "- 2\n- 3\n- 4\n", faults: *many, ready: *held}
  - {sources: {b: ~, c: "[3, 4]"}, faults: *many, ready: *held}
  - {sources: {c: "[4]"}, is: "- 2\n- 4\n", faults: *many, ready: *held}
  - {sources: {a: ""}, is: "- 4\n"}
- name: an undo is warned by a stricter check, and refused only by one that evicts
  steps:
  - {key: {strategy: Yaml}, sources: {a: "[new]"}, is: "- new\n"}
  - key: {strategy: Yaml, fragment: {maxBytes: 2, rules: [{rule: "false"}]}}
    spec: {pins: [{source: a/part, key: k, text: "- old\n", undoes: 2}]}
    is: "- old\n"
    verdicts: {a: Pinned*}
    warnings: ["k: a/part: TooLarge: the text that is pinned*also Rule*"]
  - key: {strategy: Yaml, jsonSchema: *numbers}
    spec: {pins: [{source: a/part, key: k, text: "- older\n", undoes: 3}]}
    is: "- older\n"
    verdicts: {a: Pinned*}
    warnings: ["k: a/part: Schema*"]
  - {key: {strategy: Yaml, fragment: {rules: [{rule: "false", action: Evict}]}}, is: "[]\n", verdicts: {a: Rejected Rule*}}
- name: a stricter check takes nothing from a source that is pinned by hand
  steps:
  - {key: {strategy: Yaml}, sources: {b: "[q]"}, spec: {pins: [{source: a/part, key: k, text: "[p]"}]}, is: "- p\n- q\n", verdicts: {a: Pinned*}}
  - key: {strategy: Yaml, jsonSchema: *numbers, fragment: {rules: [{rule: "false"}]}}
    spec: {pins: [{source: a/part, key: k, text: "[p]"}, {source: b/part, key: k}]}
    verdicts: {a: Stale Rule*, b: Pinned*}
    warnings: ["k: a/part: Rule: entries*", "k: b/part: Rule: entries*"]
