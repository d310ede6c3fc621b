//! Whatever `Pem` accepts loads in OpenSSL, Go and Java, and it accepts honest certificates.

use std::{collections::BTreeSet, fs, path::Path, process::Command, sync::LazyLock};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use fastrand::Rng;
use serde_json::json;

use crate::key::Key;

const JAVA_READER: &str = include_str!("readers/Certificates.java");
const GO_READER: &str = include_str!("readers/certificates.go");

const P256: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";

/// What `openssl req` is told about the key and the signature.
const KEYS: &[&str] = &[
    P256,
    "-newkey ec -pkeyopt ec_paramgen_curve:P-384 -sha384",
    "-newkey ec -pkeyopt ec_paramgen_curve:P-521 -sha512",
    "-newkey rsa:1024",
    "-newkey rsa:1024 -sigopt rsa_padding_mode:pss",
    "-newkey rsa-pss -pkeyopt rsa_keygen_bits:1024 -pkeyopt rsa_pss_keygen_md:sha256",
    "-newkey ed25519",
    "-newkey ed448",
    "-newkey dsa:dsa.pem",
];

/// Each is tried as it is, and as critical.
const EXTENSIONS: &[&str] = &[
    "basicConstraints=CA:TRUE,pathlen:1000",
    "keyUsage=keyCertSign,cRLSign",
    "extendedKeyUsage=serverAuth,clientAuth,2.999.1",
    "subjectAltName=DNS:*.shop.example,IP:192.0.2.1,IP:2001:db8::1,email:ca@shop.example,RID:1.2.3.4",
    "subjectAltName=URI:spiffe://shop.example/ns/a,URI:https://me@[2001:db8::1]:8443/a%20b?c=d,URI:urn:shop:ca",
    "subjectAltName=otherName:1.3.6.1.4.1.311.20.2.3;UTF8:ca@shop.example,dirName:directory",
    "issuerAltName=URI:https://shop.example,email:ca@shop.example",
    "nameConstraints=permitted;DNS:.shop.example,permitted;email:ca@shop.example,excluded;IP:10.0.0.0/255.0.0.0",
    "nameConstraints=permitted;URI:.shop.example,permitted;email:shop.example,excluded;dirName:directory",
    "crlDistributionPoints=URI:http://shop.example/ca.crl",
    "freshestCRL=URI:http://shop.example/delta.crl",
    "subjectInfoAccess=caRepository;URI:http://shop.example/issued",
    "certificatePolicies=2.25.329800735698586629295641978511506172918,@policy",
    "policyMappings=1.2.3.4:1.2.3.5",
    "policyConstraints=requireExplicitPolicy:1,inhibitPolicyMapping:2",
    "inhibitAnyPolicy=2",
    "nsCertType=sslCA",
    "1.2.3.4=ASN1:UTF8String:private",
];

/// Go refuses these as critical.
const NEVER_CRITICAL: &str = "subjectKeyIdentifier=hash
authorityKeyIdentifier=keyid:always,issuer:always
authorityInfoAccess=OCSP;URI:http://shop.example/ocsp";

/// The sections that the extensions name, and those that `openssl ca` needs.
const SECTIONS: &str = "
[directory]
O=Shop
[policy]
policyIdentifier=1.2.3.4
CPS=http://shop.example/cps
[ca]
default_ca=authority
[authority]
database=index
new_certs_dir=.
rand_serial=yes
default_md=sha256
policy=subject
[subject]
commonName=optional
";

/// The standard output of a program that must succeed. The command line is split at spaces.
fn run(folder: &Path, line: &str) -> String {
    let mut words = line.split_whitespace();
    let output = Command::new(words.next().unwrap()).args(words).current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
    assert!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Runs these commands with an OpenSSL configuration, and gives the certificate that the last one prints.
fn issue(string_mask: &str, extensions: &str, commands: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let request = format!("[req]\ndistinguished_name=directory\nstring_mask={string_mask}");
    fs::write(folder.path().join("config"), format!("{request}\n[extensions]\n{extensions}\n{SECTIONS}")).unwrap();
    fs::write(folder.path().join("index"), "").unwrap();
    let printed = commands.iter().map(|command| run(folder.path(), command)).collect::<Vec<_>>().pop().unwrap();
    BASE64_STANDARD.decode(printed.lines().filter(|line| !line.starts_with('-')).collect::<String>()).unwrap()
}

fn request(options: &str) -> String {
    format!("openssl req -config config -nodes -keyout key.pem -utf8 -subj /C=DE/O=Bücher+OU=店/CN=root {options}")
}

fn root(options: &str, extensions: &str) -> Vec<u8> {
    let command = request(&format!("-x509 -extensions extensions {options}"));
    if options.contains("dsa.pem") {
        return issue("utf8only", extensions, &["openssl dsaparam -out dsa.pem 1024", &command]);
    }
    issue("utf8only", extensions, &[&command])
}

/// A certificate without extensions, which OpenSSL before 3.2 gives version 1.
fn dated(start: &str, end: &str) -> Vec<u8> {
    let sign = "openssl ca -config config -batch -notext -selfsign -keyfile key.pem -in request.pem";
    let request = request(&format!("-new -out request.pem {P256}"));
    issue("utf8only", "", &[&request, &format!("{sign} -startdate {start} -enddate {end}")])
}

static HONEST: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut all: Vec<_> = KEYS.iter().map(|key| root(key, "basicConstraints=critical,CA:TRUE")).collect();
    for extension in EXTENSIONS {
        all.push(root("-newkey ed25519", extension));
        all.push(root("-newkey ed25519", &extension.replacen('=', "=critical,", 1)));
    }
    all.push(root(P256, NEVER_CRITICAL));
    // This mask gives PrintableString, TeletexString and BMPString.
    all.push(issue("default", "", &[&request(&format!("-x509 {P256}"))]));
    all.push(dated("00010101000000Z", "19691231235959Z"));
    all.push(dated("19600229000000Z", "99991231235959Z"));
    all
});

/// A value in DER. What is in an octet string counts as its items, if it decodes, as an extension's value does.
#[derive(Clone)]
struct Item {
    tag: u8,
    bytes: Vec<u8>,
    items: Vec<Item>,
}

fn decode(mut der: &[u8]) -> Option<Vec<Item>> {
    let mut all = Vec::new();
    while !der.is_empty() {
        let (tag, length, rest) = match der {
            [tag, length @ 0..=0x7f, rest @ ..] | [tag, 0x81, length, rest @ ..] => (*tag, usize::from(*length), rest),
            [tag, 0x82, high, low, rest @ ..] => (*tag, usize::from(u16::from_be_bytes([*high, *low])), rest),
            _ => return None,
        };
        let (bytes, rest) = rest.split_at_checked(length)?;
        let items = if tag & 0x20 != 0 || tag == 4 { decode(bytes) } else { None };
        let bytes = if items.is_some() { Vec::new() } else { bytes.to_vec() };
        all.push(Item { tag, bytes, items: items.unwrap_or_default() });
        der = rest;
    }
    Some(all)
}

fn encode(items: &[Item]) -> Vec<u8> {
    let mut der = Vec::new();
    for item in items {
        let content = [item.bytes.clone(), encode(&item.items)].concat();
        match u16::try_from(content.len()).unwrap().to_be_bytes() {
            [0, length @ 0..=0x7f] => der.extend([item.tag, length]),
            [0, length] => der.extend([item.tag, 0x81, length]),
            [high, low] => der.extend([item.tag, 0x82, high, low]),
        }
        der.extend(content);
    }
    der
}

fn damage_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let special = rng.choice(*b"\0\x01\x7f\x80\xff .@:/%-_*[#").unwrap();
    if bytes.is_empty() {
        return bytes.push(special);
    }
    let at = rng.usize(..bytes.len());
    match rng.u8(..6) {
        0 => bytes[at] ^= 1 << rng.u8(..8),
        1 => bytes[at] = rng.u8(..),
        2 => bytes[at] = special,
        3 => bytes.insert(at, special),
        4 => bytes.truncate(at),
        _ => drop(bytes.remove(at)),
    }
}

fn size(items: &[Item]) -> usize {
    items.iter().map(|item| 1 + size(&item.items)).sum()
}

/// Edits the item with this number, counted depth first, so that all lengths stay right.
fn damage_item(items: &mut Vec<Item>, mut number: usize, rng: &mut Rng) {
    let mut at = 0;
    while number > size(&items[at].items) {
        number -= 1 + size(&items[at].items);
        at += 1;
    }
    if number > 0 {
        return damage_item(&mut items[at].items, number - 1, rng);
    }
    let other = rng.usize(..items.len());
    match rng.u8(..10) {
        0 => drop(items.remove(at)),
        1 => items.insert(at, items[other].clone()),
        2 => items.swap(at, other),
        3 => items[at].items.clear(),
        4 => items[at].tag = rng.choice(*b"\x02\x03\x05\x06\x0c\x12\x13\x14\x16\x1e\x30\x81\x82\x86\x87\x88").unwrap(),
        _ => damage_bytes(&mut items[at].bytes, rng),
    }
}

fn damaged(honest: &[u8], rng: &mut Rng) -> Vec<u8> {
    if rng.u8(..3) == 0 {
        let mut der = honest.to_vec();
        damage_bytes(&mut der, rng);
        return der;
    }
    let mut items = decode(honest).unwrap();
    let number = rng.usize(..size(&items));
    damage_item(&mut items, number, rng);
    encode(&items)
}

fn block(label: &str, der: &[u8]) -> String {
    let lines: Vec<_> = der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

struct Bundle {
    text: String,
    accepted: Vec<bool>,
}

impl Bundle {
    /// Each block is one team's fragment.
    fn merge(label: &str, blocks: &[Vec<u8>]) -> Self {
        let fragments: Vec<_> = blocks.iter().map(|der| block(label, der)).collect();
        let merged = Key::new(&json!({"strategy": "Pem"}), "").merge(&fragments);
        Self { text: merged.value, accepted: merged.accepted }
    }

    fn count(&self) -> usize {
        self.accepted.iter().filter(|accepted| **accepted).count()
    }
}

/// Each program must load as many certificates from each bundle as were accepted into it.
fn assert_all_load(bundles: &[Bundle]) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let anchor = block("CERTIFICATE", &root(&format!("{P256} -subj /CN=anchor"), "basicConstraints=CA:TRUE"));
    fs::write(folder.join("anchor.pem"), &anchor).unwrap();
    let files: Vec<_> = (0..bundles.len()).map(|index| format!("{index}.pem")).collect();
    for (file, bundle) in files.iter().zip(bundles) {
        fs::write(folder.join(file), &bundle.text).unwrap();
        // `verify` needs a certificate that passes, so the CAfile has one more.
        fs::write(folder.join("ca.pem"), format!("{}{anchor}", bundle.text)).unwrap();
        run(folder, "openssl verify -CAfile ca.pem anchor.pem");
        let listed = run(folder, &format!("openssl storeutl -noout -certs {file}"));
        assert_eq!(listed.lines().last(), Some(format!("Total found: {}", bundle.count()).as_str()), "OpenSSL");
    }
    fs::write(folder.join("Certificates.java"), JAVA_READER).unwrap();
    fs::write(folder.join("certificates.go"), GO_READER).unwrap();
    let counts: Vec<_> = bundles.iter().map(|bundle| bundle.count().to_string()).collect();
    for reader in ["java Certificates.java", "go run certificates.go"] {
        let printed = run(folder, &format!("{reader} {}", files.join(" ")));
        assert_eq!(printed.lines().collect::<Vec<_>>(), counts, "{reader}");
    }
}

#[test]
fn honest_certificates_are_accepted_and_load_everywhere() {
    let bundle = Bundle::merge("CERTIFICATE", &HONEST);
    for (der, accepted) in HONEST.iter().zip(&bundle.accepted) {
        assert!(accepted, "this was rejected:\n{}", block("CERTIFICATE", der));
    }
    assert_all_load(&[bundle]);
}

#[test]
fn damaged_certificates_that_are_accepted_load_everywhere() {
    let mut bundles = Vec::new();
    for seed in 0..5 {
        let mut rng = Rng::with_seed(seed);
        // Equal blocks are written once, which would spoil the count.
        let distinct: BTreeSet<_> = HONEST.iter().cycle().take(600).map(|der| damaged(der, &mut rng)).collect();
        let blocks: Vec<_> = distinct.into_iter().filter(|der| !HONEST.contains(der)).collect();
        let bundle = Bundle::merge("CERTIFICATE", &blocks);
        assert!(bundle.count() > blocks.len() / 10, "seed {seed}: only {} were accepted", bundle.count());
        bundles.push(bundle);
    }
    assert_all_load(&bundles);
}

#[test]
fn sound_certificates_that_go_or_java_refuses_are_rejected() {
    let refused = [
        root(&format!("{P256} -pkeyopt ec_param_enc:explicit"), ""),
        root("-newkey ec -pkeyopt ec_paramgen_curve:secp256k1", ""),
        root(&format!("{P256} -set_serial -1"), ""),
        root(&format!("{P256} -subj /"), ""),
        root(P256, "subjectKeyIdentifier=critical,hash"),
        root(P256, "subjectAltName=critical,URI:no-scheme"),
        root(P256, "nameConstraints=permitted;IP:10.0.0.0/255.0.255.0"),
    ];
    assert_eq!(Bundle::merge("CERTIFICATE", &refused).accepted, [false; 7]);
}

#[test]
fn labels_that_go_skips_are_rejected() {
    for label in ["TRUSTED CERTIFICATE", "X509 CERTIFICATE"] {
        assert_eq!(Bundle::merge(label, &[root(P256, "")]).accepted, [false], "{label}");
    }
}
