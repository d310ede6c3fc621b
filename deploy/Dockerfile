# From the repository's root: docker build -f deploy/Dockerfile -t IMAGE .
# `cargo xtask dist` makes an image with the same contents, and needs no container engine.
ARG BUILDER=rust:1.95
FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# With an explicit target, the flags do not reach procedural macros, which cannot be static. Packed relocations need
# a builder with glibc 2.36 or later.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS="-C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs" \
    cargo build --release --locked --target "$target" --package cmmc-controller \
 && cp "target/$target/release/cmmc-controller" /manager

FROM scratch
COPY --from=build /manager /src/LICENSE /
# Memory that one thread frees then serves the others too.
ENV MALLOC_ARENA_MAX=1
# A number, so that the kubelet can check runAsNonRoot. Any other UID works too.
USER 65532:65532
ENTRYPOINT ["/manager"]
