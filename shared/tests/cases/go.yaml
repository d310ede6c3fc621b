- name: a key that the Go controller extended is put in order and not doubled
  steps:
  - live: "f\nq\ngone\np\n"
    objects: &annotated {home/out: {metadata: {annotations: {config.cmmc.k8s.cash.app/managed-by-merge-target: home/t}}}}
    status: {newlyCreated: "NO", data: {k: {init: "f\n"}}}
    sources: {a: "p\n", b: "q\n"}
    is: "f\np\nq\n"
    reports: {target: ConfigMap/home/out, newlyCreated: "NO", data: {k: {init: "f\n", state: Merged}}}
  - {delete: true, is: "f\n"}
- name: under the Go controller's CRDs the status keeps its form, and then upgrades
  needsStatus: true
  steps:
  - goCrds: true
    key: {init: "i\n"}
    live: "i\nq\np\n"
    objects: *annotated
    status: {newlyCreated: "YES", data: {k: {init: "i\n", newlyCreated: "YES"}}}
    sources: {a: "p\n", b: "q\n"}
    is: "i\np\nq\n"
  - {key: {init: "j\n"}, sources: {a: ~}, is: "j\nq\n", reports: {data: {k: {init: "j\n", newlyCreated: "YES"}}}}
  - {goCrds: false, reports: {data: {k: {state: Merged, newlyCreated: "YES"}}}}
  - {delete: true, is: {k: ~}, then: {home/out: ~}}
- name: a fresh target works under the Go controller's CRDs
  steps:
  - {goCrds: true, key: {jsonSchema: "type: array"}, live: "- f\n", sources: {a: "[p"}, verdicts: {a: Rejected*}, ready: Unknown*}
  - {sources: {a: "- p\n"}, is: "- f\n- p\n", reports: {newlyCreated: "NO", data: {k: {init: "- f\n"}}}}
  - {sources: {a: "- q\n"}, is: "- f\n- q\n"}
  - {delete: true, is: "- f\n"}
- name: a new target releases the old one under the Go controller's CRDs
  # Their status does not say which object it is about, so one that outlives the release passes for the new target's.
  needsNoCrash: true
  needsStatus: true
  steps:
  - {goCrds: true, live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - {spec: {target: next}, is: "f\n", then: {home/next: {data: {k: "p\n"}}}}
- name: a status that outlives its target's release overwrites nothing in the next target
  needsStatus: true
  steps:
  - {goCrds: true, live: "theirs\n", status: {newlyCreated: "NO", data: {k: {init: "f\n"}}}, sources: {a: "p\n"}, is: "theirs\np\n"}
- name: a key that the Go controller was holding stays held until its fragment is mended
  steps:
  - key: {jsonSchema: '{"items": {"type": "string"}}'}
    live: "- old\n- p\n"
    objects: *annotated
    status: {newlyCreated: "YES", data: {k: {newlyCreated: "YES"}}}
    sources: {a: "- p\n", b: "- 80\n"}
    verdicts: {b: "Rejected Schema line 1*"}
    ready: Unknown partialUpdate Stalled
  - {sources: {b: "- q\n"}, is: "- p\n- q\n", undoes: false}
  needsStatus: true
- name: an empty entry in the Go controller's status is an empty base
  steps:
  - {key: {init: "i\n"}, live: "old\n", objects: *annotated, status: {newlyCreated: "NO", data: {k: {}}}, sources: {a: "p\n"}, is: "p\n", warnings: ["k: NoEffect: init*"]}
  - {delete: true, is: ""}
- name: after a rollback the Go controller's status beats the old ledger
  steps:
  - {live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - {live: "f\nr\np\n", status: {newlyCreated: "NO", data: {k: {init: "f\n"}}}, sources: {b: "q\n"}, is: "f\np\nq\n"}
- name: a strategy can be chosen at the upgrade
  steps:
  - {key: {strategy: Yaml}, live: "- f\n- q\n- p\n", objects: *annotated, status: {data: {k: {init: "- f\n"}}}, sources: {a: "- p\n", b: "- q\n"}, is: "- f\n- p\n- q\n"}
  - {sources: {a: ~}, is: "- f\n- q\n"}
- name: what the Go controller left is not doubled when its status is lost
  steps:
  - {live: "f\nq\np\n", objects: *annotated, sources: {a: "p\n", b: "q\n"}, is: "f\np\nq\n", reports: {data: {k: {init: "f\n"}}}}
- name: what the Go controller left can be released at once
  steps:
  - {live: "f\nold\n", objects: *annotated, status: {newlyCreated: "NO", data: {k: {init: "f\n"}}}, delete: true, is: "f\n"}
- name: fragments that the Go controller fused are parted
  steps:
  - {live: "f\nr\nsp\nq\n", objects: *annotated, sources: {a: "p\nq\n", b: "r\ns"}, is: "f\np\nq\nr\ns"}
- name: a key that is written after the Go controller released it, and left the ledger, keeps its new base
  steps:
  - {sources: {a: "p\n"}, is: "p\n"}
  - {lose: [status, annotation], live: "mine\n", is: "mine\np\n"}
  - {sources: {a: "q\n"}, is: "mine\nq\n"}
  - {delete: true, is: "mine\n"}
- name: under the Go controller's CRDs a base that is unknown does not pass for an empty one
  steps:
  - {goCrds: true, live: "f\n", sources: {a: "p\n"}, is: "f\np\n"}
  - {lose: [status, annotation], live: "mine\n", faults: &unknown ["k: Unreadable*"], ready: Unknown*}
  - {faults: *unknown, ready: Unknown*}
