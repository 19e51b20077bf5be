//! Replaces users, hosts and addresses, each by the same stand-in wherever it appears.

mod names;
mod stand_ins;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::Result;
use regex::{Captures, Regex};

pub use self::names::Names;
use self::stand_ins::StandIns;
use super::texts::Texts;

struct Redactor {
    names: StandIns,
    address_like: Regex,
    addresses: BTreeMap<String, usize>,
    beneath_home: Regex,
    /// Which MPI or release a path leads to is often the very evidence.
    software: Regex,
    folders: BTreeMap<String, usize>,
}

/// Redacts a report or a batch, given the names that its inputs hold.
pub fn redact(texts: &mut impl Texts, mut names: Names) -> Result<()> {
    texts.rewrite(&mut |text| names.learn_from_text(text));
    let mut redactor = Redactor::new(&names)?;
    texts.rewrite(&mut |text| *text = redactor.apply(text));
    Ok(())
}

impl Redactor {
    fn new(names: &Names) -> Result<Self> {
        Ok(Self {
            names: StandIns::of(names),
            address_like: Regex::new(
                r"(?-u)(?i:[0:]*:ffff:)\d+(?:\.\d+){3}|[\w.]*\d+(?:\.\d+){3,}|[[:xdigit:]]*(?::[[:xdigit:]]*){2,}\b",
            )?,
            addresses: BTreeMap::new(),
            software: Regex::new(r"(?-u)conda|cuda|fabric|ucx|(mpi|pich|envs?)(\b|[\d_])|-\d|\d\.\d")?,
            beneath_home: Regex::new(r"(?-u)(/user\d+/)([A-Za-z_][\w.-]*)/")?,
            folders: BTreeMap::new(),
        })
    }

    fn apply(&mut self, text: &str) -> String {
        let addresses = &mut self.addresses;
        let text = self.address_like.replace_all(text, |found: &Captures| {
            let word = &found[0];
            // RoCE shows an IPv4 address as an IPv6 one.
            let address = match word.rsplit_once(':').filter(|(_, last)| last.contains('.')) {
                Some((_, mapped)) => mapped,
                None if word.starts_with("::") => word,
                None => word.trim_start_matches([':', '.']),
            };
            if !is_address(address) {
                return word.to_owned();
            }
            let next = addresses.len() + 1;
            format!(
                "{}address{}",
                &word[..word.len() - address.len()],
                addresses.entry(address.to_lowercase()).or_insert(next)
            )
        });
        let text = self.names.replace(&text);
        self.hide_folders(&text)
    }

    /// What looked like a user's home may be a group's, with the user's beneath it.
    fn hide_folders(&mut self, text: &str) -> String {
        #[rustfmt::skip]
        const USUAL: [&str; 17] = [
            "apps", "bin", "build", "code", "include", "install", "intel", "lib", "lib64", "local", "opt", "projects",
            "software", "spack", "src", "tools", "work",
        ];
        let hide = |found: &Captures| {
            if USUAL.contains(&&found[2]) || self.software.is_match(&found[2]) {
                return found[0].to_owned();
            }
            let next = self.folders.len() + 1;
            format!("{}dir{}/", &found[1], self.folders.entry(found[2].to_owned()).or_insert(next))
        };
        self.beneath_home.replace_all(text, hide).into_owned()
    }
}

/// IPv4, IPv6, a MAC address or an InfiniBand GUID, unless it is the same on every machine.
fn is_address(word: &str) -> bool {
    let is_grouped = |groups, digits| {
        word.split(':').count() == groups && word.split(':').all(|group| group.len() == digits)
    };
    match (word.parse::<Ipv4Addr>(), word.parse::<Ipv6Addr>()) {
        (Ok(address), _) => {
            !address.is_loopback() && !address.is_unspecified() && address.octets()[0] != u8::MAX
        }
        // Parts of C++ names, such as `Face::add`, are hexadecimal too.
        (_, Ok(address)) => {
            address.to_ipv4_mapped().is_some()
                || address.segments()[0] >= 0x2000 && word.contains(|c: char| c.is_ascii_digit())
        }
        _ => is_grouped(6, 2) || is_grouped(4, 4),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(lines: &[&str]) -> Vec<String> {
        let mut names = Names::default();
        lines.iter().for_each(|line| names.learn_from_text(line));
        let mut redactor = Redactor::new(&names).unwrap();
        lines.iter().map(|line| redactor.apply(line)).collect()
    }

    #[test]
    fn the_folders_of_software_stay() {
        let lines = redacted(&[
            "/home/ada/mpich/lib/a.so /home/ada/hdf5-1.14/lib/b.so /home/ada/reef/c",
            "/opt/homebrew/Cellar/x/y",
        ]);
        assert_eq!(
            lines,
            [
                "/home/user1/mpich/lib/a.so /home/user1/hdf5-1.14/lib/b.so /home/user1/dir1/c",
                "/opt/homebrew/Cellar/x/y"
            ]
        );
    }

    #[test]
    fn a_name_learnt_in_one_line_is_replaced_in_all() {
        let lines = redacted(&[
            "[gpu07.hpc.uni.edu:4711] /home/ada/run and /work/ada/x",
            "only gpu[07-08] fail, not GPU11",
            "ada@login:~$ ssh login",
            "10.1.2.3:5000 to 10.1.2.4 from 10.1.2.3, fe80::1a2b:3, addr:0c:42:a1:00:11:22",
        ]);
        let expected = [
            "[host-a07.example:4711] /home/user1/run and /work/user1/x",
            "only host-a[07-08] fail, not host-a11",
            "user1@host-b:~$ ssh host-b",
            "address1:5000 to address2 from address1, address3, addr:address4",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn the_longest_whole_name_is_taken() {
        let lines = redacted(&["[yak:1] [yak-ib:2] [yaks:3]", "YAK-IB yak-ibis yaks yakety éyak «yak»"]);
        assert_eq!(lines[1], "host-b host-a-ibis host-c yakety éyak «host-a»");
    }

    #[test]
    fn each_launchers_way_to_name_a_host_is_known() {
        for line in [
            "=   PID 1 RUNNING AT zebra3",
            "[proxy:0:1@zebra] HYD_pmcd_pmip_control_cmd_cb",
            "srun: error: zebra[01-04,07]: tasks 0-3: Killed",
            "*** STEP 12.0 ON zebra CANCELLED AT",
            "rank 1 with PID 0 on node zebra exited on signal 9",
            "  Local host:   zebra-ib",
            "[1700.1] [zebra:12 :0]  ib_md.c:1 UCX ERROR",
            "zebra:12:34 [0] NCCL WARN",
            "zebra:rank0.app: Failed to get",
            "./ex1 on a arch-opt named zebra by zebrauser Mon",
            "$ mpirun --host yak:2,zebra:2 ./app",
            "[zebra][[1,1],0][btl_tcp_endpoint.c:625:connect] failed",
            "MPICH ERROR [Rank 0] [job id 1.0] [Tue Mar  5 10:00:00 2024] [zebra] - Abort(1)",
            r#"unable to connect from "yak" to "zebra" (Connection refused)"#,
            r#"unable to connect from "zebra" to "yak" (Connection refused)"#,
            "NET/IB : Got completion from peer zebra-ib0<4411> with error 12",
            "/p/home/jusers/zebra/app",
            "/g/g12/zebra/app",
            "/home/physics/zebra/app",
            "timed out after 600s while trying to connect to (zebra-a100, 29500).",
            "rsync zebra.physics.yak.ac.uk:in.dat",
            "/gpfs/home/yak32/zebra/app",
            "/work/e05/e05/zebra/app",
            "/dss/dsshome1/0A/zebra/app",
            "/global/homes/z/zebra/app",
            "/nethome/zebra/app",
            "/home/physics/zebra.1234/app",
            "/home/physics/mpinzebra/app",
            "/home/staff/zebra/bin/app",
            "/nfs/users/nfs_z/zebra/app",
            "/work2/01234/zebra/in.dat",
            r"C:\Users\zebra\sim",
            "mlx5: zebra4.hpc.example.org: got completion with error:",
            "[[1,1],3][btl_openib_component.c:36:handle_wc] from zebra to: yak error polling",
            "[[1,1],3][btl_openib_component.c:36:handle_wc] from yak to: zebra error polling",
            "gethostbyname failed, zebra (errno 1)",
            "cannot reach zebras-MacBook-Air.local: no route",
            "/home/zebra_j/wrf/run",
            "/pscratch/sd/z/zebra/app",
            "Job <a> was submitted from host <zebra2> by user <yak>",
            "Job <a> was submitted from host <yak2> by user <zebra>",
            "unable to get host address for zebra (1)",
            "Mar  1 10:00:00 zebra slurmd[12]: error",
            "x1000c0s1b0n0.hsn.zebra.org: rank 0 died",
            "launch failed on zebra: execv failed",
            "job killed: node 3 (zebra) requested job die",
            "no active messages transport to zebra:4411: posix",
            "mail zebra.smith@zebra.org",
            "fabtrace: [rank 0 of 2, 4zebra9f:12] app died",
        ] {
            assert!(!redacted(&[line])[0].contains("zebra"), "{line}");
        }
    }

    #[test]
    fn names_and_addresses_that_their_shape_gives_away() {
        let lines = redacted(&[
            "dgid=::ffff:10.1.2.3 is 10.1.2.3 at ip-10-1-2-3, i-0123456789abcdef0, x3101c0s7b0n0",
        ]);
        assert_eq!(lines, ["dgid=::ffff:address1 is address1 at host-b3, host-a0, host-c0"]);
        let zeros = "0000:".repeat(5);
        let long = redacted(&[&format!("{zeros}ffff:0a01:0203 {zeros}ffff:10.1.2.4")]);
        assert_eq!(long, [format!("address1 {zeros}ffff:address2")]);
    }

    #[test]
    fn what_a_diagnosis_needs_stays() {
        let lines = [
            "[solver.c:12] libfabric.so.1.20.0.1 at 12:30:45 on 127.0.0.1",
            "MPI_Init@plt memcpy@GLIBC_2.14 Face::add in x86_64 [x3:12]",
            "cannot convert from array<3> to Tensor<2> in df[cols][[0,1]] [FATAL] - Abort(1)",
            "*** STEP 12.0 CANCELLED AT 2024-03-01T10:00:00 DUE TO TIME LIMIT *** in ~/.local/lib",
            "kernel launch failed on GPU 0: from sklearn.cluster import x; include petsc.local",
            "Mar  1 10:00:00 CUDA tide[12]: error",
            "run as root on host localhost on aarch64, copy to host memory",
        ];
        assert_eq!(redacted(&lines), lines.map(|line| line.replace("x3", "host-a3")));
    }
}
