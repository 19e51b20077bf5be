//! What mail, CI systems and launchers put in front of a program's own words.

use std::net::Ipv4Addr;

use super::words::{fits, number, split_while};

/// The process that wrote a line, as far as its prefixes tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Writer {
    pub rank: Option<u32>,
    pub host: Option<String>,
    pub pid: Option<u32>,
}

/// What a line's prefixes tell.
#[derive(Clone, Copy, Default)]
pub struct Labels {
    pub rank: Option<u32>,
    pub test: Option<u32>,
    /// pytest's `E` marks what a test raised.
    pub is_raised: bool,
    /// How many times a mail has quoted it.
    pub depth: usize,
}

/// Returns the line without its stacked prefixes.
///
/// CTest numbers its tests as `srun --label` numbers ranks, so under it the first such label is no rank.
pub fn strip(line: &str, is_under_ctest: bool) -> (&str, Labels) {
    let mut rest = after_job_columns(line);
    let mut labels = Labels::default();
    loop {
        let trimmed = rest.trim_start();
        labels.is_raised |= trimmed.starts_with("E   ");
        labels.depth += usize::from(trimmed.starts_with(['>', '|']) && quoting(trimmed).is_some());
        let following = if let Some((label, following)) = rank_label(trimmed) {
            let is_test = is_under_ctest && labels.test.is_none() && fits(trimmed, "9");
            if is_test { &mut labels.test } else { &mut labels.rank }.get_or_insert(label);
            following
        } else if let Some(following) = quoting(trimmed).or_else(|| stamp(trimmed)).or_else(|| level(trimmed))
        {
            following
        } else {
            return (rest, labels);
        };
        rest = following.strip_prefix(' ').unwrap_or(following);
    }
}

/// `gh run view --log` puts the job and the step, each with a tab, before the time stamp.
fn after_job_columns(line: &str) -> &str {
    line.splitn(3, '\t').nth(2).filter(|rest| fits(rest, "9999-99-99T")).unwrap_or(line)
}

fn quoting(text: &str) -> Option<&str> {
    text.strip_prefix('>')
        .or_else(|| text.strip_prefix("| "))
        .or_else(|| text.strip_prefix("E   "))
        .or_else(|| text.strip_prefix('│'))
}

fn level(text: &str) -> Option<&str> {
    const LEVELS: [&str; 7] =
        ["[ERROR]", "[INFO]", "[WARN]", "[WARNING]", "##[error]", "[stderr]", "[stdout]"];
    let known = LEVELS.iter().find_map(|level| text.strip_prefix(level));
    // Docker's build steps, `#12 3.456 `, and the services of a composition, `mpi-1  | `.
    let step = || {
        let (seconds, rest) = number::<u32>(text.strip_prefix('#')?)?.1.strip_prefix(' ')?.split_once(' ')?;
        (seconds.contains('.') && seconds.parse::<f32>().is_ok()).then_some(rest)
    };
    let service = || {
        let (name, rest) = split_while(text, |c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_numbered = name.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(['-', '_']);
        rest.trim_start().strip_prefix("| ").filter(|_| is_numbered)
    };
    // Ray's `(Worker pid=12) `, and `[pod/name/container] ` from kubectl.
    let worker = || {
        text.strip_prefix('(')?
            .split_once(") ")
            .filter(|(label, _)| label.contains("pid=") && !label.contains('('))
    };
    let pod = || text.strip_prefix("[pod/")?.split_once("] ");
    // TeamCity's `W:`, a tab and `[Step 2/3]`, after its time stamp.
    let team_city = || {
        let rest = text.trim_start_matches(['i', 'W', 'E', 'F']).strip_prefix(":\t")?;
        let step = rest.trim_start().strip_prefix("[Step ").and_then(|rest| rest.split_once(']'));
        Some(step.map_or(rest, |(_, rest)| rest))
    };
    known.or_else(step).or_else(service).or_else(team_city).or_else(|| Some(worker().or_else(pod)?.1))
}

/// A date, a time of day or a count of seconds, with or without brackets.
fn stamp(text: &str) -> Option<&str> {
    let is_time = |c: char| c.is_ascii_digit() || "-:.,+TZ/".contains(c);
    let starts_as_time = |text| fits(text, "9999?99?99?99:99") || fits(text, "99:99:99");
    if let Some(inside) = text.strip_prefix('[') {
        let inside = after_day(inside).unwrap_or(inside);
        let (time, rest) = split_while(inside.trim_start(), |c| is_time(c) || c == ' ');
        let is_seconds = time.contains('.') && time.parse::<f64>().is_ok();
        return rest.strip_prefix(']').filter(|_| is_seconds || starts_as_time(time));
    }
    let text = after_day(text).unwrap_or(text);
    if !starts_as_time(text) {
        return None;
    }
    let after_date = if fits(text, "9999?99?99 ") { &text[11..] } else { text };
    let rest = split_while(after_date, is_time).1;
    // GitLab adds the number and kind of the stream.
    Some(if fits(rest, " 99O") || fits(rest, " 99E") { rest[4..].trim_start_matches('+') } else { rest })
}

/// The `Mar  1` of `ts` and syslog, and the `Fri Mar  1` of `dmesg -T`, before a time of day.
fn after_day(text: &str) -> Option<&str> {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let date = if fits(text, "??? ??? ?9 99:99:99 9999]") { &text[4..] } else { text };
    (fits(date, "??? ?9 99:99:99") && MONTHS.contains(&&date[..3])).then(|| &date[7..])
}

/// `[1,12]<stderr>:` from Open MPI, `[12] ` from Hydra, `[rank12]:` or `[default12]:` from PyTorch, `12: ` from
/// srun, and `x1c0s1b0n0.hsn 12: ` from PALS.
fn rank_label(text: &str) -> Option<(u32, &str)> {
    let Some(inside) = text.strip_prefix('[') else {
        let (rank, rest) = number(after_cray_node(text).unwrap_or(text))?;
        let is_word_start = |c: char| c.is_ascii_alphabetic();
        return rest
            .strip_prefix(':')
            .filter(|rest| {
                rest.is_empty() || rest.starts_with([' ', '\t', '#']) || rest.starts_with(is_word_start)
            })
            .map(|rest| (rank, rest));
    };
    let (label, rest) = inside.split_once(']')?;
    if let Some(rest) = rest.strip_prefix("<stdout>:").or_else(|| rest.strip_prefix("<stderr>:")) {
        return Some((label.rsplit(',').next()?.parse().ok()?, rest));
    }
    if let Some((rank, rest)) =
        label.strip_prefix("rank").or(label.strip_prefix("default")).zip(rest.strip_prefix(':'))
    {
        return Some((rank.parse().ok()?, rest));
    }
    Some((label.parse().ok()?, rest)).filter(|_| rest.is_empty() || rest.starts_with(' '))
}

fn after_cray_node(text: &str) -> Option<&str> {
    (fits(text, "x9999c9") || fits(text, "nid9999")).then(|| Some(text.split_once(' ')?.1))?
}

/// The tag by which a library names its process, and the rest: `[node:1234]`, `[node:1234:0:1240]`,
/// `[node:mpi_rank_3]` or `==1234==`.
pub fn tag(text: &str) -> Option<(Writer, &str)> {
    if let Some((pid, rest)) = text.strip_prefix("==").and_then(number) {
        return Some((Writer { pid: Some(pid), ..Writer::default() }, rest.strip_prefix("==")?));
    }
    // A reporter has hidden the whole tag.
    if let Some((name, rest)) = text.strip_prefix("[<").and_then(|rest| rest.split_once(">] "))
        && name.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c))
    {
        return Some((Writer { pid: Some(0), ..Writer::default() }, rest));
    }
    let (host, rest) =
        split_while(text.strip_prefix('[')?, |c| c.is_ascii_alphanumeric() || ".-_<>*".contains(c));
    let rest = rest.strip_prefix(':')?;
    let is_source = [".c", ".cc", ".cpp", ".h", ".f90", ".py"].iter().any(|ending| host.ends_with(ending));
    // Reporters put stars in a name's place.
    let is_host =
        host.contains(|c: char| c.is_ascii_alphabetic() || c == '*') || host.parse::<Ipv4Addr>().is_ok();
    if is_source || !is_host {
        return None;
    }
    let rank = rest.strip_prefix("mpi_rank_");
    // Processes whose ids are hidden can be told apart only by their frames.
    let (id, rest) = number(rank.unwrap_or(rest)).or_else(|| Some((0, after_hidden_pid(rest)?)))?;
    let rest = split_while(rest, |c| c.is_ascii_digit() || ": ".contains(c)).1.strip_prefix(']')?;
    let (rank, pid) = if rank.is_some() { (Some(id), None) } else { (None, Some(id)) };
    Some((Writer { rank, host: Some(host.to_owned()), pid }, rest))
}

/// Reporters write `<pid>`, `PID`, `xxxxx` or stars in a process id's place.
fn after_hidden_pid(text: &str) -> Option<&str> {
    let (word, rest) = split_while(text, |c| c.is_ascii_alphabetic() || "<>*".contains(c));
    let is_blotted = word.len() >= 3 && word.chars().all(|c| "xX*".contains(c));
    (is_blotted || word.trim_matches(['<', '>']).eq_ignore_ascii_case("pid")).then_some(rest)
}
