//! An OCI image layout in a tar file. Each platform's image is one layer with `/manager` and `/LICENSE`.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use elf::{ElfBytes, abi, endian::AnyEndian};
use serde_json::{Value, json};

use super::{
    CONTROLLER, VERSION,
    archive::{DATA, PROGRAM, gzip, sha256, tar},
    platform::Platform,
};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// The variable with which glibc keeps one heap, so that memory which one thread frees serves the others too.
pub const ONE_ARENA: (&str, &str) = ("MALLOC_ARENA_MAX", "1");

/// An image's name, with no tag or digest.
pub struct Name<'a>(&'a str);

impl<'a> Name<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        let last = name.rsplit('/').next().unwrap_or_default();
        let is_plain = |c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-');
        ensure!(!last.is_empty() && last.chars().all(is_plain), "--image takes a lower-case name with no tag");
        Ok(Self(name))
    }
}

/// Contents by their path in the layout.
#[derive(Default)]
struct Files(BTreeMap<String, Vec<u8>>);

impl Files {
    /// Returns the blob's descriptor.
    fn add_blob(&mut self, media_type: &str, content: impl Into<Vec<u8>>) -> Value {
        let content = content.into();
        let digest = sha256(&content);
        let descriptor = json!({"mediaType": media_type, "digest": format!("sha256:{digest}"), "size": content.len()});
        self.0.insert(format!("blobs/sha256/{digest}"), content);
        descriptor
    }

    fn add_image(&mut self, platform: Platform, layer: &[u8], entrypoint: &[&str], env: &[String]) -> Result<Value> {
        let config = json!({
            "os": platform.os,
            "architecture": platform.arch,
            "config": {
                // A number, so that the kubelet can check runAsNonRoot.
                "User": "65532:65532",
                "Entrypoint": entrypoint,
                "Env": env,
                "WorkingDir": "/",
                "Labels": {"org.opencontainers.image.version": VERSION, "org.opencontainers.image.licenses": "Apache-2.0"},
            },
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(layer))]},
        });
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.add_blob(CONFIG, config.to_string()),
            "layers": [self.add_blob(LAYER, gzip(layer)?)],
        });
        let mut descriptor = self.add_blob(MANIFEST, manifest.to_string());
        descriptor["platform"] = json!({"os": platform.os, "architecture": platform.arch});
        Ok(descriptor)
    }
}

pub fn layout(name: &Name, controllers: &[(Platform, Vec<u8>)], license: &[u8]) -> Result<Vec<u8>> {
    let mut files = Files::default();
    let mut images = Vec::new();
    for (platform, controller) in controllers {
        runs_alone(*platform, controller).with_context(|| format!("{CONTROLLER} for {} is unfit", platform.arch))?;
        let layer = tar([("LICENSE", DATA, license), ("manager", PROGRAM, controller)])?;
        let (variable, value) = ONE_ARENA;
        images.push(files.add_image(*platform, &layer, &["/manager"], &[format!("{variable}={value}")])?);
    }
    tagged(name, files, &images)
}

/// An image for this machine with nothing but these programs, each with its path.
pub fn of_programs(name: &str, programs: &[(&str, &[u8])], entrypoint: &[&str]) -> Result<Vec<u8>> {
    let (mut files, layer) = (Files::default(), tar(programs.iter().map(|(path, bytes)| (*path, PROGRAM, *bytes)))?);
    let image = files.add_image(Platform { os: "linux", arch: "amd64" }, &layer, entrypoint, &[])?;
    tagged(&Name::parse(name)?, files, &[image])
}

fn tagged(name: &Name, mut files: Files, images: &[Value]) -> Result<Vec<u8>> {
    let index =
        |manifests: &[Value]| json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).to_string();
    let mut tagged = files.add_blob(INDEX, index(images));
    tagged["annotations"] = json!({
        "org.opencontainers.image.ref.name": VERSION,
        "io.containerd.image.name": format!("{}:{VERSION}", name.0),
    });
    files.0.insert("index.json".into(), index(&[tagged]).into());
    files.0.insert("oci-layout".into(), json!({"imageLayoutVersion": "1.0.0"}).to_string().into());
    Ok(tar(files.0.iter().map(|(path, content)| (path.as_str(), DATA, content.as_slice())))?)
}

/// The image has no loader and no libraries.
fn runs_alone(platform: Platform, program: &[u8]) -> Result<()> {
    let elf = ElfBytes::<AnyEndian>::minimal_parse(program).map_err(anyhow::Error::msg)?;
    let machine = if platform.arch == "arm64" { abi::EM_AARCH64 } else { abi::EM_X86_64 };
    ensure!(elf.ehdr.e_machine == machine, "it is built for another processor");
    let needs_loader = elf.segments().into_iter().flatten().any(|segment| segment.p_type == abi::PT_INTERP);
    ensure!(!needs_loader, "it is linked dynamically: build it with -C target-feature=+crt-static");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{super::archive::unpack, *};

    const AMD64: Platform = Platform { os: "linux", arch: "amd64" };
    const ARM64: Platform = Platform { os: "linux", arch: "arm64" };

    /// An ELF header, and one segment's.
    fn program(machine: u16, segment: u32) -> Vec<u8> {
        let mut bytes = vec![0; 64 + 56];
        bytes[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        bytes[18..20].copy_from_slice(&machine.to_le_bytes());
        // The segment table's offset, entry size and length.
        (bytes[32], bytes[54], bytes[56]) = (64, 56, 1);
        bytes[64..68].copy_from_slice(&segment.to_le_bytes());
        bytes
    }

    #[test]
    fn the_tag_leads_by_digests_to_each_platforms_manager_and_nothing_else() {
        let controllers =
            [(AMD64, program(abi::EM_X86_64, abi::PT_LOAD)), (ARM64, program(abi::EM_AARCH64, abi::PT_LOAD))];
        let files = unpack(&*layout(&Name("localhost/cmmc"), &controllers, b"terms").unwrap());
        let blob = |descriptor: &Value| {
            let (_, content) = &files[&format!("blobs/{}", descriptor["digest"].as_str().unwrap().replace(':', "/"))];
            assert_eq!(descriptor["digest"], format!("sha256:{}", sha256(content)));
            assert_eq!(descriptor["size"], content.len());
            content.as_slice()
        };
        let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
        let index = parse(blob(&parse(&files["index.json"].1)["manifests"][0]));

        for (place, (platform, controller)) in controllers.into_iter().enumerate() {
            assert_eq!(index["manifests"][place]["platform"]["architecture"], platform.arch);
            let manifest = parse(blob(&index["manifests"][place]));
            let config = &parse(blob(&manifest["config"]))["config"];
            assert_eq!(config["User"], "65532:65532");
            let dockerfile = include_str!("../../../deploy/Dockerfile");
            let variables: Vec<_> = dockerfile.lines().filter_map(|line| line.strip_prefix("ENV ")).collect();
            assert_eq!(config["Env"], json!(variables));
            let layer = unpack(flate2::read::GzDecoder::new(blob(&manifest["layers"][0])));
            let expected = [("LICENSE".into(), (0o644, b"terms".to_vec())), ("manager".into(), (0o755, controller))];
            assert_eq!(layer, expected.into());
        }
    }

    #[test]
    fn a_program_that_could_not_start_in_the_image_is_refused() {
        let refusal = |program: &[u8]| runs_alone(AMD64, program).unwrap_err().to_string();
        assert!(refusal(&program(abi::EM_X86_64, abi::PT_INTERP)).contains("dynamically"));
        assert!(refusal(&program(abi::EM_AARCH64, abi::PT_LOAD)).contains("another processor"));
        assert!(runs_alone(AMD64, b"#!/bin/sh\n").is_err());
    }

    #[test]
    fn a_name_may_have_a_port_and_no_tag() {
        assert!(Name::parse("localhost:5000/team/cmmc").is_ok());
        for name in ["", "cmmc:1", "localhost/", "localhost/CMMC", "cmmc@sha256:0"] {
            assert!(Name::parse(name).is_err(), "{name}");
        }
    }
}
