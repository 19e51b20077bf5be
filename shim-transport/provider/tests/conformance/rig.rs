//! Endpoints for tests, opened and driven through the ops tables as a C program would.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use fabtrace_libfabric::*;
use fabtrace_provider::standalone;
use libc::iovec;

pub const ANY: u64 = FI_ADDR_UNSPEC;
pub const PATIENCE: Duration = Duration::from_secs(120);
/// Around each limit between protocols, and well beyond.
pub const SIZES: [usize; 14] =
    [0, 1, 40, 41, 232, 233, 2048, 8193, 32768, 32769, 131072, 131073, 1 << 20, (9 << 20) + 3];
pub const LONG: usize = 300_000;

/// Calls an entry of one of a handle's tables.
macro_rules! call {
    ($handle:expr, $($table:ident).+ => $entry:ident $(, $argument:expr)*) => {{
        let handle = $handle;
        // SAFETY: the tests keep libfabric's rules.
        unsafe { (*(*handle).$($table).+).$entry.unwrap()(handle.cast() $(, $argument)*) as isize }
    }};
}
pub(crate) use call;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    SingleCopy,
    Pipelined,
    Tcp,
}

pub fn pattern(len: usize, seed: usize) -> Vec<u8> {
    // A prime period shows any piece that lands at a wrong offset.
    let period: Vec<_> = (0..251).map(|index| (index + seed) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(period.len()));
    bytes.truncate(len);
    bytes
}

pub fn piece(bytes: &[u8]) -> iovec {
    iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}

pub fn room(bytes: &mut [u8]) -> iovec {
    iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() }
}

/// The operands of one send or receive. Without a tag it is untagged.
#[derive(Clone, Copy, Default)]
pub struct Op {
    pub peer: u64,
    pub tag: Option<u64>,
    pub ignore: u64,
    pub context: usize,
    pub data: u64,
    pub flags: u64,
}

pub fn tagged(peer: u64, tag: u64) -> Op {
    Op { peer, tag: Some(tag), ..Op::default() }
}

pub fn untagged(peer: u64) -> Op {
    Op { peer, ..Op::default() }
}

impl Op {
    pub fn named(self, context: usize) -> Self {
        Self { context, ..self }
    }

    pub fn with(self, flags: u64) -> Self {
        Self { flags, ..self }
    }
}

pub struct Node {
    fabric: *mut fid_fabric,
    pub domain: *mut fid_domain,
    pub vector: *mut fid_av,
    pub queue: *mut fid_cq,
    pub counter: *mut fid_cntr,
    pub ep: *mut fid_ep,
}

// SAFETY: the domain is opened with `FI_THREAD_SAFE`.
unsafe impl Sync for Node {}
// SAFETY: as above.
unsafe impl Send for Node {}

pub fn getinfo(hints: *const fi_info) -> Result<*mut fi_info, c_int> {
    let mut info = null_mut();
    // SAFETY: the hints are valid.
    let status = unsafe { standalone::getinfo::<9>(version(2, 6), null(), null(), 0, hints, &mut info) };
    if status == 0 { Ok(info) } else { Err(-status) }
}

/// Runs `work` with the variables for `path`. Endpoints read them as they open.
pub fn with_variables<T>(path: Path, work: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap();
    let switch = |on| if on { "1" } else { "0" };
    let variables = [
        ("IFACE", "127.0.0.1"),
        ("UNEXPECTED_MIB", "2"),
        ("SHM", switch(path != Path::Tcp)),
        ("CMA", switch(path == Path::SingleCopy)),
    ];
    for (name, value) in variables {
        // SAFETY: only Rust code reads the environment here, under the standard library's lock.
        unsafe { std::env::set_var(format!("FABTRACE_{name}"), value) };
    }
    work()
}

impl Node {
    pub fn open(path: Path, bind_flags: u64) -> Self {
        let info = getinfo(null()).unwrap();
        let (mut fabric, mut domain, mut vector, mut queue, mut counter, mut ep) =
            (null_mut(), null_mut(), null_mut(), null_mut(), null_mut(), null_mut());
        // SAFETY: the info is the provider's own.
        assert_eq!(unsafe { standalone::fabric::<9>((*info).fabric_attr, &mut fabric, null_mut()) }, 0);
        let (mut vector_attr, mut counter_attr) = (fi_av_attr::ZERO, fi_cntr_attr::ZERO);
        let mut queue_attr =
            fi_cq_attr { format: FI_CQ_FORMAT_TAGGED, wait_obj: FI_WAIT_UNSPEC, ..fi_cq_attr::ZERO };
        let statuses = [
            call!(fabric, ops => domain, info, &mut domain, null_mut()),
            call!(domain, ops => av_open, &mut vector_attr, &mut vector, null_mut()),
            call!(domain, ops => cq_open, &mut queue_attr, &mut queue, null_mut()),
            call!(domain, ops => cntr_open, &mut counter_attr, &mut counter, null_mut()),
            with_variables(path, || call!(domain, ops => endpoint, info, &mut ep, null_mut())),
            call!(ep, fid.ops => bind, vector.cast(), 0),
            call!(ep, fid.ops => bind, queue.cast(), FI_SEND | FI_RECV | bind_flags),
            call!(ep, fid.ops => bind, counter.cast(), FI_SEND | FI_WRITE),
            call!(ep, fid.ops => control, FI_ENABLE, null_mut()),
        ];
        assert_eq!(statuses, [0; 9]);
        Self { fabric, domain, vector, queue, counter, ep }
    }

    pub fn address(&self) -> [u8; 64] {
        let (mut address, mut len) = ([0; 64], 64);
        assert_eq!(call!(self.ep, cm => getname, address.as_mut_ptr().cast(), &mut len), 0);
        address
    }

    pub fn insert(&self, address: &[u8; 64]) -> u64 {
        let mut number = 0;
        call!(self.vector, ops => insert, address.as_ptr().cast(), 1, &mut number, 0, null_mut());
        number
    }

    fn post(&self, sending: bool, pieces: &[iovec], op: Op) -> isize {
        let (msg_iov, desc, iov_count, context) =
            (pieces.as_ptr(), null_mut(), pieces.len(), op.context as Opaque);
        let Op { peer: addr, ignore, data, flags, .. } = op;
        let plain = fi_msg { msg_iov, desc, iov_count, addr, context, data };
        match (
            op.tag.map(|tag| fi_msg_tagged { msg_iov, desc, iov_count, addr, tag, ignore, context, data }),
            sending,
        ) {
            (Some(message), true) => call!(self.ep, tagged => sendmsg, &message, flags),
            (Some(message), false) => call!(self.ep, tagged => recvmsg, &message, flags),
            (None, true) => call!(self.ep, msg => sendmsg, &plain, flags),
            (None, false) => call!(self.ep, msg => recvmsg, &plain, flags),
        }
    }

    #[track_caller]
    pub fn send(&self, pieces: &[iovec], op: Op) {
        assert_eq!(self.post(true, pieces, op), 0);
    }

    #[track_caller]
    pub fn receive(&self, pieces: &[iovec], op: Op) {
        assert_eq!(self.post(false, pieces, op), 0);
    }

    pub fn progress(&self) {
        call!(self.queue, ops => read, null_mut(), 0);
    }

    /// The next completion, whether of a success or a failure.
    pub fn poll(&self) -> Option<fi_cq_err_entry> {
        let mut entry = fi_cq_err_entry::ZERO;
        let count = match call!(self.queue, ops => read, (&raw mut entry).cast(), 1) {
            status if status == -FI_EAVAIL as isize => call!(self.queue, ops => readerr, &mut entry, 0),
            count => count,
        };
        (count == 1).then_some(entry)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let members = [self.ep.cast::<fid>(), self.counter.cast(), self.queue.cast(), self.vector.cast()];
        for handle in members.into_iter().chain([self.domain.cast(), self.fabric.cast()]) {
            assert!(call!(handle, ops => close) == 0 || std::thread::panicking());
        }
    }
}

/// Nodes that know each other, and themselves, by their place here.
pub struct Rig(pub Vec<Node>);

impl std::ops::Index<usize> for Rig {
    type Output = Node;

    fn index(&self, index: usize) -> &Node {
        &self.0[index]
    }
}

impl Rig {
    pub fn new(path: Path, count: usize) -> Self {
        Self::of((0..count).map(|_| Node::open(path, 0)).collect())
    }

    pub fn of(nodes: Vec<Node>) -> Self {
        for node in &nodes {
            assert!(nodes.iter().map(|other| node.insert(&other.address())).eq(0..nodes.len() as u64));
        }
        Self(nodes)
    }

    #[track_caller]
    pub fn until<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(result) = attempt() {
                return result;
            }
            assert!(start.elapsed() < PATIENCE, "timed out");
            self.0.iter().for_each(Node::progress);
        }
    }

    /// Repeats a call for as long as it says to try again.
    #[track_caller]
    pub fn retry(&self, mut call: impl FnMut() -> isize) {
        assert_eq!(self.until(|| Some(call()).filter(|&status| status != -FI_EAGAIN as isize)), 0);
    }

    #[track_caller]
    pub fn next(&self, node: usize) -> fi_cq_err_entry {
        self.until(|| self[node].poll())
    }

    #[track_caller]
    pub fn success(&self, node: usize) -> fi_cq_err_entry {
        let entry = self.next(node);
        assert_eq!(entry.err, 0);
        entry
    }

    /// Returns once all that `from` has sent so far has reached `to`, which must have nothing to report.
    #[track_caller]
    pub fn flush(&self, from: usize, to: usize) {
        const MARK: u64 = 0xf1u64 << 56;
        self[to].receive(&[], tagged(from as u64, MARK).with(FI_COMPLETION));
        self.retry(|| call!(self[from].ep, tagged => inject, null(), 0, to as u64, MARK));
        assert_eq!(self.success(to).tag, MARK);
    }
}
