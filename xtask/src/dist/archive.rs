//! Archives that depend on their contents alone: no time, no owner.

use std::io::{self, Write as _};

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest as _, Sha256};

pub const PROGRAM: u32 = 0o755;
pub const DATA: u32 = 0o644;

/// Takes each file's path, mode and content.
pub fn tar<'a>(files: impl IntoIterator<Item = (&'a str, u32, &'a [u8])>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, mode, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content)?;
    }
    archive.into_inner()
}

pub fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Each file's mode and content, by its path.
#[cfg(test)]
pub fn unpack(archive: impl io::Read) -> std::collections::BTreeMap<String, (u32, Vec<u8>)> {
    let file = |entry: io::Result<tar::Entry<_>>| {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        io::copy(&mut entry, &mut content).unwrap();
        (entry.path().unwrap().display().to_string(), (entry.header().mode().unwrap(), content))
    };
    tar::Archive::new(archive).entries().unwrap().map(file).collect()
}
