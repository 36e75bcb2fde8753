//! Where other programs keep the files that the command can read, relative to the folder that a user would name.

/// In a tumwater project, and in its `.tumwater` folder.
pub const LOG_FOLDERS: &[&str] = &[".tumwater/log", "log"];

/// In the home of an amicus user, and in a tumwater project.
pub const LEDGER_FOLDERS: &[&str] = &[".config/amicus", ".tumwater/log"];

/// In a tumwater project.
pub const INDEX_FOLDERS: &[&str] = &[".tumwater/log"];
