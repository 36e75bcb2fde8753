//! The flags of `tumwater history`, and its words for those that are wrong.

use super::command::Shape;
use super::format::without_controls;
use super::{By, CLASSES, Command, Mode};
use crate::event::legacy;
use crate::hash::OrderedSet;
use crate::history::Class;
use crate::json::{BOM, ToJson, Value, push_number};
use crate::time::{DAY, UNITS, parse_duration};
use crate::{Text, text};

pub(super) const GREP_MISSING: &str = "history --grep needs a pattern";
pub(super) const RESULT_MISSING: &str = "history --result needs a value";
pub(super) const MODEL_MISSING: &str = "history --model needs a model selector";
pub(super) const BY_MISSING: &str = "history --by needs role or model";

const ROLE_IDS: [&str; 18] = [
    "feature",
    "bugfix",
    "plan",
    "readme",
    "organize",
    "coverage",
    "clean",
    "dedupe",
    "perf",
    "qa",
    "ci",
    "selfcheck",
    "feedback",
    "security",
    "robustness",
    "improve",
    "steward",
    "director",
];
pub(super) const DEFAULT_ROWS: u64 = 20;
pub(super) const MOST_ROWS: u64 = 200;

/// Why the command will not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(Vec<u8>);

impl Refusal {
    /// The line for standard error.
    pub fn line(&self) -> Vec<u8> {
        without_controls(&[b"tumwater: ", &*self.0, b"\n"].concat())
    }
}

impl<T: AsRef<str>> From<T> for Refusal {
    fn from(message: T) -> Self {
        Self(message.as_ref().into())
    }
}

fn refuse_if(wrong: bool, message: &str) -> Result<(), Refusal> {
    if wrong { Err(message.into()) } else { Ok(()) }
}

/// The arguments, less the value of `--grep`.
struct Arguments<'a>(Vec<&'a Text>);

impl<'a> Arguments<'a> {
    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|&argument| argument == flag)
    }

    /// If the flag is there, what `parse` makes of the token after it.
    fn value<T>(
        &self,
        flag: &str,
        parse: impl FnOnce(Option<&'a Text>) -> Result<T, Refusal>,
    ) -> Result<Option<T>, Refusal> {
        let Some(at) = self.0.iter().position(|&argument| argument == flag) else { return Ok(None) };
        parse(self.0.get(at + 1).copied()).map(Some)
    }
}

impl Command {
    /// Reads the flags. `role_ids` replaces the valid roles; without it, `config` is asked for `tumwater.json`.
    /// The order of the checks decides which of several mistakes is named.
    pub fn parse(
        arguments: &[Text],
        role_ids: Option<Vec<Text>>,
        config: impl FnOnce() -> Option<Vec<u8>>,
    ) -> Result<Self, Refusal> {
        let mut flags = Arguments(arguments.iter().collect());
        let grep =
            flags.value("--grep", |raw| raw.filter(|raw| !raw.is_empty()).cloned().ok_or(GREP_MISSING.into()))?;
        if let Some(at) = arguments.iter().position(|argument| argument == "--grep") {
            flags.0.remove(at + 1);
        }
        let is_summary = flags.has("--summary");
        let json = flags.has("--json");
        let mode = match flags.has("-f") || flags.has("--follow") {
            false => Mode::Once,
            true if is_summary => Mode::LiveSummary,
            true => Mode::Follow,
        };
        refuse_if(
            mode != Mode::Once && flags.has("--since"),
            "history --since cannot be combined with -f/--follow (follow means \"from now on\"; --since shows a bounded past window)",
        )?;
        let window = parse_window(&flags)?;
        let grouping = || flags.value("--by", |raw| parse_grouping(raw, is_summary));
        if mode == Mode::LiveSummary {
            refuse_if(
                json,
                "history --summary --json prints one document; -f/--follow repaints a live view — drop one of them",
            )?;
            grouping()?;
        }
        let shape = match window {
            Some(window) => window,
            None => Shape::Last(flags.value("-n", parse_count)?.unwrap_or(DEFAULT_ROWS)),
        };
        let roles =
            flags.value("--role", |raw| parse_roles(raw, &role_ids.unwrap_or_else(|| valid_roles(config()))))?;
        let classes = flags.value("--result", parse_classes)?;
        let models = flags.value("--model", parse_models)?;
        let by = if mode == Mode::Follow { None } else { grouping()? };
        let summary = is_summary.then_some(by.unwrap_or(By::Role));
        Ok(Self { mode, shape, json, summary, roles, grep, classes, models })
    }
}

fn parse_window(flags: &Arguments) -> Result<Option<Shape>, Refusal> {
    let since = flags.value("--since", |raw| parse_span("--since", raw))?;
    let until = flags.value("--until", |raw| parse_span("--until", raw))?;
    match (since, until) {
        (None, Some(_)) => Err("history --until requires --since".into()),
        (None, None) => Ok(None),
        (Some(since), Some(until)) if until >= since => {
            Err(format!("history --until ({}) must be shorter than --since ({})", echo(until), echo(since)).into())
        }
        _ if flags.has("-n") => {
            Err("history --since cannot be combined with -n (a count and a window are rival shapes)".into())
        }
        (Some(since), until) => Ok(Some(Shape::Window { since, until })),
    }
}

fn parse_span(flag: &str, raw: Option<&Text>) -> Result<f64, Refusal> {
    refuse_flag_as_value(&format!("history {flag}"), raw)?;
    let raw = raw.ok_or_else(|| format!("history {flag} needs a value"))?;
    match parse_duration(raw, 1.0) {
        None => {
            Err(format!("history {flag} needs a duration like 45s, 90m, 1h30m, or 2d (got {})", raw.to_json()).into())
        }
        Some(ms) if ms > 7.0 * DAY => Err(format!("history {flag} is capped at 7d (got {})", echo(ms)).into()),
        Some(ms) => Ok(ms),
    }
}

/// A duration in one unit if it is a whole number of days, hours or minutes, and otherwise in parts.
pub(super) fn echo(mut ms: f64) -> String {
    let first = UNITS[..3].iter().position(|(_, size)| ms % size == 0.0).unwrap_or(0);
    let mut out = Vec::new();
    for &(unit, size) in &UNITS[first..] {
        if ms >= size {
            push_number(&mut out, (ms / size).floor());
            out.push(unit);
        }
        ms %= size;
    }
    text::lossy(&out).into_owned()
}

fn parse_count(raw: Option<&Text>) -> Result<u64, Refusal> {
    refuse_flag_as_value("-n", raw)?;
    let raw = raw.ok_or("-n needs a value")?;
    let is_plain_safe_integer = |&count: &u64| count < 1 << 53 && raw.iter().all(u8::is_ascii_digit);
    match raw.to_str().parse().ok().filter(is_plain_safe_integer) {
        Some(count @ 1..=MOST_ROWS) => Ok(count),
        None | Some(0) => Err(format!("-n needs a positive integer (got {})", raw.to_json()).into()),
        Some(_) => Err(format!("-n must be between 1 and {MOST_ROWS} (got {})", raw.to_json()).into()),
    }
}

/// The items of a list with commas, trimmed, and without the empty ones.
fn pieces(raw: Option<&Text>) -> impl Iterator<Item = &[u8]> {
    raw.into_iter().flat_map(|raw| raw.split(|&byte| byte == b',')).map(text::trim).filter(|piece| !piece.is_empty())
}

fn distinct<T: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>, if_none: &str) -> Result<Vec<T>, Refusal> {
    let items = OrderedSet::from_iter(items);
    refuse_if(items.is_empty(), if_none)?;
    Ok(items.into_iter().collect())
}

fn valid_roles(config: Option<Vec<u8>>) -> Vec<Text> {
    let config = config.and_then(|json| Value::parse(json.strip_prefix(BOM).unwrap_or(&json))).unwrap_or_default();
    let custom =
        ["customRoles", "customLoops"].iter().filter_map(|key| config.get(key)).find(|list| **list != Value::Null);
    let custom = if let Some(Value::Array(roles)) = custom { &roles[..] } else { &[] };
    let names = custom.iter().filter_map(|role| role.get("name")?.as_text()).filter(|name| !name.is_empty());
    ROLE_IDS.into_iter().map(Text::from).chain(names.cloned()).collect()
}

fn parse_roles(raw: Option<&Text>, valid: &[Text]) -> Result<Vec<Text>, Refusal> {
    refuse_flag_as_value("--role", raw)?;
    let current = |id| Text::from_wtf8(legacy::renamed_role(id).map_or(id, str::as_bytes));
    let roles = distinct(pieces(raw).map(current), "--role needs a role id (e.g. `--role feature`)")?;
    let Some(unknown) = roles.iter().find(|role| !valid.contains(role)) else { return Ok(roles) };
    let ids = valid.join(&b", "[..]);
    Err(Refusal([b"unknown role: ", &**unknown, b" (valid ids: ", &ids, b")", &hint(unknown, valid)].concat()))
}

fn refuse_flag_as_value(name: &str, raw: Option<&Text>) -> Result<(), Refusal> {
    let Some(raw) = raw.filter(|raw| raw.starts_with(b"--")) else { return Ok(()) };
    Err(format!("{name} needs a value (the next token {} is a flag, not a value)", raw.to_json()).into())
}

/// The name that `--result` offers for a class.
pub(super) fn flag_name(class: Class) -> &'static str {
    if class == Class::Changes { "merged" } else { class.as_str() }
}

/// The class that has this name, or has it for `--result`.
pub fn parse_class(name: &[u8]) -> Option<Class> {
    CLASSES.into_iter().find(|&class| name == class.as_str().as_bytes() || name == flag_name(class).as_bytes())
}

/// The classes that a value of `--result` names.
pub fn parse_classes(raw: Option<&Text>) -> Result<Vec<Class>, Refusal> {
    refuse_flag_as_value("history --result", raw)?;
    let class = |piece| parse_class(piece).ok_or_else(|| not_one_of("--result", piece, &CLASSES.map(flag_name)));
    distinct(pieces(raw).map(class).collect::<Result<Vec<Class>, _>>()?, RESULT_MISSING)
}

/// The models that a value of `--model` names.
pub fn parse_models(raw: Option<&Text>) -> Result<Vec<Text>, Refusal> {
    refuse_flag_as_value("history --model", raw)?;
    distinct(pieces(raw).map(Text::from_wtf8), MODEL_MISSING)
}

fn parse_grouping(raw: Option<&Text>, is_summary: bool) -> Result<By, Refusal> {
    refuse_flag_as_value("history --by", raw)?;
    let raw = raw.filter(|raw| !raw.is_empty()).ok_or(BY_MISSING)?;
    let by = By::ALL.into_iter().find(|by| raw == by.key());
    let by = by.ok_or_else(|| not_one_of("--by", raw, &By::ALL.map(By::key)))?;
    refuse_if(!is_summary, "history --by needs --summary (it picks how the summary groups runs)")?;
    Ok(by)
}

fn not_one_of(flag: &str, value: &[u8], choices: &[&str]) -> Refusal {
    let quoted = Text::from_wtf8(value).to_json();
    let problem = format!("history {flag} must be one of {} (got {quoted})", choices.join(", "));
    let choices: Vec<Text> = choices.iter().map(|&choice| choice.into()).collect();
    Refusal([problem.into_bytes(), hint(value, &choices)].concat())
}

/// The words that suggest the nearest choice, or nothing if none is near.
fn hint(value: &[u8], choices: &[Text]) -> Vec<u8> {
    let units = |text: &[u8]| text::to_utf16(&text::lowercase(text));
    let typed = units(value);
    let near = choices.iter().filter_map(|choice| {
        let choice_units = units(choice);
        let distance = strsim::generic_levenshtein(&typed, &choice_units);
        (distance < 2 || (distance == 2 && typed.first() == choice_units.first())).then_some((distance, choice))
    });
    let nearest = near.min_by_key(|&(distance, _)| distance);
    nearest.map(|(_, choice)| [" — did you mean `".as_bytes(), choice, b"`?"].concat()).unwrap_or_default()
}
