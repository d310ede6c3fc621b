//! Reads the files, folders and standard input that `-f` names, and parses them into [`Manifests`].

use std::{
    fs, io,
    path::{Path, PathBuf},
    rc::Rc,
};

use cmmc_shared::format::document::{self, Node};
use walkdir::WalkDir;

use super::{Origin, manifests::Manifests, unparsable};
use crate::error::{Error, Result, root_cause};

#[derive(clap::Args)]
pub struct Files {
    /// Manifests: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., value_delimiter = ',')]
    paths: Vec<PathBuf>,
    /// Read subfolders too
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Files {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Other paths, which are read in the same way.
    pub fn at(&self, paths: &[PathBuf]) -> Self {
        Self { paths: paths.to_vec(), recursive: self.recursive }
    }

    /// `namespace` is for the objects that name none.
    pub fn read(&self, namespace: &str) -> Result<Manifests> {
        let mut manifests = Manifests::default();
        for path in self.expand()? {
            add_file(&mut manifests, &name_of(&path), &text(&path)?, namespace)?;
        }
        Ok(manifests)
    }

    /// A file that is named is always read. In a folder, as with kubectl, only those with a manifest's ending are.
    fn expand(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.paths {
            if !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            for entry in WalkDir::new(path).max_depth(if self.recursive { usize::MAX } else { 1 }).sort_by_file_name() {
                let file = entry.map_err(|error| unreadable(&path.display().to_string(), &error))?.into_path();
                if file.is_file() && has_manifest_extension(&file) {
                    files.push(file);
                }
            }
        }
        Ok(files)
    }
}

/// Adds the manifests in the text of one file.
pub fn add_file(manifests: &mut Manifests, file: &str, text: &str, namespace: &str) -> Result<()> {
    let text = Rc::<str>::from(text);
    for node in parse(file, text.to_string(), &mut manifests.warnings)?.into_iter().filter(|node| !node.is_null()) {
        manifests.add(&Origin { file: file.into(), text: text.clone(), node }, None, namespace)?;
    }
    Ok(())
}

pub fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

/// The text of a file, or of standard input for `-`.
pub fn text(path: &Path) -> Result<String> {
    let text = if path == Path::new("-") { io::read_to_string(io::stdin()) } else { fs::read_to_string(path) };
    text.map_err(|error| unreadable(&name_of(path), &error))
}

fn parse(file: &str, mut text: String, warnings: &mut Vec<String>) -> Result<Vec<Node>> {
    // kubectl ends the last line of a file, so a block there has a newline when it reaches the cluster.
    if !text.ends_with('\n') {
        text.push('\n');
    }
    let documents = document::parse_saved(&text)
        .or_else(|_| document::parse_saved(&unparsable::skip_unrelated(file, &text, warnings)));
    documents.map_err(|mut problem| {
        // The key may be a line of a Secret's content, and a file that does not parse has no kind to go by.
        if text.contains("Secret") && problem.detail.starts_with("duplicate key") {
            problem.detail = "duplicate key".into();
        }
        let message = format!("{file}:{}: {}", problem.line.unwrap_or(1), problem.detail);
        Error::new(message, "correct the YAML at that line, or just before it")
    })
}

fn unreadable(file: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    Error::new(
        format!("cannot read {file}: {}", root_cause(error)),
        "name UTF-8 files, folders, or - for standard input",
    )
}
