//! Anchors: the fixed text that every match of a pattern must contain.

use regex_syntax::hir::{Class, Hir, HirKind};

/// The shortest anchor that the prefilter can find.
pub const WINDOW: usize = 8;
/// Longer fixed text is cut to this, which already tells messages apart.
const LONGEST: usize = 26;
/// Fixed text of this length is seldom found outside its message.
const ENOUGH: usize = 20;
const MOST_ALTERNATIVES: usize = 64;

/// Words that fill the output of healthy jobs.
const COMMON: &str = " number of the total iteration residual processes processors function energy value \
    solution solving memory bytes seconds elapsed execution time step calculation information initial final \
    maximum average error messages program application using reading writing output between with from for \
    parameter available condition initialization variable continue wall clock 00000 ";

/// Holds no pointer, so the built-in table needs no relocation at start-up.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub text: [u8; LONGEST],
    pub len: u8,
    /// Where in `text` the `WINDOW` bytes start that the prefilter hashes.
    pub window: u8,
    pub rule: u32,
    pub pattern: u16,
}

/// Whether the bytes hold a letter other than an exponent's, and so are no part of a table of numbers.
#[inline]
pub fn holds_letter(bytes: &[u8]) -> bool {
    // Without an early exit, this takes a few vector instructions.
    let is_letter = |byte: u8| u8::from(byte > b'@') & u8::from(byte | 0x20 != b'e');
    bytes.iter().fold(0, |any, byte| any | is_letter(*byte)) != 0
}

impl Anchor {
    /// None if the text is shorter than `WINDOW`.
    pub fn new(literal: &[u8], rule: u32, pattern: u16) -> Option<Self> {
        let literal = literal.to_ascii_lowercase();
        let (window, _) = literal
            .windows(WINDOW)
            .enumerate()
            .max_by_key(|(_, bytes)| (holds_letter(bytes), rarity(bytes)))?;
        let start = window.saturating_sub((LONGEST - WINDOW) / 2).min(literal.len().saturating_sub(LONGEST));
        let len = LONGEST.min(literal.len());
        let mut text = [0; LONGEST];
        text[..len].copy_from_slice(&literal[start..start + len]);
        Some(Self { text, len: len as u8, window: (window - start) as u8, rule, pattern })
    }

    pub fn text(&self) -> &[u8] {
        &self.text[..usize::from(self.len)]
    }
}

/// Higher for bytes that logs seldom hold. A space scores worst, since a wrap or padding can replace it.
fn rarity(window: &[u8]) -> i32 {
    let of_byte = |byte: &u8| match byte {
        b' ' => -12,
        b'0'..=b'9' | b'-' | b'=' | b'*' | b'.' => 0,
        b'e' | b't' | b'a' | b'o' | b'i' | b'n' | b's' | b'r' => 1,
        b'l' | b'c' | b'd' | b'm' | b'p' | b'u' => 2,
        _ => 3,
    };
    let is_common = |part: &&[u8]| COMMON.as_bytes().windows(5).any(|common| common == *part);
    window.iter().map(of_byte).sum::<i32>() - 15 * window.windows(5).filter(is_common).count() as i32
}

type Literals = Vec<Vec<u8>>;

/// Texts of which every match contains one. None if some match need not hold `WINDOW` fixed bytes in a row.
pub fn required_literals(hir: &Hir) -> Option<Literals> {
    let literals = required(hir).filter(|literals| shortest(literals) >= WINDOW)?;
    Some(literals.iter().filter_map(|literal| padded(literal)).chain(literals.clone()).collect())
}

/// Words that every match contains, however short. Looking for them is far quicker than compiling the pattern.
pub fn required_words(hir: &Hir) -> Vec<String> {
    match hir.kind() {
        HirKind::Literal(literal) if literal.0.len() > 2 => {
            Vec::from_iter(String::from_utf8(literal.0.to_vec()))
        }
        HirKind::Capture(_) | HirKind::Concat(_) => {
            hir.kind().subs().iter().flat_map(required_words).collect()
        }
        _ => Vec::new(),
    }
}

/// Logs pad a short tag to a column, as in `UCX  WARN`, and the prefilter must find that in raw text too.
fn padded(literal: &[u8]) -> Option<Vec<u8>> {
    let space = literal.iter().position(|&byte| byte == b' ').filter(|_| literal.len() < WINDOW + 2)?;
    Some([&literal[..=space], &literal[space..]].concat())
}

fn shortest(literals: &Literals) -> usize {
    literals.iter().map(Vec::len).min().unwrap_or(0)
}

fn required(hir: &Hir) -> Option<Literals> {
    match hir.kind() {
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => required(&repeat.sub),
        HirKind::Alternation(branches) => {
            branches.iter().map(required).collect::<Option<Vec<_>>>().map(|sets| sets.concat())
        }
        HirKind::Concat(parts) => {
            let runs = (0..parts.len()).flat_map(|start| runs_of(&parts[start..]));
            // Each alternative costs a table entry, so take several only for a clearly longer text.
            let worth = |set: &Literals| {
                (shortest(set) >= WINDOW, (4 * shortest(set).min(ENOUGH)).saturating_sub(set.len()))
            };
            runs.chain(parts.iter().filter_map(required)).max_by_key(worth)
        }
        _ => exact(hir),
    }
}

/// How a match of the first part can start, then of the first two, and so on while the texts stay fixed and few.
fn runs_of(parts: &[Hir]) -> Vec<Literals> {
    let mut runs = vec![vec![Vec::new()]];
    for part in parts {
        let Some(run) = runs.last().and_then(|heads| product(heads, &starts(part))) else { break };
        runs.push(run);
        if exact(part).is_none() {
            break;
        }
    }
    runs
}

fn product(heads: &Literals, tails: &Literals) -> Option<Literals> {
    let joined = heads.iter().flat_map(|head| tails.iter().map(|tail| [&head[..], tail].concat()));
    (heads.len() * tails.len() <= MOST_ALTERNATIVES).then(|| joined.collect())
}

/// Texts of which every match starts with one.
fn starts(hir: &Hir) -> Literals {
    match hir.kind() {
        HirKind::Capture(group) => starts(&group.sub),
        HirKind::Alternation(branches) => branches.iter().flat_map(starts).collect(),
        HirKind::Concat(parts) => runs_of(parts).pop().unwrap_or_default(),
        _ => exact(hir).unwrap_or_else(|| vec![Vec::new()]),
    }
}

/// Every text that the expression can match, if they are few.
fn exact(hir: &Hir) -> Option<Literals> {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(vec![Vec::new()]),
        HirKind::Literal(literal) => Some(vec![literal.0.to_vec()]),
        HirKind::Capture(group) => exact(&group.sub),
        HirKind::Class(class) => {
            let class = match class {
                Class::Bytes(class) => class.clone(),
                Class::Unicode(class) => class.to_byte_class()?,
            };
            let bytes = class.iter().flat_map(|range| range.start()..=range.end());
            let mut bytes: Vec<u8> = bytes.map(|b| if b.is_ascii_whitespace() { b' ' } else { b }).collect();
            bytes.dedup();
            (bytes.len() <= 4).then(|| bytes.into_iter().map(|byte| vec![byte]).collect())
        }
        HirKind::Repetition(repeat) if (repeat.min, repeat.max) == (0, Some(1)) => {
            Some([exact(&repeat.sub)?, vec![Vec::new()]].concat())
        }
        HirKind::Repetition(_) => None,
        HirKind::Alternation(branches) => {
            branches.iter().map(exact).collect::<Option<Vec<_>>>().map(|sets| sets.concat())
        }
        HirKind::Concat(parts) => {
            parts.iter().try_fold(vec![Vec::new()], |heads, part| product(&heads, &exact(part)?))
        }
    }
}
