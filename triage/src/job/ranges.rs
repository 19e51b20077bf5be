//! Sets of ranks and hosts, written as Slurm writes them.

use std::collections::{BTreeMap, BTreeSet};

/// `0-511,1024`
pub fn ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let mut sorted: Vec<_> = ranks.into_iter().map(u64::from).collect();
    sorted.sort_unstable();
    sorted.dedup();
    runs(&sorted, 0)
}

/// The ranks below `size` that are not among `present`.
pub fn missing_ranks(present: impl IntoIterator<Item = u32>, size: u32) -> String {
    let ends: BTreeSet<_> = present.into_iter().filter(|&rank| rank < size).chain([size]).collect();
    let starts = [0].into_iter().chain(ends.iter().map(|rank| rank.saturating_add(1)));
    let gaps = starts.zip(&ends).filter(|(start, end)| start < end);
    gaps.map(|(start, end)| run(start.into(), (end - 1).into(), 0)).collect::<Vec<_>>().join(",")
}

/// `login,node[01-16]`
pub fn hosts<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    let names: BTreeSet<_> = hosts.into_iter().map(Numbered::of).collect();
    let padded: BTreeSet<_> = names
        .iter()
        .filter(|name| name.digits.len() > 1 && name.digits.starts_with('0'))
        .map(|name| (name.stem, name.rest, name.digits.len()))
        .collect();
    let mut families = BTreeMap::<_, Vec<u64>>::new();
    for Numbered { stem, digits, rest } in names {
        // node10 and node100 continue node09 if there is one, and else node9.
        let width = (2..=digits.len()).rfind(|&width| padded.contains(&(stem, rest, width))).unwrap_or(0);
        let number = digits.parse::<u64>().ok();
        families.entry((stem, rest, number.map(|_| width))).or_default().extend(number);
    }
    let family = |((stem, rest, width), mut numbers): ((&str, &str, Option<usize>), Vec<u64>)| {
        numbers.sort_unstable();
        let runs = runs(&numbers, width.unwrap_or_default());
        if numbers.len() > 1 { format!("{stem}[{runs}]{rest}") } else { format!("{stem}{runs}{rest}") }
    };
    families.into_iter().map(family).collect::<Vec<_>>().join(",")
}

/// A host's name, cut around the last number of its first label.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Numbered<'a> {
    pub stem: &'a str,
    pub digits: &'a str,
    pub rest: &'a str,
}

impl<'a> Numbered<'a> {
    pub fn of(host: &'a str) -> Self {
        const DIGITS_THAT_FIT: usize = 18;
        let label = host.split('.').next().unwrap_or(host);
        let end = label.trim_end_matches(|c: char| !c.is_ascii_digit()).len();
        let start = label[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        if start == end || end - start > DIGITS_THAT_FIT {
            return Self { stem: label, digits: "", rest: &host[label.len()..] };
        }
        Self { stem: &host[..start], digits: &host[start..end], rest: &host[end..] }
    }
}

fn runs(ascending: &[u64], width: usize) -> String {
    let runs = ascending.chunk_by(|a, b| a + 1 == *b);
    runs.map(|numbers| run(numbers[0], numbers[numbers.len() - 1], width)).collect::<Vec<_>>().join(",")
}

fn run(first: u64, last: u64, width: usize) -> String {
    if first == last { format!("{first:0width$}") } else { format!("{first:0width$}-{last:0width$}") }
}

/// Cuts a long list after a whole item, and marks the cut.
pub fn abridged(list: &str) -> String {
    const LIMIT: usize = 48;
    let start = &list[..list.floor_char_boundary(LIMIT)];
    match start.rfind(',') {
        Some(comma) if list.len() > LIMIT => {
            let kept = &start[..comma];
            format!("{kept},...{}", if kept.rfind('[') > kept.rfind(']') { "]" } else { "" })
        }
        _ => list.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_become_runs() {
        assert_eq!(ranks((0..512).rev().chain([1024, 3, u32::MAX])), "0-511,1024,4294967295");
        assert_eq!(ranks([]), "");
        assert_eq!(missing_ranks([1, 2, 5, 99], 9), "0,3-4,6-8");
        assert_eq!(missing_ranks([0, 1], 2), "");
    }

    #[test]
    fn hosts_keep_their_padding_and_domain() {
        assert_eq!(hosts(["node10", "node09", "node08", "node12", "login"]), "login,node[08-10,12]");
        assert_eq!(hosts(["n01", "n99", "n100"]), "n[01,99-100]");
        assert_eq!(hosts(["n9", "n10", "n", "n10"]), "n,n[9-10]");
        assert_eq!(hosts(["r1c2-ib.site1.org", "r1c3-ib.site1.org", "r2c1"]), "r1c[2-3]-ib.site1.org,r2c1");
        assert_eq!(hosts(["n1", "n01", "n99999999999999999999"]), "n1,n01,n99999999999999999999");
    }

    #[test]
    fn a_long_list_is_cut_between_items() {
        let names: Vec<_> = (0..40).map(|n| format!("node{:03}", 2 * n)).collect();
        let list = abridged(&hosts(names.iter().map(String::as_str)));
        assert_eq!(list, "node[000,002,004,006,008,010,012,014,016,018,...]");
    }
}
