//! Frames that take several lines, by their format's design or because mail wrapped them.

use std::borrow::Cow;

use super::frame::{glibc, parse, split_index, starts_as_call};
use crate::readers::text::line::Line;
use crate::readers::text::words::starts_with_any;

const MOST_LINES: usize = 8;
/// Mail programs wrap by this column.
const WIDEST: usize = 82;

/// The first of `lines` together with the rest of its frame, and how many lines that took.
pub fn join(lines: &[Line]) -> (Cow<'_, Line>, usize) {
    let first = &lines[0];
    let is_untagged = |line: &&Line| line.writer.pid.is_none() && !line.lower.is_empty();
    let following = lines[1..].iter().take(MOST_LINES).take_while(is_untagged);
    let (index, rest) = split_index(first.body());
    let mut joined = Cow::Borrowed(first);
    let mut taken = 1;
    if index.is_some() && first.body().starts_with('#') || starts_as_call(first.body()) {
        for next in following {
            if !continues_debugger(joined.body(), next.body()) {
                break;
            }
            joined = Cow::Owned(joined.joined(" ", next));
            taken += 1;
        }
    } else if is_unfinished(&first.lower) && first.width <= WIDEST {
        for next in following.take(2) {
            if !is_unfinished(&joined.lower) {
                break;
            }
            joined = Cow::Owned(joined.joined(" ", next));
            taken += 1;
        }
    } else if let Some(whole) = tagged_frame(lines).filter(|_| index.is_some()) {
        return whole;
    } else if is_fragment(rest) && (index.is_some() || rest.contains('/')) && glibc(rest).is_none() {
        // A path is one word, so mail cuts it anywhere.
        for next in following.take_while(|next| is_fragment(next.body()) && !next.body().starts_with('/')) {
            joined = Cow::Owned(joined.joined(if taken == 1 && rest.is_empty() { " " } else { "" }, next));
            taken += 1;
            if glibc(split_index(joined.body()).1).is_some() {
                return (joined, taken);
            }
        }
        return (Cow::Borrowed(first), 1);
    }
    (joined, taken)
}

/// A frame of MVAPICH's, or of Open MPI's on macOS, that mail wrapped at a space.
fn tagged_frame(lines: &[Line]) -> Option<(Cow<'_, Line>, usize)> {
    let (first, next) = (&lines[0], lines.get(1)?);
    let rest = split_index(first.body()).1;
    let frame = |line: &Line| parse(line.body()).or_else(|| parse(split_index(line.body()).1));
    // What follows a bare number of Open MPI's may be another process's frame.
    let is_wrapped = first.writer.host.is_some() && next.writer.host.is_none() && first.width <= WIDEST;
    if !is_wrapped || first.writer.pid.is_some() && rest.is_empty() || frame(first).is_some() {
        return None;
    }
    let joined = first.joined(" ", next);
    frame(&joined).is_some_and(|parsed| parsed.is_distinct).then_some((Cow::Owned(joined), 2))
}

/// UCX's heading ends in a parenthesis, the kernel's in a bracket, and Julia's `function at` in a path.
fn is_unfinished(lower: &str) -> bool {
    let is_kernels = lower.contains("]: segfault at") || lower.contains("traps: ") && lower.contains('[');
    lower.split_once(' ').is_some_and(|(_, rest)| rest == "at")
        || lower.starts_with("caught signal") && lower.contains('(') && !lower.ends_with(')')
        || is_kernels && !lower.ends_with(']')
}

fn is_fragment(text: &str) -> bool {
    text.split_once(' ').is_none_or(|(_, rest)| rest.starts_with("[0") && !rest.contains(' '))
}

fn continues_debugger(so_far: &str, next: &str) -> bool {
    let is_open = so_far.matches('(').count() > so_far.matches(')').count();
    let awaits_word = [" at", " from", " in", ","].iter().any(|end| so_far.ends_with(end));
    let adds = starts_with_any(next, &["at ", "from ", "in ", "("]);
    !next.starts_with('#') && (is_open || awaits_word || adds)
}
