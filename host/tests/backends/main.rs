//! The conformance suite, on the backends of this crate.

mod suite;

use std::sync::Arc;

use runcore_host::Context;
use runcore_host::backend::{Folder, Memory};

mod folder {
    use super::*;

    conformance!(|case: suite::Case| {
        let home = tempfile::tempdir().unwrap();
        case(&|| Arc::new(Folder::new(home.path(), None, &Context::default()).unwrap()));
    });
}

mod memory {
    use super::*;

    conformance!(|case: suite::Case| {
        let memory = Memory::default();
        case(&|| Arc::new(memory.clone()));
    });
}

#[cfg(not(feature = "postgres"))]
#[test]
fn a_build_without_postgres_refuses_a_url() {
    let error = runcore_host::Recorder::open("postgres://me:s3cret@127.0.0.1/records", Default::default()).unwrap_err();
    assert!(error.to_string().contains("feature `postgres`"), "{error}");
    assert!(!format!("{error:?}").contains("s3cret"));
    assert!(!std::path::Path::new("postgres:").exists());
}
