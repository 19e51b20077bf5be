//! Prepares what the command carries inside it.

mod libraries;

use std::error::Error;
use std::path::{Path, PathBuf};

use self::rules::prefilter::Prefilter;

#[path = "../src/cause.rs"]
#[allow(dead_code, reason = "only the names are needed here")]
mod cause;

#[path = "../src/rules"]
#[allow(dead_code, reason = "the command uses the rest of these modules")]
mod rules {
    pub mod anchor;
    pub mod file;
    mod pattern;
    pub mod prefilter;
    mod rule;
}

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    embed_rules(&out)?;
    libraries::embed(&out)
}

/// Checks the built-in rules and fills the prefilter for their anchors, so that the command starts without parsing any.
fn embed_rules(out: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let checked = rules::file::read_folder(Path::new("rules"), 0).map_err(|error| error.to_string())?;
    let (mut anchors, mut json, mut offsets) = (Vec::new(), String::new(), vec![0]);
    for rule in checked {
        anchors.extend(rule.anchors);
        json += &serde_json::to_string(&(rule.rule, rule.words))?;
        offsets.push(json.len());
    }
    let Prefilter { anchors, filter, heads, entries, skips_numbers } = Prefilter::new(anchors);
    let code = format!(
        "pub const PREFILTER: Prefilter = Prefilter {{ anchors: Cow::Borrowed(&{anchors:?}), \
         filter: Cow::Borrowed(&{filter:?}), heads: Cow::Borrowed(&{heads:?}), \
         entries: Cow::Borrowed(&{entries:?}), skips_numbers: {skips_numbers} }};\n\
         pub static RULES: &str = {json:?};\n\
         pub static OFFSETS: &[usize] = &{offsets:?};\n"
    );
    Ok(std::fs::write(out.join("rules.rs"), code)?)
}
