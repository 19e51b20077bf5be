//! Compares every declaration with what the C compiler makes of libfabric's own headers.
//!
//! The installed headers are measured each time. No package that CI can pin has those of 2.6, so their
//! measurements are kept in a file. After a change to the declarations, renew it from a checkout of that release:
//!
//! `CPATH=LIBFABRIC/include cargo test -p fabtrace-libfabric -- --ignored`

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use fabtrace_libfabric::{Abi, CONSTANTS, LAYOUTS, version};

const NEWEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/libfabric-2.6.txt");
const RELEASE: &str = "FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION)";

/// What 1.17 lacks, by the release that is sure to have it.
const ADDED: &[(u32, &[&str])] = &[
    (
        version(1, 20),
        &[
            "fi_mr_attr.hmem_data",
            "fi_cq_err_entry.src_addr",
            "fi_ops_av.insert_auth_key",
            "fi_ops_av.lookup_auth_key",
            "fi_ops_av.set_user_id",
            "fi_domain_attr.max_ep_auth_key",
            "FI_MR_DMABUF",
            "FI_ENOMR",
        ],
    ),
    (
        version(2, 0),
        &[
            "fi_mr_attr.page_size",
            "fi_mr_attr.base_mr",
            "fi_mr_attr.sub_mr_cnt",
            "fi_domain_attr.max_group_id",
            "FI_TAGGED_DIRECTED_RECV",
            "FI_TAGGED_MULTI_RECV",
            "FI_MR_SINGLE_USE",
        ],
    ),
    (version(2, 3), &["FI_RESCAN", "FI_EFIREWALLADDR"]),
    (version(2, 5), &["fi_domain_attr.max_cntr_value", "fi_domain_attr.max_err_cntr_value"]),
];

/// The value of each C expression.
type Measurements = BTreeMap<String, u64>;

struct Claim {
    expression: String,
    value: u64,
    since: u32,
}

fn claims() -> Vec<Claim> {
    let claim = |item: &str, expression, value| {
        let since = ADDED.iter().find(|(_, items)| items.contains(&item)).map_or(0, |(release, _)| *release);
        Claim { expression, value, since }
    };
    let mut claims: Vec<_> =
        CONSTANTS.iter().map(|&(name, value)| claim(name, name.to_owned(), value)).collect();
    for layout in LAYOUTS.into_iter().flatten() {
        let name = layout.name;
        claims.push(claim(name, format!("sizeof(struct {name})"), layout.size as u64));
        for field in layout.fields {
            let member = field.name.trim_start_matches("r#");
            let item = format!("{name}.{member}");
            claims.push(claim(&item, format!("offsetof(struct {name}, {member})"), field.offset as u64));
            claims.push(claim(&item, format!("WIDTH({name}, {member})"), field.size as u64));
        }
    }
    claims
}

/// A line for each expression that the headers' release has: its value, and the expression.
fn measure() -> String {
    let headers = ["fabric", "fi_atomic", "fi_cm", "fi_errno", "fi_rma", "fi_tagged", "providers/fi_prov"];
    let mut c = headers.map(|header| format!("#include <rdma/{header}.h>\n")).concat();
    c += "#include <stdio.h>\n#define WIDTH(type, member) sizeof(((struct type *) 0)->member)\n";
    c += "#define SHOW(text, x) printf(\"%lu %s\\n\", (uint64_t) (x), text);\n";
    c += &format!("int main(void) {{\nSHOW({RELEASE:?}, {RELEASE})\n");
    for Claim { expression, since, .. } in claims() {
        c += &format!("#if {RELEASE} >= {since}\nSHOW({expression:?}, {expression})\n#endif\n");
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("measure.c"), c + "}\n").unwrap();
    let output =
        Command::new("sh").args(["-c", "cc -w measure.c && ./a.out"]).current_dir(&folder).output().unwrap();
    assert!(
        output.status.success(),
        "(libfabric-dev is needed)\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn parse(text: &str) -> Measurements {
    let pairs = text.lines().map(|line| line.split_once(' ').unwrap());
    pairs.map(|(value, expression)| (expression.to_owned(), value.parse().unwrap())).collect()
}

fn compare(measured: &Measurements) {
    let release = measured[RELEASE] as u32;
    for Claim { expression, value, .. } in claims().iter().filter(|claim| claim.since <= release) {
        let found = measured
            .get(expression)
            .unwrap_or_else(|| panic!("{expression} is not measured: renew {NEWEST}"));
        // Structs grow at their end.
        let may_differ = expression.starts_with("sizeof") && found.cmp(value) == release.cmp(&version(2, 6));
        assert!(found == value || may_differ, "{expression} is {found}, not {value}");
    }
    let abi = match release {
        _ if release < version(1, 20) => Abi(3),
        _ if release < version(2, 0) => Abi(7),
        _ if release < version(2, 5) => Abi(8),
        _ => Abi::LATEST,
    };
    let (found, ours) = (measured["sizeof(struct fi_domain_attr)"], abi.domain_attr_size() as u64);
    assert!(
        found == ours || release > version(2, 6),
        "fi_domain_attr has {found} bytes at {abi:?}, not {ours}"
    );
}

/// `CPATH=LIBFABRIC/include` picks another release.
#[test]
fn declarations_match_the_installed_headers() {
    compare(&parse(&measure()));
}

#[test]
fn declarations_match_the_headers_of_2_6() {
    let measured = parse(&fs::read_to_string(NEWEST).unwrap());
    assert_eq!(measured[RELEASE], version(2, 6).into());
    compare(&measured);
}

#[test]
#[ignore = "it writes the file, and needs the headers of 2.6 on CPATH"]
fn renew_the_measurements_of_2_6() {
    let text = measure();
    assert_eq!(parse(&text)[RELEASE], version(2, 6).into(), "these are another release's headers");
    fs::write(NEWEST, text).unwrap();
}
