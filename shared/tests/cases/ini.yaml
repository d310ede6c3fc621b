# INI files and their dialects.
- name: without a dialect, what programs read differently is refused, and the message names those that take it
  steps:
  - key: {strategy: Ini}
    sources:
      a: "[s]\nport = 1"
      b: "[s]\n\"port\" = 2"
      c: "[s]\nfast"
      d: "[s]\nlist = a,\n  b=c"
      e: "[s]\nurl: http://a?b=c"
      f: "[DEFAULT]\nport = 2"
      g: "[s]\nPort = 2"
      h: "[S]\nother = 2"
      i: "[s]\nrun = a \\\nb"
      j: "[s]\nx = 1\nx = 2"
      k: "[s]\nrealm = {"
    is: "[s]\nport = 1\n"
    verdicts:
      b: "Rejected Syntax line 2: *quotes*dialect to Python or Go or Systemd"
      c: "Rejected Syntax line 2: *dialect to Git or MySQL"
      d: "Rejected Syntax line 3: *indented*dialect to Python"
      e: "Rejected Syntax line 2: *at the :*"
      f: "Rejected Syntax line 1: [DEFAULT]*dialect to Go*"
      g: "Rejected Conflict line 2: a/part has a name that some programs take for one in /s/Port*"
      h: "Rejected Conflict*"
      i: "Rejected Syntax line 2: *dialect to Go or Git or Systemd"
      j: "Rejected Syntax line 3: *dialect to Git or Systemd or MySQL or PHP"
      k: "Rejected Syntax*"
- name: a key of the base in quotes or in another case is taken
  steps:
  - key: {strategy: Ini}
    live: &taken "[s]\n\"one\" = 1\nTwo = 2\n"
    sources: {a: "[s]\none = 3", b: "[s]\ntwo = 3"}
    is: *taken
    verdicts: {a: Rejected Conflict*, b: Rejected Conflict*}
- name: a separator that is mended is written, and spaces around it are not
  steps:
  - {key: {strategy: Ini}, live: "[s]\nf = 1\n", sources: {a: "[s]\nmax: 5"}, is: "[s]\nf = 1\nmax: 5\n"}
  - {sources: {a: "[s]\nmax = 5"}, is: "[s]\nf = 1\nmax = 5\n", undoes: false}
  - {sources: {a: "[s]\nmax=5"}}
- name: a base with repeats, long values and lines that are no keys takes entries, and has its bytes again
  steps:
  - key: {strategy: Ini}
    live: &odd "realms\n!include /etc/x\n[realms]\nA = {\n kdc = 1\n}\nB = {\n kdc = 2\n}\n[jobs]\nuse = a\nuse = b\nlist =\n    [\"a\"]\n\n    [b]\n[text]\nt = \"\"\"\n[jobs]\n; end\"\"\"\n[open\n"
    sources: {a: "[realms]\nc = 3\n[jobs]\nn = 1\n[text]\nu = 1"}
    is: "realms\n!include /etc/x\n[realms]\nA = {\n kdc = 1\n}\nB = {\n kdc = 2\n}\nc = 3\n[jobs]\nuse = a\nuse = b\nlist =\n    [\"a\"]\n\n    [b]\nn = 1\n[text]\nt = \"\"\"\n[jobs]\n; end\"\"\"\n[open\nu = 1\n"
  - {sources: {a: ~}, is: *odd}
- name: under Python a value keeps its deeper lines beside an indented base, and checks see keys in lower case
  steps:
  - key: {strategy: Ini, dialect: Python, init: "[DEFAULT]\nd = 1", fragment: {rules: [{rule: "!has(self.s.user)"}]}}
    live: "[s]\n    f = 1\n"
    sources: {a: "[s]\nenv = A=1,\n  # mine\n  B=2", b: "[s]\nUser = root", c: "top = 1", d: "[DEFAULT]\ne = 1"}
    is: "[s]\n    f = 1\n    env = A=1,\n      B=2\n\n[DEFAULT]\nd = 1\n"
    verdicts: {b: Rejected Rule*, c: "Rejected Syntax*[section]*", d: "Rejected Syntax*DEFAULT*"}
- name: under Go, quotes around a key do not count, DEFAULT is the top, and checks see what the program does
  steps:
  - key: {strategy: Ini, dialect: Go, fragment: {rules: [{rule: "self.all(k, self[k] in ['1', 'a#b', 'xy'])"}]}}
    sources: {a: "[DEFAULT]\nk = \"1\" ; mine", b: "`k` = 'a#b'", c: "\"k\" = xy", d: "l = `a#b`\nm = x\\\n  y"}
    is: "k = \"1\"\nl = `a#b`\nm = x\\\n  y\n"
    verdicts: {b: "Rejected Syntax*comment*", c: Rejected Conflict*}
- name: under Git, names have no case but a subsection has
  steps:
  - key: {strategy: Ini, dialect: Git, fragment: {rules: [{rule: "self.all(s, s.startsWith('remote.'))"}]}}
    sources: {a: "[Remote \"A\"]\nURL = a", b: "[remote \"A\"]\nurl = b", c: "[remote.A]\nurl = c", d: "[remote \"d\"]\na_b = 1", e: "[remote \"e\"]\nurl = c:\\dir"}
    is: "[Remote \"A\"]\nURL = a\n\n[remote.A]\nurl = c\n"
    verdicts: {b: Rejected Conflict*, d: "Rejected Syntax*letter*", e: "Rejected Syntax*backslash*"}
- name: all lines of a repeated key have one owner, and stay among their fragment's others
  steps:
  - key: {strategy: Ini, dialect: Systemd, fragment: {rules: [{rule: "!has(self.S.Pre) || size(self.S.Pre) < 4"}]}}
    live: "[S]\nF=1\nF=2\n"
    sources: {a: "[S]\nPre=1\nEnv=x\nPre=2 \\\n# mine\n  more", b: "[S]\nPre=1", c: "[S]\nLast=1"}
    is: "[S]\nF=1\nF=2\nPre=1\nEnv=x\nPre=2 \\\n  more\nLast=1\n"
    verdicts: {b: Rejected Conflict*}
  - {sources: {a: "[S]\nPre=0\nPre=1\nEnv=x\nPre=2", b: ~}, is: "[S]\nF=1\nF=2\nPre=0\nPre=1\nEnv=x\nPre=2\nLast=1\n"}
  - {sources: {a: ~}, is: "[S]\nF=1\nF=2\nLast=1\n"}
- name: under MySQL one option has many names
  steps:
  - key: {strategy: Ini, dialect: MySQL}
    sources: {a: "[mysqld]\nlog-bin", b: "[MYSQLD]\nlog_bin = x", c: "[mysqld]\nloose-skip-log-bin", d: "[mysqld]\n!include /etc/x"}
    is: "[mysqld]\nlog-bin\n"
    verdicts: {b: Rejected Conflict*, c: Rejected Conflict*, d: Rejected Syntax*}
- name: under PHP teams share an array by its keys, and a value with signs needs quotes
  steps:
  - key: {strategy: Ini, dialect: PHP}
    sources: {a: "env[A] = 1\nlevel = E_ALL & ~E_NOTICE", b: "env[B] = \"a=b\"", c: "env = 1", d: "d = a=b", e: "e = turn on", f: "yes = 1"}
    is: "env[A] = 1\nlevel = E_ALL & ~E_NOTICE\nenv[B] = \"a=b\"\n"
    verdicts: {c: Rejected Conflict*, d: "Rejected Syntax*quotes*", e: "Rejected Syntax*quotes*", f: Rejected Syntax*}
- name: a fragment that reorders its keys or its sections moves them, and nothing else
  steps:
  - key: {strategy: Ini}
    live: "; mine\n[s]\nf = 1\n"
    sources: {a: "[s]\np = 1\nq = 1\n[t]\nk = 1\n[u]\nk = 1", b: "[s]\nr = 1"}
    is: "; mine\n[s]\nf = 1\np = 1\nq = 1\nr = 1\n\n[t]\nk = 1\n\n[u]\nk = 1\n"
  - sources: {a: "[s]\nq = 1\np = 1\n[u]\nk = 1\n[t]\nk = 1"}
    is: "; mine\n[s]\nf = 1\nq = 1\np = 1\nr = 1\n\n[u]\nk = 1\n\n[t]\nk = 1\n"
- name: adopted keys and sections keep the order that they had
  steps:
  - key: {strategy: Ini}
    live: "[u]\nq = 1\nf = 1\np = 1\n[w]\nk = 1\n[v]\nk = 1\n"
    sources: {a: "[v]\nk = 1\n[w]\nk = 1\n[u]\np = 1\nq = 1"}
    adopt: [a]
  - {sources: {b: "[z]\nk = 1"}, is: "[u]\nq = 1\nf = 1\np = 1\n[w]\nk = 1\n[v]\nk = 1\n\n[z]\nk = 1\n"}
- name: setting a dialect changes no line of the base, and what it refuses stays
  steps:
  - key: {strategy: Ini}
    live: "top = 1\n[s]\nenv = A=1,\n    B=2 ; note\n"
    sources: {a: "mine = 1", b: "[s]\nk = 1"}
    is: "top = 1\nmine = 1\n[s]\nenv = A=1,\n    B=2 ; note\nk = 1\n"
  - key: {strategy: Ini, dialect: Python}
    sources: {b: "[s]\nk = 2"}
    is: "top = 1\nmine = 1\n[s]\nenv = A=1,\n    B=2 ; note\nk = 2\n"
    verdicts: {a: Stale Syntax*}
  - {sources: {a: ~}, is: "top = 1\n[s]\nenv = A=1,\n    B=2 ; note\nk = 2\n"}
- name: a dialect of another strategy holds the key
  steps:
  - {key: {strategy: Env, dialect: Git}, live: "", sources: {a: A=1}, verdicts: {a: Held}, faults: ["k: InvalidSettings: dialects*"], ready: Unknown*}
- name: under PHP, quotes are a part of the entry, and no key goes into a string of the base
  steps:
  - key: {strategy: Ini, dialect: PHP}
    live: "[s]\nx = \"a\n[t]\nk=1\nb\"\n"
    sources: {a: "[s]\nk = \"A & ~(B | C)\""}
    is: "[s]\nx = \"a\n[t]\nk=1\nb\"\nk = \"A & ~(B | C)\"\n"
  - {sources: {a: "[s]\nk = A & ~(B | C)"}, is: "[s]\nx = \"a\n[t]\nk=1\nb\"\nk = A & ~(B | C)\n"}
- name: under Git, a space in quotes counts, and so does a key on the line of the base's header
  steps:
  - key: {strategy: Ini, dialect: Git}
    live: "[s] taken = 1\n"
    sources: {a: "[s]\nk = \"x\"", b: "[s]\ntaken = 2"}
    is: "[s] taken = 1\nk = \"x\"\n"
    verdicts: {b: Rejected Conflict*}
  - {sources: {a: "[s]\nk = \"x \"", b: ~}, is: "[s] taken = 1\nk = \"x \"\n"}
- name: under Go, a value that would be cut short is refused
  steps:
  - key: {strategy: Ini, dialect: Go}
    sources: {a: "a = \"x #y\"", b: "b = #f00", c: "c = ; none"}
    is: "c =\n"
    verdicts: {a: &cut "Rejected Syntax*backticks", b: *cut}
- name: an apostrophe in the base hides no section
  steps:
  - key: {strategy: Ini}
    live: "[a]\nx = '90s\n[b]\ny = 1\n; don't\n"
    sources: {a: "[b]\nz = it's"}
    is: "[a]\nx = '90s\n[b]\ny = 1\nz = it's\n; don't\n"
- name: a blank line stands between a dangling backslash and the merged keys, and goes with them
  steps:
  - key: {strategy: Ini}
    live: &dangling "[a]\nd = c:\\\n[b]\ne = x \\\n# y\n\n[c]\nf = \\\n"
    sources: {a: "[a]\nk = 1\n[b]\nk = 1\n[d]\nk = 1", b: "[z]"}
    is: "[a]\nd = c:\\\n\nk = 1\n[b]\ne = x \\\n# y\n\n\nk = 1\n[c]\nf = \\\n\n[d]\nk = 1\n\n[z]\n"
  - {sources: {a: ~, b: ~}, is: *dangling}
- name: under Systemd, a comment after a dangling backslash stays
  steps:
  - {key: {strategy: Ini, dialect: Systemd}, live: "[S]\nRun=a \\\n# b\n", sources: {a: "[S]\nN=1"}, is: "[S]\nRun=a \\\n# b\n\nN=1\n"}
  - {sources: {a: ~}, is: "[S]\nRun=a \\\n# b\n"}
- name: a quoted value of the base may end in what looks like a comment
  steps:
  - {key: {strategy: Ini}, live: "k = \"a \\\n# b\"\n", sources: {a: "[s]\nk = 1"}, is: "k = \"a \\\n# b\"\n\n[s]\nk = 1\n"}
