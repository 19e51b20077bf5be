use super::*;

fn all(rules: &RuleSet) -> impl Iterator<Item = (usize, &Rule)> {
    (0..rules.matchers.len()).map(|number| (number, &rules.matcher(number).rule))
}

fn assert_none(problems: impl Iterator<Item = String>) {
    let problems: Vec<_> = problems.collect();
    assert!(problems.is_empty(), "{} problems:\n{}", problems.len(), problems.join("\n"));
}

fn site(text: &str) -> Result<RuleSet, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("site.toml"), text).unwrap();
    let prefix = format!("{}/", folder.path().display());
    RuleSet::built_in().with_folder(folder.path()).map_err(|error| error.to_string().replace(&prefix, ""))
}

fn ids(rules: &RuleSet, text: &str) -> Vec<String> {
    rules.scan(text.lines()).iter().map(|hit| hit.rule.id.clone()).collect()
}

fn wrap(text: &str, columns: usize) -> String {
    let mut wrapped = String::new();
    for line in text.lines() {
        let mut column = 0;
        for word in line.split_whitespace() {
            if column > 0 {
                let fits = column + 1 + word.len() <= columns;
                wrapped.push(if fits { ' ' } else { '\n' });
                column = if fits { column + 1 } else { 0 };
            }
            wrapped.push_str(word);
            column += word.len();
        }
        wrapped.push('\n');
    }
    wrapped
}

const SITE: &str = r#"component = "Licence server"

[rule.seats]
match = ['licd: {host} asked for .* but has only {count} seats: {errno}']
unless = 'retrying'
role = "cause"
cause = "resource-limit"
says = "{host} has only {count} seats"
remedies = [{ text = "Ask for {count}.", env = { SEATS = "{count}" } }]
examples = ["licd: n1 asked for 9 but has only 4 seats: Permission denied"]
"#;

#[test]
fn every_rule_matches_its_examples_and_no_counterexample() {
    let rules = RuleSet::built_in();
    assert_none(
        all(&rules).filter_map(|(n, rule)| Some(format!("{}: {}", rule.id, rules.check_examples(n).err()?))),
    );
}

#[test]
fn every_example_survives_the_wrapping_of_mail() {
    let rules = RuleSet::built_in();
    assert_none(all(&rules).flat_map(|(_, rule)| {
        let wrapped = rule.examples.iter().map(|example| wrap(example, 72));
        wrapped
            .filter(|text| !ids(&rules, text).contains(&rule.id))
            .map(|text| format!("{}: {text:?}", rule.id))
    }));
}

#[test]
fn the_prefilter_finds_every_example_in_raw_text() {
    let rules = RuleSet::built_in();
    let prefilter = rules.prefilter(&[]);
    assert_none(all(&rules).flat_map(|(_, rule)| {
        let missed = rule.examples.iter().filter(|example| prefilter.find(example.as_bytes()).is_none());
        missed.map(|example| format!("{}: {example:?}", rule.id))
    }));
}

#[test]
fn no_example_is_given_two_strong_causes() {
    let rules = RuleSet::built_in();
    let is_sure = |rule: &Rule| rule.role == Role::Cause && rule.strength == Strength::Strong;
    assert_none(all(&rules).filter(|(_, rule)| rule.role != Role::Context).flat_map(|(_, rule)| {
        let hits = rule.examples.iter().flat_map(|example| rules.scan(example.lines()));
        let rivals = hits.filter(|hit| is_sure(hit.rule) && hit.rule.cause != rule.cause);
        rivals.map(|hit| format!("{} contradicts {}", hit.rule.id, rule.id))
    }));
}

#[test]
fn every_rule_names_its_source() {
    let rules = RuleSet::built_in();
    assert_none(all(&rules).filter(|(_, rule)| rule.source.is_empty()).map(|(_, rule)| rule.id.clone()));
}

#[test]
fn a_marker_is_found_at_every_alignment_and_in_any_case() {
    let prefilter = RuleSet::built_in().prefilter(&["Zq_marker"]);
    for before in 0..80 {
        for after in [0, 1, 50] {
            let text = format!("{}zQ_MARKER{}", ".".repeat(before), ".".repeat(after));
            assert!((before..before + 9).contains(&prefilter.find(text.as_bytes()).unwrap()));
            assert_eq!(prefilter.find(text.replace('K', "X").as_bytes()), None);
        }
    }
}

#[test]
fn a_hit_carries_its_lines_and_captures() {
    let rules = site(SITE).unwrap();
    let hits = rules.scan(["", "step 1", "LICD:  Node7 asked for 9 but has", "", "only 4 seats: errno", "x"]);
    assert_eq!(hits[0].lines, 2..5);
    assert_eq!(hits[0].summary(), "Node7 has only 4 seats");
    assert_eq!(hits[0].remedies()[0].env["SEATS"], "4");
    assert!(!hits[0].facts().contains_key("errno"));
    for errno in ["13", "-13", "EACCES", "Permission denied (13)"] {
        let line = format!("licd: n1 asked for 9 but has only 4 seats: {errno}");
        assert_eq!(rules.scan([&*line])[0].facts()["errno"], "EACCES");
    }
}

#[test]
fn a_dot_crosses_a_wrap_but_not_the_end_of_a_message() {
    let rules = site(SITE).unwrap();
    let long = format!("licd: n1 asked for {} but has only 4 seats: 13", "many more seats ".repeat(9));
    assert_eq!(ids(&rules, &wrap(&long, 72)), ["site/seats"]);
    assert!(ids(&rules, "licd: n1 asked for 9 seats\nn2 wants 3 but has only 4 seats: 13").is_empty());
    assert!(ids(&rules, "licd: n1 asked for 9 but has only 4 seats: 13, retrying").is_empty());
}

#[test]
fn every_repeat_of_a_message_is_a_hit() {
    let text = "licd: n1 asked for 9 but has only 4 seats: 13\n".repeat(50);
    assert_eq!(ids(&site(SITE).unwrap(), &text).len(), 50);
}

#[test]
fn a_sites_rule_replaces_the_built_in_ones_on_its_line() {
    let line = "./probe: error while loading shared libraries: libx.so: cannot open shared object file";
    let rules = site(&format!(
        "component = 'Prologue'\n[rule.probe]\nmatch = ['probe: error while']\nrole = 'warning'\n\
         says = 'The prologue always prints this'\nexamples = ['{line}']"
    ));
    assert_eq!(ids(&RuleSet::built_in(), line), ["loader/library-not-found"]);
    assert_eq!(ids(&rules.unwrap(), line), ["site/probe"]);
}

#[test]
fn a_copy_of_a_built_in_file_loads() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ibm.toml"), include_str!("../../rules/ibm.toml")).unwrap();
    let rules = RuleSet::built_in().with_folder(folder.path()).unwrap();
    assert_eq!(ids(&rules, "/opt/ibm/spectrum_mpi/lib/libmpi_ibm.so.3"), ["ibm/banner"]);
}

#[test]
fn a_part_stands_in_patterns_and_exceptions() {
    let file = r#"component = "x"
        part = { daemon = 'licd|seatd' }
        [rule.lost]
        match = ['{@daemon}: lost its token']
        unless = '{@daemon}: lost its token again'
        role = "symptom"
        says = "x"
        examples = ['licd: lost its token', 'seatd: lost its token']
        counterexamples = ['licd', 'seatd: lost its token again']"#;
    assert!(site(file).is_ok());
    let misspelt = site(&file.replace("{ daemon", "{ demon")).err().unwrap();
    assert!(misspelt.contains("the file has no part \"daemon\""), "{misspelt}");
}

#[test]
fn a_file_saved_on_windows_loads() {
    site(&format!("\u{feff}{}", SITE.replace('\n', "\r\n"))).unwrap();
}

#[test]
fn errors_name_the_file_and_line() {
    for (good, bad, place, problem) in [
        ("role = \"cause\"", "role = cause", "site.toml:6:", ""),
        ("resource-limit", "no-seats", "site.toml:7:", "no-seats"),
        ("unless =", "until =", "site.toml:5:", "unknown field `until`"),
        ("asked for .*", "asked for (.*", "site.toml:3: rule site/seats:", "unclosed group"),
        ("has only {count} seats\"", "lacks {what}\"", "site.toml:3:", "does not capture {what}"),
        ("asked for .* but has only {count} seats", ".* {count}", "site.toml:3:", "8 characters"),
        ("n1 asked", "n1 begged", "site.toml:3:", "does not match"),
        ("cause = \"resource-limit\"", "", "site.toml:3:", "needs a `cause`"),
    ] {
        let error = site(&SITE.replace(good, bad)).err().unwrap();
        assert!(error.starts_with(place) && error.contains(problem), "{error}");
    }
}

#[test]
fn only_a_rule_without_letters_makes_the_search_read_tables_of_numbers() {
    let rules = RuleSet::built_in();
    let letterless = rules.prefilter.anchors.iter().filter(|anchor| !anchor::holds_letter(anchor.text()));
    assert_none(letterless.map(|anchor| String::from_utf8_lossy(anchor.text()).into_owned()));
    assert!(rules.prefilter.skips_numbers);
    let table = format!("{0}************{0}", " 1.5E+00 2.5E-01\n".repeat(20));
    assert!(rules.prefilter(&["************"]).find(table.as_bytes()).is_some());
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn any_text_scans(pieces in proptest::collection::vec("\\PC{0,9}|[ \n\r\t]|Segmentation fault|UCX  ERROR ", 0..30)) {
        static RULES: OnceLock<RuleSet> = OnceLock::new();
        let text = pieces.concat();
        for hit in RULES.get_or_init(RuleSet::built_in).scan(text.lines()) {
            assert!(hit.lines.end <= text.lines().count() && !hit.summary().is_empty());
        }
    }
}

#[test]
fn a_word_amid_numbers_is_found_wherever_it_lies() {
    let prefilter = RuleSet::built_in().prefilter(&["x1234567", "7654321x"]);
    let numbers = " 1.25e-03".repeat(24);
    assert_eq!(prefilter.find(numbers.as_bytes()), None);
    for (at, word) in (0..numbers.len()).flat_map(|at| [(at, "x1234567"), (at, "7654321x")]) {
        let text = [&numbers[..at], word, &numbers[at..]].concat();
        assert!(prefilter.find(text.as_bytes()).is_some(), "{word} at {at}");
    }
}
