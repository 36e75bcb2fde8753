//! How a run or a merge turned out.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::choice::words;
use crate::verdict::Finality;
use crate::{Text, text};

/// Gives an enum its words, where the case `Other` holds any that are not listed.
macro_rules! open_words {
    ($type:ident { $($word:literal => $value:ident),+ $(,)? }) => {
        impl $type {
            /// The word for it in the log, as WTF-8.
            pub fn as_bytes(&self) -> &[u8] {
                match self {
                    $(Self::$value => $word.as_bytes(),)+
                    Self::Other(word) => word,
                }
            }

            /// The same word as a Rust string.
            pub fn to_str(&self) -> Cow<'_, str> {
                text::lossy(self.as_bytes())
            }
        }

        impl From<Text> for $type {
            fn from(word: Text) -> Self {
                $(if word == $word {
                    return Self::$value;
                })+
                Self::Other(word)
            }
        }

        impl From<&str> for $type {
            fn from(word: &str) -> Self {
                Text::from(word).into()
            }
        }

        impl From<$type> for Text {
            fn from(value: $type) -> Self {
                Self::from_wtf8(value.as_bytes())
            }
        }

        impl PartialEq<&str> for $type {
            fn eq(&self, word: &&str) -> bool {
                self.as_bytes() == word.as_bytes()
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.to_str().fmt(f)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$value => serializer.serialize_str($word),)+
                    Self::Other(word) => word.serialize(serializer),
                }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Text::deserialize(deserializer).map(Self::from)
            }
        }

        $crate::prints_as_serialized!($type);
    };
}

/// How a run turned out. For a run that made a change, this is the verdict of its merge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RunResult {
    /// Its change has merged.
    Changed,
    /// Its change waits for a verdict.
    Queued,
    /// Its change was given up.
    Rejected,
    /// It succeeded, and changed nothing.
    NoChange,
    /// It had nothing to do.
    Skipped,
    /// It was cancelled.
    UserAborted,
    /// It refused its task.
    Refused,
    /// It failed.
    Error,
    /// Its owner died.
    Aborted,
    /// It stopped after its time had run out.
    TimedOut,
    /// It stopped after its budget had run out.
    OverBudget,
    /// Another writer's word, or the reason why the latest attempt to merge failed.
    Other(Text),
}

open_words!(RunResult {
    "changed" => Changed,
    "queued" => Queued,
    "rejected" => Rejected,
    "no_change" => NoChange,
    "skipped" => Skipped,
    "user_aborted" => UserAborted,
    "refused" => Refused,
    "error" => Error,
    "aborted" => Aborted,
    "timed_out" => TimedOut,
    "over_budget" => OverBudget,
});

impl RunResult {
    /// Its class.
    pub fn class(&self) -> Class {
        Standing::of(Some(self.as_bytes())).class()
    }
}

/// How an attempt to merge turned out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// The change has merged.
    Changed,
    /// The change was given up.
    Rejected,
    /// The attempt failed for this reason, such as `merge_conflict`, and may be made again.
    Other(Text),
}

open_words!(Verdict { "changed" => Changed, "rejected" => Rejected });

impl Verdict {
    /// Whether it ends the merge.
    pub fn is_final(&self) -> bool {
        Finality::of(Some(self.as_bytes())) == Finality::Final
    }
}

/// What kind of result a run had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Its change merged, or waits to.
    Changes,
    /// It succeeded without a change, was skipped, or was stopped by its user.
    None,
    /// It refused its task.
    Refused,
    /// Anything else.
    Problems,
}

words!(Class { "changes" => Changes, "merged" => Changes, "none" => None, "refused" => Refused, "problems" => Problems });

/// As much of a result as sums tell apart.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash, Serialize)]
pub(super) enum Standing {
    Merged,
    Pending,
    Unchanged,
    Cancelled,
    Refused,
    Problem,
}

impl Standing {
    pub fn of(result: Option<&[u8]>) -> Self {
        match result.unwrap_or_default() {
            b"changed" | b"merged" => Self::Merged,
            b"queued" => Self::Pending,
            b"no_change" | b"skipped" => Self::Unchanged,
            b"user_aborted" | b"cancelled" | b"canceled" => Self::Cancelled,
            b"refused" => Self::Refused,
            word if means_success(word) => Self::Unchanged,
            _ => Self::Problem,
        }
    }

    pub fn class(self) -> Class {
        match self {
            Self::Merged | Self::Pending => Class::Changes,
            Self::Unchanged | Self::Cancelled => Class::None,
            Self::Refused => Class::Refused,
            Self::Problem => Class::Problems,
        }
    }
}

/// Whether a result or status is one of the usual words for success, in any case.
fn means_success(word: &[u8]) -> bool {
    const WORDS: [&str; 10] =
        ["ok", "success", "successful", "succeeded", "complete", "completed", "done", "finished", "pass", "passed"];
    WORDS.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// Whether a run that ended with this result spent its money in vain.
pub(crate) fn wastes_spend(result: Option<&[u8]>) -> bool {
    matches!(Standing::of(result), Standing::Cancelled | Standing::Problem)
}
