# Nothing of a revoked entry stays, and only the lines that change do.
- name: a revoked block leaves no line behind as a comment
  steps:
  - key: {strategy: Yaml}
    live: "hooks: []\n"
    sources: {a: "hooks:\n- run: |\n    # password: hunter2\n    login # as root\n"}
    is: "hooks:\n- run: |\n    # password: hunter2\n    login # as root\n"
  - {sources: {a: ~}, is: "hooks: []\n", warns: false}
- name: a string that only looks as if it ended leaves no comment behind
  steps:
  - key: {strategy: Yaml}
    live: "hooks: []\n"
    sources: {a: "hooks: [{\"x\\\\\": \" # hunter2\"}]", b: "z: 1"}
    is: "hooks:\n- \"x\\\\\": \" # hunter2\"\nz: 1\n"
  - {sources: {a: ~}, is: "hooks: []\nz: 1\n"}
- name: the blank lines at the end of a block go with it
  steps:
  - key: {strategy: Yaml}
    live: "- f\n"
    sources: {a: "- |+\n  p\n\n\n", b: "- |\n  q\n      \n", c: "[r]"}
    is: "- f\n- |+\n  p\n\n\n- |\n  q\n      \n- r\n"
  - {sources: {a: ~, b: ~}, is: "- f\n- r\n"}
- name: a block does not take in the blank line that it comes to stand above
  steps:
  - key: {strategy: Yaml}
    live: "- f\n\n# end\n"
    sources: {a: "- |+\n  p\n\n", b: "[q]"}
    is: "- f\n- |+\n  p\n\n- q\n\n# end\n"
  - {sources: {b: ~}, is: "- f\n- \"p\\n\\n\"\n\n# end\n"}
- name: an item that ends the text in a block without a newline keeps its comments
  steps:
  - key: {strategy: Yaml}
    live: "m:\n  x: 1\nl:\n- id: f  # mine\n  # why\n  run: |  # how\n    go"
    sources: {a: "m: {z: 2}"}
    is: "m:\n  x: 1\n  z: 2\nl:\n- id: f  # mine\n  # why\n  run: |  # how\n    go"
  - sources: {a: "l: [p]"}
    is: "m:\n  x: 1\nl:\n- id: f  # mine\n  # why\n  run: |-  # how\n    go\n- p"
    warns: false
- name: a value that changes keeps the comment on its line
  steps:
  - {key: {strategy: Yaml}, live: "x: 1  # agreed\nz: 1\n", sources: {a: "x: 1"}, adopt: [a]}
  - {sources: {a: "x: 2"}, is: "x: 2  # agreed\nz: 1\n"}
- name: a comment outlives brackets after a document's dashes, an anchor or a tag
  steps:
  - {key: {strategy: Yaml}, live: "# top\n--- {x: 1}\n# end\n", sources: {a: "z: 2"}, is: "# top\nx: 1\nz: 2\n# end\n"}
  - {live: "# top\nm:\n  &d {x: 1} # one\nz: 2\n", sources: {a: "{m: {w: 1}, z: 2}"}, is: "# top\nm:\n# one\n  x: 1\n  w: 1\nz: 2\n"}
  - {live: "m: !!map\n    x:  1 # one\nz: 2\n", is: "m: !!map\n    x:  1 # one\n    w: 1\nz: 2\n"}
- name: a new yaml key goes beside its fragment's others
  steps:
  - {key: {strategy: Yaml}, live: "# f\nf: 1\n", sources: {a: "p: 1", b: "q: 1"}, is: "# f\nf: 1\np: 1\nq: 1\n"}
  - {sources: {a: "{p: 1, p2: 1}"}, is: "# f\nf: 1\np: 1\np2: 1\nq: 1\n"}
- name: a new ini key or section goes beside its fragment's others
  steps:
  - key: {strategy: Ini}
    live: "; f\n[s]\nf=1\n"
    sources: {a: "[s]\np=1\n[a]\np=1", b: "[s]\nq=1\n[b]\nq=1"}
    is: "; f\n[s]\nf=1\np=1\nq=1\n\n[a]\np=1\n\n[b]\nq=1\n"
  - sources: {a: "[s]\np=1\np2=1\n[a]\np=1\n[a2]\np=1"}
    is: "; f\n[s]\nf=1\np=1\np2=1\nq=1\n\n[a]\np=1\n\n[a2]\np=1\n\n[b]\nq=1\n"
- name: a new toml key or table goes beside its fragment's others
  steps:
  - key: {strategy: Toml}
    live: "# f\nf=1\n"
    sources: {a: "p=1\n[a]\np=1", b: "q=1\n[b]\nq=1"}
    is: "# f\nf=1\np = 1\nq = 1\n\n[a]\np = 1\n\n[b]\nq = 1\n"
  - sources: {a: "p=1\np2=1\n[a]\np=1\n[a2]\np=1"}
    is: "# f\nf=1\np = 1\np2 = 1\nq = 1\n\n[a]\np = 1\n\n[a2]\np = 1\n\n[b]\nq = 1\n"
- name: a toml header goes with its last value
  steps:
  - key: {strategy: Toml}
    live: "z = 1\n"
    sources: {a: "[t]\nk = 1", b: "[t.u]\nj = 1"}
    is: "z = 1\n\n[t]\nk = 1\n\n[t.u]\nj = 1\n"
  - {sources: {a: ~}, is: "z = 1\n\n[t.u]\nj = 1\n"}
- name: the base's toml headers stay, above or below their tables, and ours go
  steps:
  - key: {strategy: Toml}
    live: "[w]\n[w.y]\nk = 1\n\n[x.y]\nk = 1\n\n[x]\n\n[z.y]\nk = 1\n"
    sources: {a: "w.v = 1\nx.v = 1\nz.v = 1", b: "z.y.j = 1"}
    is: "[w]\nv = 1\n[w.y]\nk = 1\n\n[x.y]\nk = 1\n\n[x]\n\nv = 1\n\n[z.y]\nk = 1\nj = 1\n\n[z]\nv = 1\n"
  - {sources: {a: ~}, is: "[w]\n[w.y]\nk = 1\n\n[x.y]\nk = 1\n\n[x]\n\n[z.y]\nk = 1\nj = 1\n"}
- name: a toml edit above and in an array of tables keeps the comments
  steps:
  - key: {strategy: Toml}
    live: "# Never lower this.\ninterval = \"10s\" # agreed\n"
    sources: {a: "[[jobs]]\nn = 1\n"}
    is: "# Never lower this.\ninterval = \"10s\" # agreed\n\n[[jobs]]\nn = 1\n"
  - sources: {a: "debug = true\n[[jobs]]\nn = 2\n"}
    is: "# Never lower this.\ninterval = \"10s\" # agreed\ndebug = true\n\n[[jobs]]\nn = 2\n"
- name: a toml inline table keeps its spelling and the comments in it
  steps:
  - key: {strategy: Toml}
    live: "t = {a=1, l=[\n  1, # one\n]}\n"
    sources: {a: "t = {b = 2, l = [2]}"}
    is: "t = {a=1, l=[\n  1, # one\n  2,\n], b = 2}\n"
- name: an array of tables that has to go between brackets leaves its comments
  steps:
  - key: {strategy: Toml}
    live: "[[l]]\nk = 1 # one\n"
    sources: {a: "l = [2]"}
    is: "l = [{ k = 1 }, 2]\n# one\n"
    warns: false
- name: a doubled carriage return stops nobody else
  steps:
  - key: {strategy: Toml}
    live: "z = 1\n"
    sources: {a: &doubled "x = \"\"\"a\r\r\nb\"\"\"\n", b: "y = 1\n"}
    is: "z = 1\ny = 1\n"
    verdicts: &lone {a: "Rejected Syntax line 1: a carriage return*"}
  - {live: "z = 1\r\n", sources: {a: *doubled}, is: "z = 1\r\ny = 1\r\n", verdicts: *lone}
- name: a toml string on several lines keeps its own line ends in a CRLF target
  steps:
  - key: {strategy: Toml}
    live: "# f\r\nl = ['''f\r\ng''']\r\n"
    sources: {a: "x = \"\"\"a\nb\"\"\"\n"}
    is: "# f\r\nl = ['''f\r\ng''']\r\nx = \"\"\"a\nb\"\"\"\r\n"
  - sources: {b: "l = ['''p\r\nq''']\r\ny = 1\r\n"}
    is: "# f\r\nl = ['''f\r\ng''', '''p\nq''']\r\nx = \"\"\"a\nb\"\"\"\r\ny = 1\r\n"
- name: an error page in the place of a certificate revokes nothing, and comments alone do
  steps:
  - {key: {strategy: Pem}, sources: {a: &block "-----BEGIN PUBLIC KEY-----\nQUFB\n-----END PUBLIC KEY-----\n"}, is: *block}
  - {sources: {a: "<html>404 Not Found</html>"}, verdicts: {a: "Stale Syntax line 1: this text has no -----BEGIN*"}}
  - {sources: {a: "# ours\r{{ .Values.ca }}"}, verdicts: {a: "Stale Syntax line 2: this text has no -----BEGIN*"}}
  - {sources: {a: "MIHfMIGSoAMCAQICAQEwBQYDK2Vw"}, verdicts: {a: "Stale Syntax*"}}
  - {sources: {a: "\n# none for now\n"}, is: ""}
- name: a merge key with its tag written out stays as it is
  steps:
  - key: {strategy: Yaml}
    live: "a: &d\n  x: 1\n\"c &d\":\n  !!merge <<: *d # shared\n"
    sources: {a: "c &d: {w: 1}"}
    is: "a: &d\n  x: 1\n\"c &d\":\n  !!merge <<: *d # shared\n  w: 1\n"
- name: the comment on a toml header outlives the adopted values below it
  steps:
  - {key: {strategy: Toml}, live: "z = 1\n[t] # teams\nk = 1 # a's\n", sources: {a: "t.k = 1"}, adopt: [a]}
  - {sources: {a: ~}, is: "z = 1\n# teams\n", warns: false}
- name: a fragment's comments do not outlive the strategy that copied them, and the base's do
  steps:
  - {live: "# mine\n- f\n", sources: {a: "# hunter2\n- p\n", b: "- q\n"}, is: "# mine\n- f\n# hunter2\n- p\n- q\n"}
  - {key: {strategy: Yaml}, is: "# mine\n- f\n- p\n- q\n"}
- name: the base keeps its comments when the strategy changes in the same write as an entry
  steps:
  - {key: {strategy: Lines}, live: "# mine\nf=1\n", sources: {a: "# hunter2\np=1", b: "q=1"}, is: "# mine\nf=1\n# hunter2\np=1\nq=1\n"}
  - {key: {strategy: Properties}, sources: {a: ~}, is: "# mine\nf=1\nq=1\n"}
- name: a comment that the Go controller copied goes when the key becomes a tree
  needsStatus: true
  steps:
  - key: {strategy: Yaml}
    live: "# mine\n- f\n# hunter2\n- p\n"
    objects: {home/out: {metadata: {annotations: {config.cmmc.k8s.cash.app/managed-by-merge-target: home/t}}}}
    status: {data: {k: {init: "# mine\n- f\n"}}}
    sources: {a: "# hunter2\n- p\n"}
    is: "# mine\n- f\n- p\n"
- name: the spelling of a shared property goes with its giver
  steps:
  - {key: {strategy: Properties}, live: "f=1\n", sources: {a: "k=      1", b: "j=1\nk=1"}, is: "f=1\nk=      1\nj=1\n"}
  - {sources: {a: ~}, is: "f=1\nk=1\nj=1\n"}
- name: the spelling of a shared toml value goes with its giver
  steps:
  - {key: {strategy: Toml}, live: "f=1 # mine\n", sources: {a: "k = \"\\u0061\"", b: "k = 'a'"}, is: "f=1 # mine\nk = \"\\u0061\"\n"}
  - {sources: {a: ""}, is: "f=1 # mine\nk = 'a'\n"}
