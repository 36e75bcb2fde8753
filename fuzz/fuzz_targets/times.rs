//! Durations and times: any text is read or refused in any zone, and a time that is printed reads back the same.
#![no_main]

use runcore::event::{Envelope, Query};
use runcore::time::{Clock, parse_duration, to_iso};

libfuzzer_sys::fuzz_target!(|input: (f64, u8, &str)| {
    let (ms, zone, text) = input;
    let zone = runcore_host::zone(["UTC", "America/Sao_Paulo", "Pacific/Apia"][usize::from(zone % 3)]).unwrap();
    let clock = Clock { now: if to_iso(ms).is_some() { ms } else { 0.0 }, zone };
    if let Some(duration) = parse_duration(text.as_bytes(), 0.0) {
        assert!(duration >= 0.0 && text.bytes().all(|byte| b"0123456789dhms".contains(&byte)));
    }
    let _ = Query { since: Some(text.into()), until: Some(ms.into()), ..Query::default() }.plan(&clock);

    for ts in [serde_json::json!(text), serde_json::json!(ms)] {
        let event = serde_json::json!({ "type": "wake", "ts": ts }).to_string();
        let [flat, versioned] = [Envelope::Flat, Envelope::Versioned].map(|envelope| {
            let line = envelope.line(event.as_bytes(), 0.0).ok()?;
            let event = Query::default().run(&line, &clock).unwrap().0.remove(0);
            Some(event.ts().unwrap().trunc())
        });
        assert_eq!(flat, versioned);
    }
});
