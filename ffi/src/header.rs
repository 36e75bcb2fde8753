//! Keeps `include/runcore.h` equal to what cbindgen makes of this crate.

use std::{env, fs};

use cbindgen::{Builder, Config, DocumentationStyle, Language, Style};

fn generate() -> String {
    let mut config = Config {
        language: Language::C,
        header: Some(include_str!("preamble.h").trim_end().into()),
        include_guard: Some("RUNCORE_H".into()),
        no_includes: true,
        sys_includes: ["stdbool.h", "stddef.h", "stdint.h"].map(String::from).into(),
        after_includes: Some(format!(
            "\n#define RUNCORE_VERSION \"{}\"\n\n{}",
            env!("CARGO_PKG_VERSION"),
            include_str!("handles.h").trim_end()
        )),
        cpp_compat: true,
        usize_is_size_t: true,
        style: Style::Type,
        documentation_style: DocumentationStyle::C99,
        line_length: 120,
        ..Config::default()
    };
    config.export.rename.extend([("Utf8".into(), "const char*".into()), ("Bytes".into(), "const void*".into())]);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs");
    let mut header = Vec::new();
    Builder::new().with_config(config).with_src(source).generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap().replace("char* ", "char *").replace("void* ", "void *")
}

#[test]
fn the_header_is_what_cbindgen_writes() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../include/runcore.h");
    let header = generate();
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(path, &header).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == header, "stale: run `UPDATE_HEADER=1 cargo test -p runcore-ffi`");
}
