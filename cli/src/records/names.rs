//! The run that a user means by the start of an id, or by a role and a number.

use runcore_host::{History, Registry, Text};

use crate::exit::{Failure, Result};

/// The id of the run with this name, if there is one.
pub fn find_id(name: &Text, registry: &Registry, history: &History) -> Result<Option<Text>> {
    // A run in the index is what is usually meant, and is found without a look at the log.
    let listed = registry.list(&Default::default())?.into_iter().map(|run| run.row.id);
    match only_id(name, listed.filter(|id| id.starts_with(name)).collect())? {
        Some(id) => Ok(Some(id)),
        None => only_id(name, history.find_ids(name)?),
    }
}

pub fn unknown_run(name: &Text) -> Failure {
    Failure::new(format!("there is no run {name}; give the start of an id, or a role and a number such as feature#12"))
}

/// The one of some matching ids that a name means.
pub fn only_id(name: &Text, mut matches: Vec<Text>) -> Result<Option<Text>> {
    if matches.contains(name) {
        return Ok(Some(name.clone()));
    }
    matches.sort_unstable();
    matches.dedup();
    if matches.len() > 1 {
        let some: Vec<String> = matches.iter().take(3).map(Text::to_string).collect();
        return Err(Failure::new(format!("{name} is ambiguous: it fits ids such as {}", some.join(", "))));
    }
    Ok(matches.pop())
}
