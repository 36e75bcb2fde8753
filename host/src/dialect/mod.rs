//! What the Node drop-ins do with files.

pub mod amicus;
pub mod dsh;
pub mod tumwater;

/// Whether an error only says that a folder on the way is a file, which the packages take for a missing file.
fn is_absence(error: &runcore::Error) -> bool {
    error.cause().is_some_and(|cause| cause.kind() == std::io::ErrorKind::NotADirectory)
}
