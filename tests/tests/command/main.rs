//! The `fabtrace` command as its users meet it: inputs, formats, `run`, and the installed files.

mod formats;
mod inputs;
mod install;
mod limits;
mod page;
mod recipes;
mod run;
mod stops;
mod whole_job;

use fabtrace_tests::{Job, Lab};

const LOADER_LOG: &str = "./app: error while loading shared libraries: libhdf5.so.103: cannot open shared object file: No such file or directory\n";

fn triage(lab: &Lab, arguments: &[&str]) -> Job {
    lab.fabtrace().arg("triage").args(arguments)
}

/// A shell script under `fabtrace run`.
fn run_script(lab: &Lab, options: &[&str], script: &str) -> Job {
    lab.fabtrace().arg("run").args(options).args(["--", "sh", "-c", script])
}

/// Builds `./NAME`, a program without MPI.
fn build(lab: &Lab, name: &str, main: &str) {
    lab.write(&format!("{name}.c"), format!("int main(int count, char **words) {{ {main} }}\n"));
    lab.command("gcc").args(["-g", "-o", name, &format!("{name}.c")]).succeeds();
}

const READ_NULL: &str = "return words[count][0];";
const DIVIDE_BY_ZERO: &str = "return 7 / (count - 1);";
