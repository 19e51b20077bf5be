//! Calls that were refused for want of something, or that only say so.

use fabtrace_record::{Call, Record, telling};

use super::{outcome, size};
use crate::cause::Cause;
use crate::finding::{Confidence, Finding, Remedy};

/// The kernel pins whole pages, and a region may straddle one more at each end.
const SLACK: u64 = 2 * 4096;
/// A queue's size in bytes is the driver's secret, but it is far below this.
const ROOM_FOR_QUEUES: u64 = 64 << 20;

fn is_query(call: &Call) -> bool {
    call.call.starts_with("ibv_query_")
}

/// The limit on locked memory, if the process is bound by one.
fn memlock_limit(call: &Call) -> Option<u64> {
    call.number("memlock_limit").filter(|_| call.note("exempt_by").is_none())
}

pub fn memlock(call: &Call, record: &Record) -> Option<Finding> {
    // libfabric only passes on what verbs told it, and the innermost call is the one to name.
    let is_inner = |other: &&Call| other.call.starts_with("ibv_") && memlock(other, record).is_some();
    if call.call.starts_with("fi_") && telling::failures(record).iter().any(is_inner) {
        return None;
    }
    let limit =
        memlock_limit(call).filter(|&limit| !is_query(call) && (limit == 0 || !call.gave(&["EPERM"])))?;
    let locked = call.number("locked_bytes").unwrap_or_default();
    let (confidence, asked) = match call.number("length").filter(|_| call.call.contains("reg")) {
        Some(length) if locked.saturating_add(length).saturating_add(SLACK) <= limit => return None,
        Some(length) => (Confidence::High, format!(" for {}", size(length))),
        None if limit.saturating_sub(locked) >= ROOM_FOR_QUEUES => return None,
        None => (if limit <= 1 << 20 { Confidence::High } else { Confidence::Medium }, String::new()),
    };
    let summary = format!(
        "{} {}{asked}, with {} locked already and a limit of {} inside the job",
        call.call,
        outcome(call),
        size(locked),
        size(limit)
    );
    Some(Finding::new(Cause::MemlockLimit, confidence, summary))
}

fn is_short_of_memory(call: &Call) -> bool {
    let needed = call.number("length").unwrap_or_default().saturating_add(ROOM_FOR_QUEUES);
    let address_space = call.number("address_space_limit").zip(call.number("mapped_bytes"));
    call.number("available_bytes").is_some_and(|available| available < needed)
        || address_space.is_some_and(|(limit, mapped)| limit.saturating_sub(mapped) < ROOM_FOR_QUEUES)
}

/// A query allocates next to nothing. The library answers so when it can't make sense of the caller's structs.
pub fn miscompiled_query(call: &Call, _: &Record) -> Option<Finding> {
    let is_ample = call.note("available_bytes").is_some()
        && !is_short_of_memory(call)
        && memlock_limit(call).is_none_or(|limit| limit >= 1 << 20);
    (is_query(call) && call.gave(&["ENOMEM"]) && is_ample).then_some(())?;
    let module = call.caller.as_ref().and_then(|caller| caller.module.as_deref()).unwrap_or("its caller");
    let producer = call.text("producer");
    let built = producer.map(|producer| format!(", which was built by {producer}")).unwrap_or_default();
    let summary = format!(
        "{} gave ENOMEM while memory and limits were ample, so look to the build of {module}{built}",
        call.call
    );
    let culprit = producer.and_then(compiler);
    let confidence = if culprit == Some("pgcc") { Confidence::High } else { Confidence::Medium };
    let rebuild = Remedy::new(format!(
        "Rebuild {module} with another compiler, against the verbs headers of the compute nodes."
    ));
    Some(Finding {
        culprit: culprit.map(str::to_owned),
        remedies: vec![rebuild],
        ..Finding::new(Cause::CompilerBug, confidence, summary)
    })
}

/// The command of the compiler that left this string in a file.
fn compiler(producer: &str) -> Option<&'static str> {
    const COMPILERS: [(&str, &[&str]); 7] = [
        ("pgcc", &["pgi", "pgc", "portland"]),
        ("nvc", &["nvc", "nvidia", "nvhpc"]),
        ("icx", &["oneapi"]),
        ("icc", &["intel"]),
        ("craycc", &["cray"]),
        ("clang", &["clang"]),
        ("gcc", &["gcc", "gnu c"]),
    ];
    let producer = producer.to_ascii_lowercase();
    Some(COMPILERS.iter().find(|(_, words)| words.iter().any(|word| producer.contains(word)))?.0)
}

pub fn shared_memory(call: &Call, _: &Record) -> Option<Finding> {
    let place = match call.call.as_str() {
        "shm_open" => "/dev/shm",
        "shmget" => "System V shared memory",
        "ftruncate" | "posix_fallocate" => call.text("path")?,
        _ => return None,
    };
    // The application sizes files of its own too.
    let is_mpis = call.caller.as_ref().and_then(fabtrace_record::owner::Owner::of)
        == Some(fabtrace_record::owner::Owner::Communication);
    let is_shared = is_mpis || call.call.starts_with("shm") || place.starts_with("/dev/shm/");
    (is_shared && !call.gave(&["EMFILE", "ENFILE", "EFBIG"])).then_some(())?;
    let asked = call.number("length").map(|length| format!(" for {}", size(length))).unwrap_or_default();
    let space = call.number("free_bytes").zip(call.number("total_bytes"));
    let space = space
        .map(|(free, total)| format!(", where {} of {} are free", size(free), size(total)))
        .unwrap_or_default();
    let summary = format!("{} {}{asked} in {place}{space}", call.call, outcome(call));
    // An MPI that is refused one kind of shared memory tries another.
    let confidence =
        if call.gave(&["ENOSPC"]) && call.call != "shmget" { Confidence::High } else { Confidence::Medium };
    Some(Finding::new(Cause::ShmExhausted, confidence, summary))
}

pub fn exhaustion(call: &Call, _: &Record) -> Option<Finding> {
    let said = format!("{} {}", call.call, outcome(call));
    let limited = |confidence, summary| Some(Finding::new(Cause::ResourceLimit, confidence, summary));
    let most = call.number(if call.call.contains("_cq") { "max_cqe" } else { "max_qp_wr" });
    if let Some((asked, most)) = call.number("entries").zip(most).filter(|(asked, most)| asked > most) {
        let mut finding = limited(
            Confidence::High,
            format!("a queue of {asked} entries is too large for the device, which allows {most}: {said}"),
        )?;
        if call
            .caller
            .as_ref()
            .and_then(|caller| caller.module.as_deref())
            .is_some_and(|name| name.starts_with("libfabric") || name.ends_with("-fi.so"))
        {
            let text = "libfabric sizes its queues for the number of peers that it expects. Set this to the job's number of ranks.";
            finding.remedies.push(Remedy::new(text).set("FI_UNIVERSE_SIZE", "16"));
        }
        return Some(finding);
    }
    let opens = ["create", "alloc", "reg", "open", "endpoint", "domain", "enable"]
        .iter()
        .any(|word| call.call.contains(word));
    match call.errno.as_deref()? {
        "EMFILE" => limited(
            Confidence::High,
            format!("the process has used all its {} descriptors: {said}", call.number("open_files_limit")?),
        ),
        "ENFILE" => limited(Confidence::High, format!("the node has run out of open files: {said}")),
        "EFBIG" => limited(
            Confidence::High,
            format!("no file may be larger than {}: {said}", size(call.number("file_size_limit")?)),
        ),
        "ENOSPC" | "EDQUOT" if call.note("path").is_some() => {
            limited(Confidence::Medium, format!("there is no room for {}: {said}", call.text("path")?))
        }
        "ENOMEM" if is_short_of_memory(call) => Some(Finding::new(
            Cause::OutOfMemory,
            Confidence::Medium,
            format!("memory is nearly used up: {said}"),
        )),
        "ENOMEM" | "ENOSPC" | "EBUSY" if opens => limited(
            Confidence::Medium,
            format!("the device has no more to give, though the process is within its limits: {said}"),
        ),
        _ => None,
    }
}
