# JSON with comments, and the layout of a JSON base.
- name: a json base keeps its comments, tabs and trailing commas
  steps:
  - key: {strategy: Json}
    live: &commented "// top\r\n{\r\n\t\"l\": [\r\n\t\t1, // one\r\n\t\t// 2,\r\n\t],\r\n\t/* why */ \"tls\": true // on\r\n}"
    sources: {a: "{\"l\": [3,], // mine\n\"m\": {\"k\": [4]}}"}
    is: "// top\r\n{\r\n\t\"l\": [\r\n\t\t1, // one\r\n\t\t3,\r\n\t\t// 2,\r\n\t],\r\n\t/* why */ \"tls\": true, // on\r\n\t\"m\": {\r\n\t\t\"k\": [\r\n\t\t\t4\r\n\t\t]\r\n\t}\r\n}"
  - {sources: {a: ~}, is: *commented}
- name: a json base on one line stays on one, and one with a key twice is not refused
  steps:
  - key: {strategy: Json}
    live: &tight "{\"//\":\"a\",\"l\":[1,2],\"//\":\"b\",\"e\":[]}"
    sources: {a: "{l: [3], e: [x], n2: 1}"}
    is: "{\"//\":\"a\",\"l\":[1,2,3],\"//\":\"b\",\"e\":[\"x\"],\"n2\":1}"
  - {sources: {a: ~}, is: *tight}
- name: a comment is never read as a part of a key
  steps:
  - key: {strategy: Json}
    sources: {a: "{a: 1, // note\n b: 2}", b: "[1 /* two */ 2]", c: "// nothing yet\n", d: "{u: http://d}", e: "{\"k\": 1, \"k\": 1}"}
    is: "{\n  \"u\": \"http://d\"\n}\n"
    verdicts: {a: "Rejected Syntax line 1: this is not JSON*", b: "Rejected Syntax*not JSON*", e: "Rejected Syntax*twice*"}
- name: an adopted json item is edited below its comment
  steps:
  - {key: {strategy: Json}, live: "[\n  // a\n  1,\n  // f\n  2\n]\n", sources: {a: "[1]"}, adopt: [a]}
  - {sources: {a: "[3]"}, is: "[\n  // a\n  3,\n  // f\n  2\n]\n"}
  - {sources: {a: ~}, is: "[\n  // a\n  // f\n  2\n]\n"}
- name: json that lacks a comma, or has a comment below a yaml one, is not read as yaml
  steps:
  - key: {strategy: Json}
    live: "{ /* none */ }"
    sources: {a: "{\"a\": [\n80\n443]}", b: "# mine\n{\n// note\n\"b\": 1}", c: "c: 1"}
    is: "{ /* none */\"c\": 1 }"
    verdicts: {a: "Rejected Syntax*not JSON*", b: "Rejected Syntax*not JSON*"}
  - {sources: {a: ~, b: ~, c: ~}, is: "{ /* none */ }"}
