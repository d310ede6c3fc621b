# What release 0.3.0 has merged, with its ledger, and is refused or written otherwise now.
- name: ini entries that are refused now stay, and can be revoked
  steps:
  - key: {strategy: Ini}
    live: "; b\n[s]\nf = 1\nport 80\n\"q\" = 1\nurl: http://a?b=c\ndir = c:\\\n\nKey = 1\nkey = 2\nF = 2\n\n[DEFAULT]\nx=1\n\n[p]\ny = {\n\n[S]\nz=1\n\n[i]\nenv = A=1,\nB=2\n"
    objects:
      home/out:
        metadata:
          annotations:
            config.cmmc.k8s.cash.app/managed-by-merge-target: home/t
            config.cmmc.k8s.cash.app/ledger: "2:AAAAAAABBQABAWsBAAEAAwN+sIXTMybHJ6WnGuoHsIZYdOn92tYBt9cMSTOgF6gA51IQwTVH424BuZscM9jlFqoAGM35mcXK0ukBVsStX71XPgUAPtZsRF36OzsBiLjGLMX4Ry0AVJCSpSRvC7UBMZ4iBCp+qTsAr1vCR+zz4nQBqorVBr+8PhEAxEWiyhxfJtEBDRd5G5lBlTUAAwKU1EjXIFfopaca6gODCDfMiBaMLAEjRRLJs2V67gD+zve1qYPrFgFndbDzBYuhywCy+S3xlHC+MQGXm0zR9QJKLgADLKQQ32YIsU+lpxrqAicyb6YRw0xYAZdE20DYXuUNAO288/nbokdSAS57ZR3u0IoOAA"
    sources:
      a: "[s]\nport 80\n\"q\" = 1\nurl: http://a?b=c\ndir = c:\\\nKey = 1\n[DEFAULT]\nx=1\n[ p ]\ny = {\n"
      b: "[s]\nkey = 2\nF = 2\n[S]\nz=1\n"
      c: "[i]\nenv = A=1,\n   B=2\n"
    verdicts: {a: Stale Syntax*, b: Stale Conflict*, c: Stale Syntax*}
  - {sources: {a: ~, b: ~, c: ~}, is: "; b\n[s]\nf = 1\n"}
- name: env entries that are refused now stay, and can be revoked
  steps:
  - key: {strategy: Env}
    live: "F=1\nPW=s\nG=a b\nx.y=1\nH=\"a\\nb\"\nI=a#b\nMINE=$PW\nW=$(id)\nD=\"C:\\\\\"\nE=\nS='${X}'\nQ=a\"b c\"\nT=a\\ b\n"
    objects:
      home/out:
        metadata:
          annotations:
            config.cmmc.k8s.cash.app/managed-by-merge-target: home/t
            config.cmmc.k8s.cash.app/ledger: "2:AAAAAAABBwABAWsBAAEAAgN+sIXTMybHJ6WnGuoFzRVpIR1M1mYByYKHrnuCQ74AmqNvipX+xv8BNZdvgZKuw9wAKx7C24fsj6AB65NzLbhH9FoAtV14c+WcMogB6DeuBX2DdSQAcYGzYsA71g4BdVfRs7KoBBUAAwKU1EjXIFfopaca6gdGk51gbMgAGgHIRPghlPFUlAALdjXR/3qHnwFq7es59OaZJwBCTt5F9TLuwgEjhdHU4U7ttQCgNDj7b1LW2wGaO256TSvvsADHwNVGNLEEMQE5ymtj53kwqwCMRCN2Ew9NhgEShc8BPfbjVADu4MB74FOFJgGax9COZDVCiwA"
    sources:
      a: "PW=s\nG=a b\nx.y=1\nH=\"a\\nb\"\nI=a#b\n"
      b: "MINE=$PW\nW=$(id)\nD=\"C:\\\\\"\nE= # c\nS='${X}'\nQ=a\"b c\"\nT=a\\ b\n"
    verdicts: {a: Stale Syntax*, b: Stale Syntax*}
  - {sources: {a: ~, b: ~}, is: "F=1\n"}
- name: a tag that is refused now stays, and can be revoked
  steps:
  - key: {strategy: Yaml}
    live: "f: 1\na: !!null x\n"
    objects:
      home/out:
        metadata:
          annotations:
            config.cmmc.k8s.cash.app/managed-by-merge-target: home/t
            config.cmmc.k8s.cash.app/ledger: "1:AAAAAQMAAAEBawEAAQABA36whdMzJscnpaca6gFYbrZEUgOTpQHByqCL0AJWLgA"
    sources:
      a: "a: !!null x"
    verdicts: {a: Stale Syntax*}
  - {sources: {a: ~}, is: "f: 1\n"}
- name: arrays of tables get their fragment's order back
  steps:
  - key: {strategy: Toml}
    live: "f = 1\nd = 2020-01-01\ni = inf\n\n[[x]]\nn = 1\n\n[[x]]\nn = 3\n\n[[y]]\nn = 2\n"
    objects:
      home/out:
        metadata:
          annotations:
            config.cmmc.k8s.cash.app/managed-by-merge-target: home/t
            config.cmmc.k8s.cash.app/ledger: "2:AAAAAAABBAABAWsBAAEAAQN+sIXTMybHJ6WnGuoF4AqAx6iIxoIBOI7L/BLcnOkAD2lAAI/WaWYBvF/vPfgGtwAA0S5oiZ52aAoAAC4eMGNycXppAACzhi2OEm/CnAAA"
    sources:
      a: "d = 2020-01-01\ni = inf\n[[x]]\nn=1\n[[y]]\nn=2\n[[x]]\nn=3\n"
    is: "f = 1\nd = 2020-01-01\ni = inf\n\n[[x]]\nn = 1\n\n[[y]]\nn = 2\n\n[[x]]\nn = 3\n"
