//! What the fuzz targets share. They use only the public interface of `cmmc-shared`. Start them with `fuzz/run`.

pub mod format;
pub mod seeds;
pub mod world;
