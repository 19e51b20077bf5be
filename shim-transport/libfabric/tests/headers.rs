//! Has the C compiler compare every declaration with libfabric's own headers.

use std::fmt::Write;
use std::process::Command;

use fabtrace_libfabric::{Abi, CONSTANTS, LAYOUTS};

/// The release that added each field that 1.17 lacks.
const ADDED: &[(&str, &str)] = &[
    ("hmem_data", "1, 19"),
    ("page_size", "2, 0"),
    ("base_mr", "2, 0"),
    ("sub_mr_cnt", "2, 0"),
    ("src_addr@fi_cq_err_entry", "1, 20"),
    ("insert_auth_key", "1, 20"),
    ("lookup_auth_key", "1, 20"),
    ("set_user_id", "1, 20"),
    ("max_ep_auth_key", "1, 20"),
    ("max_group_id", "2, 0"),
    ("max_cntr_value", "2, 5"),
    ("max_err_cntr_value", "2, 5"),
];

fn assertions() -> Result<String, std::fmt::Error> {
    let mut c = String::new();
    for header in ["fabric", "fi_cm", "fi_errno", "fi_rma", "fi_tagged", "providers/fi_prov"] {
        writeln!(c, "#include <rdma/{header}.h>")?;
    }
    c += "#define SINCE(a, b) (FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(a, b))\n";
    c += "#define CHECK(x) _Static_assert(x, #x);\n";
    for (name, value) in CONSTANTS {
        writeln!(c, "CHECK((uint64_t) ({name}) == {value}ULL)")?;
    }
    for layout in LAYOUTS.into_iter().flatten() {
        let name = layout.name;
        writeln!(
            c,
            "CHECK(SINCE(2, 6) ? sizeof(struct {name}) == {0} : sizeof(struct {name}) <= {0})",
            layout.size
        )?;
        for field in layout.fields {
            let member = field.name.trim_start_matches("r#");
            let added = ADDED.iter().find(|(key, _)| *key == member || *key == format!("{member}@{name}"));
            writeln!(c, "#if SINCE({})", added.map_or("1, 0", |(_, release)| release))?;
            writeln!(c, "CHECK(offsetof(struct {name}, {member}) == {})", field.offset)?;
            writeln!(c, "CHECK(sizeof(((struct {name} *) 0)->{member}) == {})\n#endif", field.size)?;
        }
    }
    let (old, new) = (Abi(3).domain_attr_size(), Abi::LATEST.domain_attr_size());
    writeln!(c, "CHECK(SINCE(1, 20) || sizeof(struct fi_domain_attr) == {old})")?;
    writeln!(c, "CHECK(!SINCE(2, 6) || sizeof(struct fi_domain_attr) == {new})")?;
    Ok(c)
}

/// Uses the system's headers; `CPATH=LIBFABRIC/include` picks those of another release.
#[test]
fn declarations_match_the_headers() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("layout.c");
    std::fs::write(&source, assertions().unwrap()).unwrap();
    let output =
        Command::new("cc").args(["-fsyntax-only", "-w"]).arg(&source).output().expect("cc is needed");
    assert!(
        output.status.success(),
        "(libfabric-dev is needed)\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
