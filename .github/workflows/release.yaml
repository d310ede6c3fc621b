# A tag such as v0.4.0 makes a draft release. The image is also pushed if the variable IMAGE names it, with its
# registry first, and the secrets REGISTRY_USER and REGISTRY_PASSWORD are set.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: "1.95"
defaults:
  run:
    shell: bash
jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  build:
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15}
          - {target: aarch64-apple-darwin, runner: macos-15}
          - {target: x86_64-pc-windows-msvc, runner: windows-2025}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Build
        run: |
          packages=(--package kubectl-cmmc)
          if [ "$RUNNER_OS" = Linux ]; then packages+=(--package cmmc-controller); fi
          if [ "$RUNNER_OS" != macOS ]; then export RUSTFLAGS="-C target-feature=+crt-static"; fi
          if [ "$RUNNER_OS" = Linux ]; then RUSTFLAGS+=" -C link-arg=-Wl,-z,pack-relative-relocs"; fi
          cargo build --release --locked --target "$TARGET" "${packages[@]}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          if-no-files-found: error
          path: |
            target/${{ matrix.target }}/release/cmmc-controller
            target/${{ matrix.target }}/release/kubectl-cmmc
            target/${{ matrix.target }}/release/kubectl-cmmc.exe

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v4
        with:
          path: ${{ runner.temp }}/binaries
      - name: Package
        run: |
          cargo xtask dist --binaries "$RUNNER_TEMP/binaries" \
            --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" ${IMAGE:+--image "$IMAGE"}
          if [ ! -f "dist/cmmc-$GITHUB_REF_NAME.oci.tar" ]; then
            echo "::error::The tag is not the version in Cargo.toml."
            exit 1
          fi
          helm package deploy/helm/cmmc --destination dist
          (cd dist && sha256sum cmmc-*.tgz >>SHA256SUMS)
      - name: Push the image
        if: vars.IMAGE != ''
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          skopeo login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          skopeo copy --all "oci-archive:dist/cmmc-$GITHUB_REF_NAME.oci.tar" "docker://$IMAGE:${GITHUB_REF_NAME#v}"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
