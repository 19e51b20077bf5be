//! Who wrote each line of a thread. What others show in their replies is not the reporter's job.

use super::context::phrases::spaced;
use super::line::Line;
use super::voice::{Signs, Voice};
use super::words::{between, has_any, starts_with_any};

/// A mail's other headers follow its sender within so many lines.
const HEADERS: usize = 8;

/// The words of a name and address. Mail programs write one person's in many ways.
struct Author(Vec<String>);

struct Post {
    author: Author,
    line: usize,
    /// A later post quotes it, so it is older than the one above it.
    is_quoted: bool,
    depth: usize,
}

/// Where the reporter cannot be told, nothing is marked.
pub fn mark(voices: &mut [Voice], lines: &[Line], signs: &Signs) {
    let posts: Vec<_> = (0..lines.len()).filter_map(|at| post(lines, at)).collect();
    let Some(first) = question(&posts, lines, signs) else { return };
    let is_others = of_others(lines, &posts, &first.author);
    // A reply may quote only the answer before it, and answers speak of failures too.
    let has_failure = |at| if first.is_quoted { signs.shows_failure(at) } else { signs.tells_failure(at) };
    if !(0..lines.len()).any(|at| !is_others[at] && has_failure(at)) {
        return;
    }
    let mut is_anecdote = false;
    for (at, line) in lines.iter().enumerate() {
        let is_new_post = posts.binary_search_by_key(&at, |post| post.line).is_ok();
        is_anecdote = is_others[at] && (is_anecdote && !is_new_post || recalls(line));
        if is_others[at] {
            voices[at] = if is_anecdote { Voice::Unrelated } else { Voice::Hearsay };
        }
    }
}

/// The first post, or the oldest that it quotes. None if the question is missing, or its writer's name.
fn question<'a>(posts: &'a [Post], lines: &[Line], signs: &Signs) -> Option<&'a Post> {
    let has_header =
        |post: &Post, starts| headers(&lines[post.line..]).any(|line| starts_with_any(&line.lower, starts));
    let is_forward = has_header(posts.first()?, &["subject: fwd: ", "subject: fw: "]);
    let (first, later) = posts[usize::from(is_forward)..].split_first()?;
    // `gh` gives the association of a comment's writer only.
    let is_answer = has_header(first, &["association:\t"])
        || !first.is_quoted && (0..first.line).any(|at| signs.shows_failure(at));
    let quoted = later.iter().take_while(|post| post.is_quoted);
    std::iter::once(first).chain(quoted).max_by_key(|post| post.depth).filter(|_| !is_answer)
}

/// The lines in which headers may follow the first of `lines`.
fn headers(lines: &[Line]) -> impl Iterator<Item = &Line> {
    lines[1..].iter().take(HEADERS).take_while(|line| line.lower != "--")
}

/// A line that no heading covers counts as the reporter's.
fn of_others(lines: &[Line], posts: &[Post], reporter: &Author) -> Vec<bool> {
    let (mut posts, mut by_depth) = (posts.iter().peekable(), Vec::new());
    let is_others = |(at, line): (usize, &Line)| {
        if let Some(post) = posts.next_if(|post| post.line == at) {
            by_depth.resize(post.depth, false);
            by_depth.push(!post.author.may_be(reporter));
        }
        by_depth.get(line.depth) == Some(&true)
    };
    lines.iter().enumerate().map(is_others).collect()
}

fn post(lines: &[Line], at: usize) -> Option<Post> {
    let (line, below) = (&lines[at], &lines[at + 1..]);
    let has_header = |names| headers(&lines[at..]).any(|next| starts_with_any(&next.lower, names));
    let (name, is_quoted, depth) = if let Some(sender) = line.lower.strip_prefix("from: ") {
        has_header(&["subject: ", "sent: "]).then_some(())?;
        (sender.to_owned(), line.depth > 0 || has_header(&["sent: "]), line.depth)
    } else if let Some(attribution) = line.lower.strip_suffix("wrote:") {
        let opening = at.checked_sub(1).map(|above| lines[above].lower.as_str());
        let opening = opening.filter(|above| above.starts_with("on ") && !line.lower.starts_with("on "));
        let depth = below.iter().take(HEADERS).find(|next| !next.lower.is_empty())?.depth;
        // Some archives strip a mail's marks of quoting. A forum's quotation has none either, and ends unseen.
        (depth > line.depth || opening.is_some() || line.lower.starts_with("on ")).then_some(())?;
        (
            format!("{} {attribution}", opening.unwrap_or_default()),
            true,
            depth.clamp(line.depth, line.depth + 1),
        )
    } else if line.lower.starts_with("opened ") && line.lower.contains(|c: char| c.is_ascii_digit()) {
        // GitHub puts the name on a line of its own.
        let above = lines[..at].iter().rev().take(2).find(|above| !above.lower.is_empty());
        let is_dated = line.lower.starts_with("opened on ") || line.lower.ends_with(" ago");
        (above.filter(|above| is_dated && !above.lower.contains(' '))?.lower.clone(), false, line.depth)
    } else {
        (forum_user(&line.lower)?.to_owned(), false, line.depth)
    };
    Some(Post { author: Author::named(&name)?, line: at, is_quoted, depth })
}

/// From the line above a post on GitHub, in `gh issue view`, on Discourse or on phpBB.
fn forum_user(lower: &str) -> Option<&str> {
    let (name, rest) = lower.trim_start_matches("post ").split_once([' ', '\t'])?;
    if name == "author:" && lower.contains('\t') {
        return Some(rest);
    }
    let is_date = |text: &str| text.contains(|c: char| c.is_ascii_digit()) && text.split(' ').count() <= 8;
    if name == "by" {
        return Some(rest.split_once(" » ").filter(|(_, date)| is_date(date))?.0);
    }
    let is_heading = ["replied:", "posted:", "commented:", "commented"].contains(&rest)
        || starts_with_any(rest, &["commented ", "opened this issue", "· "]) && is_date(rest)
        || rest.starts_with("| ") && rest.contains(" utc | #");
    is_heading.then_some(name)
}

impl Author {
    /// A date may come before the name, and a list's address after it.
    fn named(text: &str) -> Option<Self> {
        const MOST_WORDS: usize = 5;
        let own = text.rsplit(" on behalf of ").next()?.split(" via ").next()?;
        let mailbox = between(own, "<", "@").or_else(|| between(own, "<", " at "));
        let words: Vec<_> = own.split('<').next()?.split([' ', ',']).collect();
        let after_date = words.rsplit(|word| word.starts_with(|c: char| c.is_ascii_digit())).next()?;
        let is_domain = |at: usize| at > 0 && after_date[at - 1] == "at";
        let names = after_date.iter().enumerate().filter(|(at, _)| !is_domain(*at)).map(|(_, word)| *word);
        let names = names.chain(mailbox).filter_map(|word| word.split('@').next());
        let names = names.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let names: Vec<_> = names
            .filter(|word| word.len() > 1 && !["am", "pm", "at"].contains(word))
            .map(str::to_owned)
            .collect();
        (1..=MOST_WORDS).contains(&names.len()).then_some(Self(names))
    }

    fn may_be(&self, other: &Self) -> bool {
        self.0.iter().any(|word| other.0.contains(word))
    }
}

/// "We once had this", before the error of that time.
fn recalls(line: &Line) -> bool {
    const PAST: &[&str] = &[" last month", " last year", " months ago ", " years ago ", " a while back"];
    let text = spaced(&line.lower);
    let is_past = has_any(&text, &[" once had ", " once saw ", " once got "])
        || has_any(&text, &[" i had ", " we had ", " i saw ", " we saw "]) && has_any(&text, PAST);
    is_past && !has_any(&text, &[" your ", " reproduc", " today", " now "])
}
