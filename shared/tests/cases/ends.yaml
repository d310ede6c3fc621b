- name: a footer leaves the base's equal lines where they are
  steps:
  - key: {strategy: Lines, init: "c {", footer: "}"}
    live: "a {\n}\nb {\n}\n"
    sources: {a: "  p"}
    is: "a {\n}\nb {\n}\nc {\n  p\n}\n"
  - {live: "a {\n}\nb {\n}\nc {\n  p\n}\nd {\n}\n", sources: {a: "  q"}, is: "a {\n}\nb {\n}\nd {\n}\nc {\n  q\n}\n"}
  - {delete: true, is: "a {\n}\nb {\n}\nd {\n}\n"}
- name: a footer leaves the base's equal items where they are
  steps:
  - {key: {strategy: Yaml, footer: "l: [-z, r]"}, live: "l: [-z, p, -z, q]", is: "l:\n- -z\n- p\n- -z\n- q\n- -z\n- r\n"}
  - {key: {strategy: Yaml, init: "l: [-z, s]"}, is: "l:\n- -z\n- p\n- -z\n- q\n- -z\n- s\n"}
- name: init and footer keep their repeated lines, and each other's
  steps:
  - {key: {strategy: Lines, init: "a {\nb {\n}\nb {", footer: "}\n}"}, sources: {a: p}, is: "a {\nb {\n}\nb {\np\n}\n}\n"}
  - {sources: {a: "q\n}"}, is: "a {\nb {\n}\nb {\nq\n}\n}\n", warnings: ["k: a/part: Repeated: line 2: *init has this line too*"]}
  - {key: {strategy: Lines}, sources: {a: q}, is: "q\n"}
- name: a base that begins with init and ends with footer stands for both
  steps:
  - key: {strategy: Lines, init: "a {", footer: "}"}
    live: "a {\n  f\n}\n\n"
    sources: {a: "  p"}
    is: "a {\n  f\n  p\n}\n\n"
    warnings: &both ["k: Foreign: init: line 1: *", "k: Foreign: footer: line 1: *"]
  - {sources: {a: ~}, is: "a {\n  f\n}\n\n", warnings: *both}
- name: one line of the base does not stand for init and footer at once
  steps:
  - {key: {strategy: Lines, init: x, footer: x}, live: "x\n", sources: {a: p}, is: "x\np\nx\n", warnings: ["k: Foreign: init*"]}
- name: a list's catch-all stays last and its key stays first
  steps:
  - key: {strategy: Yaml, footer: "l: [{id: q}, {id: all}]", paths: [{path: /l, identity: [id]}]}
    live: "l: [{id: all}]\nm: 1"
    sources: {a: "l: [{id: p}]"}
    is: "l:\n- id: p\n- id: q\n- id: all\nm: 1"
    warnings: ["k: Foreign: footer*"]
- name: an item with an identity is not doubled by init or footer, and is not moved
  steps:
  - key: {strategy: Yaml, init: "[{id: g}, {id: i}]", footer: "[{id: f}]", paths: [{path: "", identity: [id]}]}
    live: "[{id: f}, {id: g}, {id: h}]"
    is: "- id: f\n- id: g\n- id: h\n- id: i\n"
    warnings: ["k: Foreign: init*", "k: Foreign: footer*"]
- name: a list that has all of init in a row is not given it again
  steps:
  - {key: {strategy: Yaml, init: "[g, h]"}, live: "[f, g, h, i]", warnings: ["k: Foreign: init: line 1: *(and 1 more like it)"]}
