# Updates that pass the webhook. Unless a step has `stored`, the controller must find nothing to write afterwards.

- name: an applier's new text becomes the base, with its comments
  steps:
    - {key: {strategy: Yaml}, live: "- old\n", sources: {a: "- a", b: "- b"}, is: "- old\n- a\n- b\n"}
    - {applies: "# The nodes.\n- new   # EKS\n", is: "# The nodes.\n- new   # EKS\n- a\n- b\n"}
    - {replaces: "- old\n", is: "- old\n- a\n- b\n"}
    - {applies: "", is: "- a\n- b\n"}
    - {sources: {a: null, b: null}, is: "[]\n"}

- name: an applier moves no entry, although another writer has reordered them since the last write
  steps:
    - {key: {strategy: Lines}, live: "x\ny\n", sources: {a: "a1\na2", b: b}, is: "x\ny\na1\na2\nb\n"}
    - {live: "a1\nx\na2\nb\ny\n"}
    - {applies: "x\ny\nz\n", is: "a1\nx\na2\nb\ny\nz\n"}

- name: an update that lacks a key keeps its old value, under any strategy
  steps:
    - key: {strategy: Lines}
      spec: {data: {joined: {}}}
      mergeSources: {other: {selector: {into: t}, source: {data: j}, target: {name: t, data: joined}}}
      live: {k: "base\n", own: "1"}
      sources: {a: {k: "a\n", j: "x\n"}}
      is: {k: "base\na\n", joined: "x\n"}
    - {remarks: ["*keeps its whole value*"], replaces: {other: "2"}, is: {own: null, other: "2"}}

- name: an update that lacks what targetMetadata has set keeps it
  steps:
    - key: {strategy: Lines}
      spec: {targetMetadata: {labels: {part-of: argocd}, annotations: {owner: platform}}}
      sources: {a: "a\n"}
      is: "a\n"
    - replaces: "base\n"
      is: "base\na\n"
      then: {home/out: {metadata: {labels: {part-of: argocd}, annotations: {owner: platform}}}}

- name: an applier that still has an adopted entry neither doubles it nor undoes its team's edit
  steps:
    - key: {strategy: Yaml, paths: [{path: "", identity: [id]}]}
      live: &chart "- {id: shop, v: 1}\n- {id: nodes}\n"
      sources: {shop: "- {id: shop, v: 1}"}
      adopt: [shop]
    - {applies: *chart}
    - {sources: {shop: "- {id: shop, v: 2}\n- {id: more}"}, is: &edited "- id: shop\n  v: 2\n- id: more\n- {id: nodes}\n"}
    - {applies: *chart, remarks: ["MergeTarget home/t: k: line 1 is left out, because*"], is: *edited}
    - {applies: "- {id: nodes}\n", is: *edited}

- name: a comment stays with the base's item when an applier drops the adopted one above it
  steps:
    - {key: {strategy: Yaml}, live: "- shop\n# Never remove.\n- nodes\n", sources: {shop: "- shop"}, adopt: [shop]}
    - {applies: "# Roles.\n\n# Never remove.\n- nodes\n", is: "# Roles.\n\n- shop\n# Never remove.\n- nodes\n"}

- name: an adopted entry that its team has revoked is the base's if an applier gives it again
  steps:
    - {key: {strategy: Lines}, live: "shop\nnodes\n", sources: {shop: shop}, adopt: [shop]}
    - {sources: {shop: ""}, is: "nodes\n"}
    - {applies: "shop\nnodes\n", is: "shop\nnodes\n"}

- name: an entry that an applier drops stays if a team gives it too
  steps:
    - {key: {strategy: Lines}, live: "nodes\nshop\n", sources: {shop: shop}, verdicts: {shop: "Shadowed*"}}
    - {applies: "nodes\nshop\nmore\n", verdicts: {shop: "Shadowed*"}, is: "nodes\nshop\nmore\n"}
    - {applies: "nodes\n", is: "nodes\nshop\n"}
    - {sources: {shop: ""}, is: "nodes\n"}

- name: an empty list that an applier drops stays if a team gives it too, and only the ledger is written again
  steps:
    - {key: {strategy: Yaml}, live: "own: 1\nlist: []\n", sources: {a: "{list: [], port: 1}"}, is: "own: 1\nlist: []\nport: 1\n"}
    - {applies: "own: 1\n", stored: "own: 1\nlist: []\nport: 1\n"}

- name: an entry that an applier drops goes if its team has withdrawn it
  steps:
    - {key: {strategy: Lines}, live: "nodes\nadmin\n", sources: {a: "admin\na"}, verdicts: {a: "*shadowed*"}, is: "nodes\nadmin\na\n"}
    - {sources: {a: "a"}, warnings: ["k: a/part: Foreign: *"]}
    - {applies: "nodes\n", is: "nodes\na\n"}

- name: an entry that an applier drops goes if the team that gives it too is rejected
  steps:
    - {key: {strategy: Lines}, live: "nodes\nadmin\n", sources: {a: "admin"}, verdicts: {a: "Shadowed*"}}
    - {sources: {a: "admin\n-----BEGIN X"}, verdicts: {a: "Rejected*"}}
    - {applies: "nodes\n", verdicts: {a: "Rejected*"}, is: "nodes\n"}

- name: the entries that a rejected source keeps are carried over
  steps:
    - {key: {strategy: Yaml}, live: "- base\n", sources: {a: "- a"}, is: "- base\n- a\n"}
    - {sources: {a: "- ["}, verdicts: {a: "Stale*"}}
    - {replaces: "- new\n", verdicts: {a: "Stale*"}, is: "- new\n- a\n"}

- name: a key that is held gets the applier's text and keeps its entries
  steps:
    - {key: {strategy: Yaml, onInvalid: Hold}, live: "- base\n", sources: {a: "- a", b: "- b"}, is: "- base\n- a\n- b\n"}
    - {sources: {a: "- [", b: "- b2"}, verdicts: {a: "Rejected*"}, ready: "Unknown*"}
    - {applies: "- new\n", verdicts: {a: "Rejected*"}, ready: "Unknown*", is: "- new\n- a\n- b\n"}

- name: init and footer are carried over, and the footer stays last
  steps:
    - {key: {strategy: Lines, init: first, footer: last}, live: "base\n", sources: {a: a}, is: "base\nfirst\na\nlast\n"}
    - {applies: "new\n", is: "new\nfirst\na\nlast\n"}

- name: entries stay inside a base that stands in for init and footer
  steps:
    - key: {strategy: Lines, init: "allow {", footer: "}"}
      live: "allow {\nnodes\n}\n"
      sources: {a: a}
      is: "allow {\nnodes\na\n}\n"
      warnings: &shadowed ["*init*", "*footer*"]
    - {applies: "allow {\nhosts\n}\n", is: "allow {\nhosts\na\n}\n", warnings: *shadowed}
    - {applies: "", is: "allow {\na\n}\n"}

- name: an override is carried over, and what it overrides comes back later
  steps:
    - key: {strategy: Yaml, init: "log: {level: warn}", paths: [{path: /log, override: true}]}
      live: "own: 1\n"
      sources: {a: "log: {level: info}"}
      is: "own: 1\nlog:\n  level: info\n"
    - {applies: "own: 2\n", is: "own: 2\nlog:\n  level: info\n"}
    - {sources: {a: ""}, is: "own: 2\nlog:\n  level: warn\n"}

- name: a base that leaves no room for an entry removes that entry alone
  steps:
    - {key: {strategy: Yaml}, live: "own: 1\n", sources: {a: "{log: {level: info}, port: 1}"}, is: "own: 1\nlog:\n  level: info\nport: 1\n"}
    - applies: "log: off\n"
      remarks: ["*conflicts with merged entries*"]
      verdicts: {a: "Stale Conflict*"}
      is: "log: off\nport: 1\n"

- name: a value that cannot be read is stored as it is, and the entries return once it is mended
  steps:
    - {key: {strategy: Yaml}, live: "- base\n", sources: {a: "- a"}, is: "- base\n- a\n"}
    - {applies: "- [", remarks: ["*cannot be read*"], is: "- [", faults: ["k: Unreadable*"], ready: "Unknown*"}
    - {applies: "- new\n", stored: "- new\n", remarks: ["*follow in a later write"], is: "- new\n- a\n"}

- name: a key under Overwrite is left to the controller
  needsStatus: true
  steps:
    - {key: {strategy: Lines, foreignEntries: Overwrite}, live: "base\n", sources: {a: a}, is: "base\na\n"}
    - {applies: "new\n", stored: "new\n", is: "base\na\n"}

- name: an update after one that passed no webhook leaves the controller the record of what was lost
  needsStatus: true
  steps:
    - {key: {strategy: Yaml}, live: "- base\n", sources: {a: "- a", b: "- b"}, is: "- base\n- a\n- b\n"}
    - {sources: {a: "- ["}, verdicts: {a: "Stale*"}}
    - {live: "- base\n- b\n", applies: "- new\n", stored: "- new\n- b\n", verdicts: {a: "Stale*"}, is: "- new\n- a\n- b\n"}

- name: entries are carried over under the old strategy until the controller has written the new one
  steps:
    - {key: {strategy: Lines}, live: "- base\n", sources: {a: "- a"}, is: "- base\n- a\n"}
    - {key: {strategy: Yaml}, applies: "- new\n", stored: "- new\n- a\n", is: "- new\n- a\n"}

- name: a team cannot remove an entry of the chart by giving it first
  steps:
    - {key: {strategy: Lines}, live: "base\n", sources: {a: nodes}, is: "base\nnodes\n"}
    - {applies: "nodes\nbase\n", verdicts: {a: "Shadowed*"}, is: "nodes\nbase\n"}
    - {applies: "base\n", verdicts: {a: Merged}, is: "base\nnodes\n"}
    - {applies: "nodes\nbase\n", verdicts: {a: "Shadowed*"}, is: "nodes\nbase\n"}
    - {sources: {a: ~}, is: "nodes\nbase\n"}
