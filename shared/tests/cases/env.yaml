# Env files and properties.
- name: a value is one team's text, and sets one name
  steps:
  - key: {strategy: Env}
    sources:
      a: "PW='$2a$10 `x`'"
      b: "B=$PW"
      c: "C=\"$(id)\""
      d: "D=1 ADMIN=1"
      e: "E=\"c:\\\\\""
      f: "F=\"a\u2028ADMIN=1\""
      g: "G='${PW}'"
      h: "H=${PW:-x}"
      i: "I=$I"
      j: "J=$K\nK=1"
      k: "L=a#b"
      l: "a.b=1"
    is: "PW='$2a$10 `x`'\n"
    verdicts:
      b: &reads "Rejected Syntax line 1: a $NAME here*"
      c: "Rejected Syntax*would run*dialect to Literal"
      d: "Rejected Syntax*quotes*dialect to Dotenv or Literal"
      e: "Rejected Syntax*backslash*"
      f: "Rejected Syntax*U+2028*"
      g: "Rejected Syntax*single quotes*"
      h: "Rejected Syntax*would run*"
      i: *reads
      j: *reads
      k: "Rejected Syntax*#*"
      l: "Rejected Syntax*dialect to Dotenv or Literal"
- name: a value may read init, and one of an exempt namespace anything
  steps:
  - key: {strategy: Env, init: "ZONE=z", fragment: {exemptNamespaces: [c]}}
    sources: {a: "A=a.${ZONE}", b: "B=$A", c: "C=$A"}
    is: "ZONE=z\nA=a.${ZONE}\nC=$A\n"
    verdicts: {b: Rejected Syntax*}
- name: a value in quotes may span lines, and no name goes into one
  steps:
  - key: {strategy: Env}
    live: &script "KEY='a\n# b\nC=1'\nif true; then\n  KEY=2\nfi\n"
    sources: {a: "C=\"x\n\n y\" # mine"}
    is: "KEY='a\n# b\nC=1'\nif true; then\n  KEY=2\nfi\nC=\"x\n\n y\"\n"
  - {sources: {a: ~}, is: *script}
- name: under Dotenv a value runs to its comment, and under Literal to the end of its line
  steps:
  - key: {strategy: Env, dialect: Dotenv, fragment: {rules: [{rule: "self.all(k, self[k] in ['a (b)', 'a\\nb', 'a (b) # c '])"}]}}
    sources: {a: "A=a (b) # c \n", b: "B=\"a\\nb\"", c: "export C=a (b)"}
    is: "A=a (b)\nB=\"a\\nb\"\nexport C=a (b)\n"
  - key: {strategy: Env, dialect: Literal}
    sources: {b: ~}
    is: "A=a (b) # c \nexport C=a (b)\n"
    verdicts: {c: "Stale Syntax*export*"}
- name: an edit keeps the fragment's order beside a base
  steps:
  - {key: {strategy: Env}, live: "F=1\n", sources: {a: "URL=u\nX=1", b: "B=1"}, is: "F=1\nURL=u\nX=1\nB=1\n"}
  - {sources: {a: "X=1\nHOST=h\nURL=$HOST$X"}, is: "F=1\nX=1\nHOST=h\nURL=$HOST$X\nB=1\n"}
- name: an override stands below the lines above it, and what reads it below that
  steps:
  - key: {strategy: Env, init: "URL=none\nLINK=$URL/x\nLEVEL=1", paths: [{path: "", override: true}]}
    sources: {a: "LEVEL=2\nHOST=h\nURL=$HOST"}
    is: "LEVEL=2\nHOST=h\nURL=$HOST\nLINK=$URL/x\n"
  - {sources: {b: "B=1"}, is: "LEVEL=2\nHOST=h\nURL=$HOST\nLINK=$URL/x\nB=1\n"}
- name: an entry keeps its spelling when a second team gives it, and has export if either has
  steps:
  - {key: {strategy: Env}, sources: {c: "G=\"hi\""}, is: "G=\"hi\"\n"}
  - {sources: {a: "G=hi"}}
  - {sources: {b: "export G='hi'"}, is: "export G='hi'\n"}
  - {sources: {b: ~, c: ~}, is: "G=hi\n"}
- name: properties go into the base's first document, and a fragment has only one
  steps:
  - key: {strategy: Properties}
    live: &documents "size=1\n\n#---\nspring.config.activate.on-profile=dev\nsize=2\n"
    sources: {a: "a=1", b: "b=1\n!---\nb2=1", c: "spring.config.activate.onCloudPlatform=x", d: "d=1"}
    is: "size=1\na=1\nd=1\n\n#---\nspring.config.activate.on-profile=dev\nsize=2\n"
    verdicts: {b: "Rejected Syntax line 2:*document*", c: "Rejected Syntax*every team*"}
  - {sources: {a: ~, b: ~, c: ~, d: ~}, is: *documents}
- name: an env base that ends in a backslash takes entries
  steps:
  - {key: {strategy: Env}, live: "DIR=c:\\\n", sources: {a: "A=1"}, is: "DIR=c:\\\n\nA=1\n"}
  - {sources: {a: ~}, is: "DIR=c:\\\n"}
- name: an override may not read what reads it
  steps:
  - key: {strategy: Env, init: "A=1\nB=$A", paths: [{path: "", override: true}]}
    sources: {a: "A=$B", b: "A=2\nC=$B"}
    is: "A=2\nB=$A\nC=$B\n"
    verdicts: {a: Rejected Syntax*}
