# A template. `cargo xtask dist --repository URL` fills it in as dist/cmmc.yaml, with one platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: cmmc
spec:
  version: v${VERSION}
  homepage: ${REPOSITORY}
  shortDescription: Show what cmmc merged, from where, and why not
  description: |
    cmmc merges the ConfigMap fragments of many teams into one ConfigMap.
    This plugin shows each target's state and the objects that feed it,
    previews a merge from files, and undoes a team's change.
  platforms:
    - selector:
        matchLabels:
          os: ${OS}
          arch: ${ARCH}
      uri: ${REPOSITORY}/releases/download/v${VERSION}/${ARCHIVE}
      sha256: ${SHA256}
      bin: ${PROGRAM}
