# `cargo xtask dist` writes version, homepage and platforms.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: cmmc
spec:
  version: v0.2.0
  shortDescription: Show what cmmc merged, from where, and why not
  description: |
    cmmc merges the ConfigMap fragments of many teams into one ConfigMap.
    This plugin shows each target's state and the objects that feed it, and
    previews a merge from files, with no cluster.
  platforms:
  - bin: kubectl-cmmc
    selector:
      matchLabels:
        arch: amd64
        os: linux
    sha256: cfd2d6f32f7df9dc9cb1540ce0ad48448a3f016bd2dd9cc1079dc6b141241d10
    uri: kubectl-cmmc-v0.2.0-linux-amd64.tar.gz
