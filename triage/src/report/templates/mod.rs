//! The templates, through which every value passes escaped.

use anyhow::Result;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use super::words;

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!($name))),*] };
}

pub fn fill(template: &str, values: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.add_filter("code_spans", |prose: &str| Value::from_serialize(words::code_spans(prose)));
    environment.add_filter("duration", duration);
    environment.add_global("version", env!("CARGO_PKG_VERSION"));
    environment.set_loader(|name| {
        let sources =
            embedded!("junit.xml", "frame.html", "finding.html", "report.html", "batch.html", "style.css");
        Ok(sources.iter().find(|(known, _)| *known == name).map(|(_, source)| (*source).to_owned()))
    });
    Ok(environment.get_template(template)?.render(values)?)
}

fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..1.0 => format!("{:.0} µs", milliseconds * 1e3),
        ..1e3 => format!("{milliseconds:.1} ms"),
        _ => format!("{:.2} s", milliseconds / 1e3),
    }
}
