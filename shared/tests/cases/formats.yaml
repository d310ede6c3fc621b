# TOML, INI, properties, env and PEM.
- name: toml keeps spellings and layout, and puts each key below its own header
  steps:
  - key: {strategy: Toml, paths: [{path: /in/http, identity: [name]}]}
    live: "# by hand\n[agent]\n  every='10s' # often\n  tags = [ 'x' ]\n"
    sources:
      a: "top = 0x1F # mine\nagent.tags = [\"\\u0061\"]\n[[in.http]]\nname = 'a'\nport = 1_000\n"
      b: "agent = {debug = true}\nin.http = [{name = 'b', tls = {on = true}}]"
      c: "[[in.http]]\nname = \"a\""
    is: "top = 0x1F\n# by hand\n[agent]\n  every='10s' # often\n  tags = [ 'x', \"\\u0061\" ]\n  debug = true\n\n\
      [[in.http]]\nname = 'a'\nport = 1_000\n\n[[in.http]]\nname = 'b'\n\n[in.http.tls]\non = true\n"
    verdicts: {c: "Rejected Conflict line 1: a/part already has a different item*"}
  - {sources: {a: ~, b: ~, c: ~}, is: "# by hand\n[agent]\n  every='10s' # often\n  tags = [ 'x' ]\n"}
- name: toml refuses what only version 1.1 has, and tells a string from a date or a float
  steps:
  - key: {strategy: Toml}
    sources: {a: "x = \"\\e\"", b: "x = {a = 1,}", c: "x = {\na = 1}", d: "x = 07:32", e: "x = inf\nz = 2020-01-01", f: "x = 'inf'", g: "z = '2020-01-01'", h: "\ny = \"open\n"}
    is: "x = inf\nz = 2020-01-01\n"
    verdicts: {a: &new "Rejected Syntax line 1: TOML 1.0 does not*", b: *new, c: *new, d: *new, f: "Rejected Conflict*", g: "Rejected Conflict*", h: "Rejected Syntax line 2:*"}
- name: ini keeps a key without a section at the top
  steps:
  - key: {strategy: Ini, fragment: {rules: [{rule: "!has(self.db) || self.db.fast == ''"}]}}
    live: "; about web\n[web]\n\tport = 80\n"
    sources: {a: "[db]\nfast=\n[web]\nhost=a ; text", b: "mode: prod", c: "[db]\nfast=1"}
    is: "mode: prod\n; about web\n[web]\n\tport = 80\n\thost=a ; text\n\n[db]\nfast=\n"
    verdicts: {c: "Rejected Rule*"}
  - sources: {a: "[web]\nhost=b\nhost=c", b: ~, c: ~}
    is: "; about web\n[web]\n\tport = 80\n\thost=a ; text\n\n[db]\nfast=\n"
    verdicts: {a: "Stale Syntax line 3: \"host\" is given twice; line 2 has it too*"}
- name: nothing in an ini fragment runs on into the next
  steps:
  - key: {strategy: Ini}
    sources: {a: "dir = c:\\", b: "b = \"\"\"open", c: "c = 1\n  more", d: "d = 1\re = 2", e: "[open"}
    is: "d = 1\ne = 2\n"
    verdicts: {a: "Rejected Syntax*read on*", b: "Rejected Syntax*quote*", c: "Rejected Syntax line 2:*indented*", e: "Rejected Syntax*]"}
- name: properties conflict however a key is spelled, and a last backslash leads nowhere
  steps:
  - key: {strategy: Properties}
    sources: {a: "db.port=8\\\n  0\\", b: "db\\u002eport 81", c: "db.port : 80\nname=c", d: "dir=c:\\users"}
    is: "db.port=8\\\n  0\nname=c\n"
    verdicts: {b: "Rejected Conflict*", d: "Rejected Syntax line 1: \\u needs*"}
- name: a property whose name ends in an equals sign leaves the one without it alone
  steps:
  - {key: {strategy: Properties}, live: "# mine\nx = 1\n# last\ny = 2\n", sources: {a: "x\\==3"}, is: "# mine\nx = 1\n# last\ny = 2\nx\\==3\n"}
  - {sources: {a: "x\\==4"}, is: "# mine\nx = 1\n# last\ny = 2\nx\\==4\n"}
- name: a base that ends in a backslash does not take in a new key
  steps:
  - {key: {strategy: Properties}, live: "# mine\nf=1\\\n", sources: {a: "a=2"}, is: "# mine\nf=1\\\n\na=2\n"}
- name: env refuses what a shell would read on from, and a change of quotes that matters is written
  steps:
  - key: {strategy: Env}
    sources: {a: "export A='$X' # mine", b: "B=it's", c: "C=c\\", d: "D=$(open", e: "E=\"open", f: "no value", g: "A=2"}
    is: "export A='$X'\n"
    verdicts: {b: &on "Rejected Syntax*shell*", c: *on, d: *on, e: "Rejected Syntax*quote*", f: "Rejected Syntax*NAME=value", g: "Rejected Conflict*"}
  - {sources: {a: "X=1\nA=\"$X\"", b: ~, c: ~, d: ~, e: ~, f: ~, g: ~}, is: "X=1\nA=\"$X\"\n"}
- name: a key of a hand-kept file is adopted, and then edited in its place
  steps:
  - {key: {strategy: Env}, live: "# a\nA=1\n# f\nF=1\n", sources: {a: "A=1"}, adopt: [a]}
  - {sources: {a: "A=2"}, is: "# a\nA=2\n# f\nF=1\n"}
  - {sources: {a: ~}, is: "# f\nF=1\n"}
- name: pem writes a block once, shows rules what it is, and refuses what does not decode
  steps:
  - key:
      strategy: Pem
      fragment: {rules: [{each: "", rule: "self.isCA && self.subject == 'CN=team-a root,O=team-a' && self.notAfter > '2100'"}]}
    sources:
      a: &root "-----BEGIN CERTIFICATE-----\nMIIBpTCCAUugAwIBAgIUJZ8vDuYgVfs2gK7Ikw5ug05AwHwwCgYIKoZIzj0EAwIw\nJzEPMA0GA1UECgwGdGVhbS1hMRQwEgYDVQQDDAt0ZWFtLWEgcm9vdDAgFw0yNjEy\nMjkwMTA2MjVaGA8yMTI2MTIwNTAxMDYyNVowJzEPMA0GA1UECgwGdGVhbS1hMRQw\nEgYDVQQDDAt0ZWFtLWEgcm9vdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABH/v\nYi61Sk32YX+nvHJZzqUQNl7VZ4BHP6GcGbg7d652z5T+yPczegngemlCsear2GOL\njaPKtqfhUoxIcC/xfRGjUzBRMB0GA1UdDgQWBBRw0APe7OrSuvgTPIP/EKpslj/R\n4zAfBgNVHSMEGDAWgBRw0APe7OrSuvgTPIP/EKpslj/R4zAPBgNVHRMBAf8EBTAD\nAQH/MAoGCCqGSM49BAMCA0gAMEUCIAFQyV4CqpsG5QJJ7TrIFnpGKhAjkeUoo30M\n5e+YIyfjAiEAoKADi46qH0Dj6s3jAZtDnydpDMuS3oQCsdSxjyxmBkw=\n-----END CERTIFICATE-----\n"
      b: "subject=text\r\n  -----BEGIN CERTIFICATE-----\r\n  MIIBpTCCAUugAwIBAgIUJZ8vDuYgVfs2gK7Ikw5ug05AwHwwCgYIKoZIzj0EAwIw\r\n  JzEPMA0GA1UECgwGdGVhbS1hMRQwEgYDVQQDDAt0ZWFtLWEgcm9vdDAgFw0yNjEy\r\n  MjkwMTA2MjVaGA8yMTI2MTIwNTAxMDYyNVowJzEPMA0GA1UECgwGdGVhbS1hMRQw\r\n  EgYDVQQDDAt0ZWFtLWEgcm9vdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABH/v\r\n  Yi61Sk32YX+nvHJZzqUQNl7VZ4BHP6GcGbg7d652z5T+yPczegngemlCsear2GOL\r\n  jaPKtqfhUoxIcC/xfRGjUzBRMB0GA1UdDgQWBBRw0APe7OrSuvgTPIP/EKpslj/R\r\n  4zAfBgNVHSMEGDAWgBRw0APe7OrSuvgTPIP/EKpslj/R4zAPBgNVHRMBAf8EBTAD\r\n  AQH/MAoGCCqGSM49BAMCA0gAMEUCIAFQyV4CqpsG5QJJ7TrIFnpGKhAjkeUoo30M\r\n  5e+YIyfjAiEAoKADi46qH0Dj6s3jAZtDnydpDMuS3oQCsdSxjyxmBkw=\r\n  -----END CERTIFICATE-----\r\n"
      c: "-----BEGIN CERTIFICATE-----\nQUFB\n-----END CERTIFICATE-----"
      d: "-----BEGIN EC PRIVATE KEY-----\nQUFB\n-----END EC PRIVATE KEY-----"
      e: "-----BEGIN CERTIFICATE-----\nQUFB\n"
      f: "no block"
      g: "LS0tLS1CRUdJTg=="
      h: "\"-----BEGIN CERTIFICATE-----\\nQUFB"
      i: "-----BEGIN X509 CRL-----\nMAA=\n-----END X509 CRL-----"
      j: "-----BEGIN CERTIFICATE-----\nMIIBpTCCAUugAwIBAgIUJZ8vDuYgVfs2gK7Ikw5ug05AwHwwCgYIKoZIzj0EAwIwJzEPMA0GA1UECgwGdGVhbS1hMRQwEgYDVQQDDAv/ZWFtLWEgcm9vdDAgFw0yNjEyMjkwMTA2MjVaGA8yMTI2MTIwNTAxMDYyNVowJzEPMA0GA1UECgwGdGVhbS1hMRQwEgYDVQQDDAv/ZWFtLWEgcm9vdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABH/vYi61Sk32YX+nvHJZzqUQNl7VZ4BHP6GcGbg7d652z5T+yPczegngemlCsear2GOLjaPKtqfhUoxIcC/xfRGjUzBRMB0GA1UdDgQWBBRw0APe7OrSuvgTPIP/EKpslj/R4zAfBgNVHSMEGDAWgBRw0APe7OrSuvgTPIP/EKpslj/R4zAPBgNVHRMBAf8EBTADAQH/MAoGCCqGSM49BAMCA0gAMEUCIAFQyV4CqpsG5QJJ7TrIFnpGKhAjkeUoo30M5e+YIyfjAiEAoKADi46qH0Dj6s3jAZtDnydpDMuS3oQCsdSxjyxmBkw=\n-----END CERTIFICATE-----"
    is: *root
    verdicts: {c: "Rejected Syntax*X.509*", d: "Rejected Syntax*private key*", e: "Rejected Syntax line 1:*END*",
      f: "Rejected Syntax line 1:*no -----BEGIN*", g: "Rejected Syntax*base64*", h: "Rejected Syntax*BEGIN*", i: "Rejected Syntax*revocation*", j: "Rejected Syntax*not text"}
- name: env writes the spelling that is given now, although it is the same entry
  steps:
  - {key: {strategy: Env}, live: "# f\nF = 1\n", sources: {a: "A = one"}, is: "# f\nF = 1\nA=one\n"}
  - {sources: {a: "A=\"one\""}, is: "# f\nF = 1\nA=\"one\"\n"}
  - sources: {a: "export A='one two'", c: "C=x<<y", d: "D=a|", e: "E=(x"}
    is: "# f\nF = 1\nexport A='one two'\n"
    verdicts: {c: "Rejected Syntax*shell*", d: "Rejected Syntax*shell*", e: "Rejected Syntax*shell*"}
- name: a new ini key is not indented below the key before it, and no header is below the new key
  steps:
  - key: {strategy: Ini}
    live: "[s]\n  k=1\nm=2\n[t]\n  [u]\n"
    sources: {a: "[s]\nj=1\n[t]\nj=1", b: "[v]\nneeds =\n  x>=1"}
    is: "[s]\n  k=1\nm=2\nj=1\n[t]\n  j=1\n  [u]\n"
    verdicts: {b: "Rejected Syntax line 3:*indented*"}
- name: a toml array keeps the space before its commas, and a time that tomllib refuses is refused
  steps:
  - key: {strategy: Toml}
    live: "l=[ 1 , 2 ]\n"
    sources: {a: "l=[3]", b: "t = 23:59:60", c: "t = 0000-01-01"}
    is: "l=[ 1 , 2, 3 ]\n"
    verdicts: {b: "Rejected Syntax*leap*", c: "Rejected Syntax*leap*"}
  - {sources: {a: ~, b: ~, c: ~}, is: "l=[ 1 , 2 ]\n"}
- name: each team's arrays of tables keep its order
  steps:
  - key: {strategy: Toml}
    live: "# mine\n[[p.x]]\nn = 0\n"
    sources: {a: "[[p.x]]\nn = 1\n[[p.y]]\nn = 2", b: "[[p.y]]\nn = 3\n[[p.x]]\nn = 4\n[[p.x.i]]\n[[p.x.j]]\n[[p.x.i]]"}
    is: "# mine\n[[p.x]]\nn = 0\n\n[[p.x]]\nn = 1\n\n[[p.y]]\nn = 2\n\n[[p.y]]\nn = 3\n\n[[p.x]]\nn = 4\n\n[[p.x.i]]\n\n[[p.x.j]]\n\n[[p.x.i]]\n"
  - {sources: {a: "[[p.y]]\nn = 2\n[[p.x]]\nn = 1", b: ~}, is: "# mine\n[[p.x]]\nn = 0\n\n[[p.y]]\nn = 2\n\n[[p.x]]\nn = 1\n"}
  - {sources: {a: ~}, is: "# mine\n[[p.x]]\nn = 0\n"}
- name: a toml date has no one type, and inf and nan are numbers
  steps:
  - key:
      strategy: Toml
      fragment: {jsonSchema: "properties: {s: {type: string}, o: {type: object}, f: {type: number}, b: {maximum: 9}, d: {type: [string, object], pattern: ^20}}"}
    sources: {a: "s = 2030-01-01", b: "s = inf", c: "o = 07:32:00", d: "b = -nan", e: "d = 1999-01-01", f: "f = -inf\nd = 2030-01-01T00:00:00Z"}
    is: "f = -inf\nd = 2030-01-01T00:00:00Z\n"
    verdicts: {a: "Rejected Schema line 1: a date is not*", b: Rejected Schema*, c: Rejected Schema*, d: Rejected Schema*, e: Rejected Schema*}
- name: a standard tag that does not fit is refused without any check
  steps:
  - key: {strategy: Yaml}
    sources: {a: "a: !!null x", b: "b: [!!int x]", c: "c: !!binary '@'", d: "d: !!timestamp 2030-02-30", e: "e: !!map [1]", f: "f: [!!binary QUFB, !!timestamp 2030-02-03, !own x]"}
    is: "f:\n- !!binary QUFB\n- !!timestamp 2030-02-03\n- !own x\n"
    verdicts: {a: &unfit "Rejected Syntax line 1: the tag*does not fit*", b: *unfit, c: *unfit, d: *unfit, e: *unfit}
- name: a block that is no certificate does not go into a bundle of certificates
  steps:
  - {key: {strategy: Pem}, sources: {b: *root}, is: *root}
  - {sources: {a: "-----BEGIN PUBLIC KEY-----\nQUFB\n-----END PUBLIC KEY-----"}, verdicts: {a: "Rejected Conflict*Java*"}}
