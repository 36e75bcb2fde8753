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
