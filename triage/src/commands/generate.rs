use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Command, FURTHER_HELP};
use crate::cause::Cause;

/// Where each shell looks, under a `share` folder.
const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "fabtrace"),
    (Shell::Zsh, "zsh/site-functions", "_fabtrace"),
    (Shell::Fish, "fish/vendor_completions.d", "fabtrace.fish"),
];

/// Write the man pages, and completions for bash, zsh and fish
#[derive(clap::Args)]
pub struct Generate {
    /// Where they go, such as ~/.local/share
    #[arg(value_name = "SHARE")]
    share: PathBuf,
}

impl Generate {
    pub fn run(self) -> Result<ExitCode> {
        self.write().with_context(|| format!("cannot write under {}", self.share.display()))?;
        Ok(ExitCode::SUCCESS)
    }

    fn write(&self) -> io::Result<()> {
        let folder = |name| {
            let folder = self.share.join(name);
            fs::create_dir_all(&folder).map(|()| folder)
        };
        let pages = folder("man/man1")?;
        clap_mangen::generate_to(Command::command().after_help(None::<&str>), &pages)?;
        File::options().append(true).open(pages.join("fabtrace.1"))?.write_all(sections().as_bytes())?;
        for (shell, place, name) in COMPLETIONS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut public_commands(), "fabtrace", &mut script);
            script.extend(further_completions(shell).bytes());
            fs::write(folder(place)?.join(name), script)?;
        }
        Ok(())
    }
}

/// The generator offers hidden commands too.
fn public_commands() -> clap::Command {
    let all = Command::command();
    let public = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    clap::Command::new("fabtrace").version(env!("CARGO_PKG_VERSION")).subcommands(public)
}

/// What the generator leaves out: it knows no positional argument under fish, and no command under bash.
fn further_completions(shell: Shell) -> String {
    match shell {
        Shell::Fish => {
            let causes: Vec<_> = Cause::ALL.iter().map(|cause| cause.name()).collect();
            format!(
                "complete -c fabtrace -n '__fish_seen_subcommand_from explain' -f -a '{}'\n\
                 complete -c fabtrace -n '__fish_seen_subcommand_from run' -a '(__fish_complete_command)'\n",
                causes.join(" ")
            )
        }
        Shell::Bash => include_str!("run-completion.bash").to_owned(),
        _ => String::new(),
    }
}

/// The further help as sections of a man page. Filling would ruin its columns.
fn sections() -> String {
    let line = |line: &str| match line.strip_suffix(':') {
        Some(title) => format!(".SH {}\n.nf\n", title.to_uppercase()),
        None => format!("{}\n", line.trim_start().replace('-', r"\-")),
    };
    FURTHER_HELP.lines().map(line).collect()
}
