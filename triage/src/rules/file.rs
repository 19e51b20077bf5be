//! Reads and checks one rule file. The build script does this for the built-in files.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use regex_syntax::hir::{Hir, HirKind};
use serde::Deserialize;
use toml::Spanned;

use super::anchor::{self, Anchor, WINDOW};
use super::pattern;
use super::rule::{Role, Rule, Strength};

/// What is wrong with a rule file, and where.
#[derive(Debug)]
pub struct RuleError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for RuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path.display(), self.message)
    }
}

impl std::error::Error for RuleError {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    component: String,
    #[serde(default)]
    source: String,
    /// Parts of patterns, by the names under which the file's rules use them.
    #[serde(default)]
    part: BTreeMap<String, String>,
    #[serde(default)]
    rule: BTreeMap<Spanned<String>, Rule>,
}

/// A rule that passed the checks, with the place where it stands.
pub struct Checked {
    pub rule: Rule,
    pub anchors: Vec<Anchor>,
    /// For each pattern, the words that every match contains.
    pub words: Vec<Vec<String>>,
    pub path: PathBuf,
    pub line: usize,
}

impl Checked {
    pub fn error(&self, problem: &str) -> RuleError {
        let message = format!("rule {}: {problem}", self.rule.id);
        RuleError { path: self.path.clone(), line: Some(self.line), message }
    }
}

/// Reads every `*.toml` in a folder, in order of name. Anchors number the rules from `first_number`.
pub fn read_folder(folder: &Path, first_number: usize) -> Result<Vec<Checked>, RuleError> {
    let whole = |path: &Path, message: String| RuleError { path: path.to_owned(), line: None, message };
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|error| whole(folder, error.to_string()))?;
    // Editors leave hidden lock and swap files beside the file that is open.
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == "toml")
            && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    if paths.is_empty() {
        return Err(whole(folder, "holds no rule file (*.toml)".into()));
    }
    let mut rules = Vec::new();
    for path in paths {
        let text = std::fs::read_to_string(&path).map_err(|error| whole(&path, error.to_string()))?;
        rules.extend(parse(&path, &text, first_number + rules.len())?);
    }
    Ok(rules)
}

fn parse(path: &Path, text: &str, first_number: usize) -> Result<Vec<Checked>, RuleError> {
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset: usize| 1 + line_ends.partition_point(|&end| end < offset);
    let file: RuleFile = toml::from_str(text).map_err(|error| RuleError {
        path: path.to_owned(),
        line: error.span().map(|span| line_at(span.start)),
        message: error.message().to_owned(),
    })?;
    let mut named: Vec<_> = file.rule.into_iter().collect();
    named.sort_by_key(|(name, _)| name.span().start);

    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let complete = |(index, (name, mut rule)): (usize, (Spanned<String>, Rule))| {
        rule.id = format!("{stem}/{}", name.get_ref());
        if rule.component.is_empty() {
            rule.component.clone_from(&file.component);
        }
        if rule.source.is_empty() {
            rule.source.clone_from(&file.source);
        }
        for pattern in rule.patterns.iter_mut().chain(&mut rule.unless) {
            for (name, part) in &file.part {
                *pattern = pattern.replace(&format!("{{@{name}}}"), &format!("(?:{part})"));
            }
        }
        let line = line_at(name.span().start);
        let mut checked =
            Checked { rule, anchors: Vec::new(), words: Vec::new(), path: path.to_owned(), line };
        check(&mut checked, (first_number + index) as u32).map_err(|problem| checked.error(&problem))?;
        Ok(checked)
    };
    named.into_iter().enumerate().map(complete).collect()
}

/// Also fills in its anchors and words.
fn check(Checked { rule, anchors, words, .. }: &mut Checked, number: u32) -> Result<(), String> {
    check_meaning(rule)?;
    if let Some(unless) = &rule.unless {
        pattern::parse(unless).map_err(|problem| format!("unless '{unless}': {problem}"))?;
    }
    for (index, text) in rule.patterns.iter().enumerate() {
        let index = u16::try_from(index).map_err(|_| "`match` holds too many patterns")?;
        let (hir, literals) =
            check_pattern(rule, text).map_err(|problem| format!("pattern '{text}': {problem}"))?;
        anchors.extend(literals.iter().filter_map(|literal| Anchor::new(literal, number, index)));
        words.push(anchor::required_words(&hir));
    }
    Ok(())
}

fn check_meaning(rule: &Rule) -> Result<(), &'static str> {
    let may_blame = matches!(rule.role, Role::Cause | Role::Symptom | Role::Warning);
    if rule.patterns.is_empty() {
        Err("`match` holds no pattern")
    } else if rule.examples.is_empty() {
        Err("`examples` needs at least one message")
    } else if rule.role == Role::Cause && rule.cause.is_none() {
        Err("the role \"cause\" needs a `cause`")
    } else if !may_blame && rule.cause.is_some() {
        Err("only the roles \"cause\", \"symptom\" and \"warning\" take a `cause`")
    } else if rule.decisive && (rule.role, rule.strength) != (Role::Cause, Strength::Fair) {
        Err("only a \"fair\" rule with the role \"cause\" can be `decisive`")
    } else {
        Ok(())
    }
}

fn check_pattern(rule: &Rule, text: &str) -> Result<(Hir, Vec<Vec<u8>>), String> {
    let hir = pattern::parse(text)?;
    for template in rule.templates() {
        let names =
            template.match_indices('{').filter_map(|(at, _)| pattern::split_placeholder(&template[at..]));
        if let Some(name) = names.map(|(name, _)| name).find(|name| !captures(&hir, name)) {
            return Err(format!("it does not capture {{{name}}}, which \"{template}\" uses"));
        }
    }
    if let Some(name) = rule.only.keys().find(|name| !captures(&hir, name)) {
        return Err(format!("it does not capture {{{name}}}, which `only` uses"));
    }
    let literals = anchor::required_literals(&hir)
        .ok_or_else(|| format!("every match must hold {WINDOW} characters of fixed text in a row"))?;
    Ok((hir, literals))
}

fn captures(hir: &Hir, name: &str) -> bool {
    matches!(hir.kind(), HirKind::Capture(group) if group.name.as_deref() == Some(name))
        || hir.kind().subs().iter().any(|sub| captures(sub, name))
}
