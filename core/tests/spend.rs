//! The spend rules as a program in Rust meets them.

use runcore::ErrorCode;
use runcore::json::ToJson;
use runcore::spend::{Calls, Dimension, Entry, NewCall, Prices, Query, Rollup, Tokens};
use runcore::time::{Clock, Zone};

const CLOCK: Clock = Clock { now: 0.0, zone: Zone::UTC };

fn line(call: &NewCall) -> runcore::Result<Vec<u8>> {
    Entry::parse(&serde_json::to_vec(call).unwrap())?.line(1_795_176_000_000.0)
}

fn ledger() -> Vec<u8> {
    let tokens = Tokens { input: 9, ..Tokens::default() };
    let priced = NewCall { cost: Some(0.25), tag: Some("nightly".into()), ..NewCall::of_tokens("large", tokens) };
    [line(&priced).unwrap(), line(&NewCall::of_tokens("small", tokens)).unwrap(), b"torn".to_vec()].concat()
}

#[test]
fn answers_come_back_from_json_as_they_were() {
    for by_each in [vec![], vec![Dimension::Tag, Dimension::Month]] {
        let query = Query { by_each, budget: Some(1.0), ..Query::default() };
        let rollup = query.rollup(&ledger(), b"", &Prices::default(), &CLOCK).unwrap();
        assert_eq!((rollup.total.amount, rollup.total.tokens.input, rollup.groups.len()), (0.25, 18, 2));
        assert_eq!(serde_json::from_str::<Rollup>(&serde_json::to_string(&rollup).unwrap()).unwrap(), rollup);
        assert_eq!(serde_json::from_str::<Rollup>(&rollup.to_json()).unwrap(), rollup);
    }
    let calls = Query::default().calls(&ledger(), b"", &Prices::default(), &CLOCK).unwrap();
    assert_eq!(Vec::from_iter(calls.calls.iter().map(|call| call.amount)), [Some(0.25), None]);
    assert_eq!(serde_json::from_str::<Calls>(&serde_json::to_string(&calls).unwrap()).unwrap(), calls);

    let indented = serde_json::to_string_pretty(&serde_json::to_value(&calls).unwrap()).unwrap();
    let call = serde_json::from_str::<Calls>(&indented).unwrap().calls.remove(0);
    assert_eq!((call.amount, call.tokens), (Some(0.25), calls.calls[0].tokens));
}

#[test]
fn a_cost_that_is_not_a_number_is_refused() {
    let error = line(&NewCall { cost: Some(f64::NAN), ..NewCall::default() }).unwrap_err();
    assert!(error.to_string().starts_with("row.cost:"), "{error}");
}

#[test]
fn a_usage_is_priced_or_else_refused_for_want_of_the_list() {
    let usage = serde_json::json!({ "input_tokens": 1000, "output_tokens": 200 });
    let line = line(&NewCall::of_usage("claude-haiku-4-5", usage));
    if cfg!(feature = "price-list") {
        let rollup = Query::default().rollup(&line.unwrap(), b"", &Prices::default(), &CLOCK).unwrap();
        assert_eq!(rollup.total.amount, 0.002);
    } else {
        assert!(line.unwrap_err().to_string().contains("price-list"));
    }
}

#[test]
#[cfg(feature = "price-list")]
fn the_usage_of_geminis_sdk_for_python_is_read() {
    let usage = serde_json::json!({
        "prompt_token_count": 500,
        "cached_content_token_count": 400,
        "candidates_token_count": 20,
        "thoughts_token_count": null,
        "total_token_count": 520,
    });
    let line = line(&NewCall::of_usage("gemini-2.5-pro", usage)).unwrap();
    let total = Query::default().rollup(&line, b"", &Prices::default(), &CLOCK).unwrap().total;
    assert_eq!((total.tokens.counts(), total.unpriced_calls), ([100, 20, 0, 400, 0], 0));
}

#[test]
fn a_zone_other_than_the_clocks_is_refused() {
    let in_zone = |name: &str| {
        let query = Query { time_zone: Some(name.into()), ..Query::default() };
        query.rollup(&ledger(), b"", &Prices::default(), &CLOCK).map_err(|error| error.code())
    };
    assert_eq!(in_zone("utc").unwrap().time_zone, "UTC");
    assert_eq!(in_zone("Asia/Tokyo").unwrap_err(), ErrorCode::InvalidArgument);
}
