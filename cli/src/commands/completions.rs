use clap::Args;
use clap_complete::Shell;

use crate::exit::{Result, Status};
use crate::{output, usage};

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Examples:
  runcore completions bash > ~/.local/share/bash-completion/completions/runcore
  runcore completions fish > ~/.config/fish/completions/runcore.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Result<Status> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut usage::grammar(), "runcore", &mut script);
        output::print(&String::from_utf8_lossy(&script))?;
        Ok(Status::DONE)
    }
}
