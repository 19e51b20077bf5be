//! From any bytes to a report, as `fabtrace triage` goes, and what must hold of every report.

use std::io::Write;
use std::sync::LazyLock;

use fabtrace_triage::analysis::Analysis;
use fabtrace_triage::readers::text::Reader;
use fabtrace_triage::readers::{Input, Options};
use fabtrace_triage::report::{Format, Names, Report, redact};
use fabtrace_triage::symbols::Search;
use indicatif::ProgressBar;
use serde_json::Value;
use tempfile::NamedTempFile;

/// The default search asks no server.
static OPTIONS: LazyLock<Options> = LazyLock::new(|| Options {
    search: Search::default(),
    text: Reader::default(),
    progress: ProgressBar::hidden(),
});
static TEMPLATES: LazyLock<String> =
    LazyLock::new(|| crate::texts_under("triage/src/report/templates").collect());

/// The JSON report, or `None` if the input is refused, which needs a reason.
pub fn triage(bytes: &[u8]) -> Option<Value> {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let inputs = [Input::Copy("input".into(), file)];
    let mut analysis = Analysis::new(&OPTIONS);
    analysis.read(&inputs[0]);
    let has_reason = !analysis.problems.is_empty();

    // One further format for each input keeps the fuzzer quick.
    let choice = bytes.iter().fold(0, |all, byte| all ^ usize::from(*byte));
    let format = [Format::Text, Format::Markdown, Format::Junit, Format::Html][choice % 4];
    let Some(mut report) = analysis.report(Vec::new(), (format == Format::Html).then_some(&inputs)) else {
        assert!(has_reason);
        return None;
    };
    let json: Value = serde_json::from_str(&report.render(Format::Json, None).unwrap()).unwrap();
    assert_eq!(json["schema"], 1);
    assert_ne!(json["verdict"]["summary"].as_str().unwrap(), "");
    if choice % 32 < 4 {
        redact(&mut report, Names::default()).unwrap();
    }
    input_stays_text(&report, format);
    Some(json)
}

fn input_stays_text(report: &Report, format: Format) {
    let mut output = report.render(format, Some(60)).unwrap();
    match format {
        Format::Text => output = without_colours(&output),
        Format::Junit => drop(roxmltree::Document::parse(&output).unwrap()),
        Format::Html => {
            for rest in output.split('<').skip(1) {
                let tag = rest.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap();
                assert!(TEMPLATES.contains(&format!("<{tag}")), "the input made a tag: <{rest}");
            }
        }
        Format::Json | Format::Markdown => {}
    }
    assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output:?}");
}

fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next();
    let rest = pieces.map(|piece| {
        piece
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix('m')
            .expect("only colours are set")
    });
    first.into_iter().chain(rest).collect()
}
