//! Command lines: launchers, compilers and their options.

use fabtrace_record::file_name;

use crate::evidence::Fact;
use crate::readers::text::words::starts_with_any;

const LAUNCHERS: [&str; 11] = [
    "mpirun",
    "mpiexec",
    "srun",
    "aprun",
    "jsrun",
    "orterun",
    "prterun",
    "ibrun",
    "mpirun_rsh",
    "oshrun",
    "lrun",
];
/// These tell how the job before them ended, and so start no episode.
const ACCOUNTS: [&str; 5] = ["sacct", "seff", "qacct", "bhist", "tracejob"];
const COMPILERS: [&str; 36] = [
    "gcc",
    "g++",
    "gfortran",
    "cc",
    "CC",
    "c++",
    "ftn",
    "clang",
    "clang++",
    "flang",
    "icc",
    "icpc",
    "ifort",
    "icx",
    "icpx",
    "ifx",
    "pgcc",
    "pgc++",
    "pgf90",
    "pgfortran",
    "nvc",
    "nvc++",
    "nvfortran",
    "nvcc",
    "hipcc",
    "xlc",
    "xlf",
    "nagfor",
    "mpicc",
    "mpicxx",
    "mpic++",
    "mpif90",
    "mpif77",
    "mpifort",
    "mpiicc",
    "mpiifort",
];
const FLAGS: [&str; 25] = [
    "-heap-arrays",
    "-lmkl_intel_ilp64",
    "-lmkl_gf_ilp64",
    "-DMKL_ILP64",
    "-fpe0",
    "-fpe-all=0",
    "-fpe:0",
    "-ffpe-trap=",
    "-Ktrap=",
    "-qflttrap",
    "-fp-trap",
    "-march=native",
    // These have AVX-512, which many nodes lack.
    "-march=skylake-avx512",
    "-march=cascadelake",
    "-march=icelake",
    "-march=sapphirerapids",
    "-march=znver4",
    "-march=x86-64-v4",
    "-xHost",
    "-xhost",
    "-xCORE-AVX",
    "-mavx",
    "-fdefault-integer-8",
    "-i8",
    "-finteger-4-integer-8",
];

/// Returns whether the line is a command. One that a known message only quotes is none.
pub fn read(line: &str, is_known: bool, facts: &mut Vec<Fact>) -> bool {
    if !line.contains(['-', '$', '%', '>', '/', '#']) {
        return false;
    }
    let typed = after_prompt(line);
    let words: Vec<_> = typed
        .unwrap_or(line)
        .split_whitespace()
        .map(|word| word.trim_matches(['`', '"', '\'', '(', ')']))
        .collect();
    let takes_options = words.get(1).is_some_and(|word| word.starts_with(['-', '.', '/']));
    let program = words.first().map_or("", |word| tool(word));
    let is_tool = LAUNCHERS.contains(&program) || is_compiler(program);
    let is_command = !is_known && (typed.is_some() || is_tool && takes_options) || typed.is_some() && is_tool;
    if is_command && !ACCOUNTS.contains(&program) {
        facts.push(Fact::Break);
    }
    let lists_program =
        is_command && program == "ldd" && words.get(1).is_some_and(|file| !file.contains(".so"));
    facts.extend(lists_program.then_some(Fact::ProgramListing));
    facts.extend(is_command.then(|| build(&words)).flatten());
    let launch = launch(&words).filter(|_| is_command || !is_known);
    let runs = |word: &&str| word.starts_with("./") && !is_source(word);
    let runs_program =
        words.first().is_some_and(runs) || words.windows(2).any(|pair| pair[0] == "&&" && runs(&pair[1]));
    facts.extend((is_command && (launch.is_some() || runs_program)).then_some(Fact::Run));
    let options = words.windows(2).filter(|pair| launch.is_some() && ["--mca", "-mca"].contains(&pair[0]));
    facts.extend(options.map(|pair| Fact::McaOption(pair[1].to_owned())));
    facts.extend(launch);
    let flags = words
        .iter()
        .map(|word| word.trim_end_matches(['.', ',', '`']))
        .filter(|word| starts_with_any(word, &FLAGS));
    facts.extend(flags.map(|flag| Fact::Flag(flag.to_owned())));
    is_command
}

/// `With gcc 12:`, `### Built with ifx` or `Output with pgcc:`.
pub fn compiler_of_heading(line: &str) -> Option<&str> {
    const MOST_WORDS: usize = 6;
    const LEADS: [&str; 9] = ["with", "using", "built", "compiled", "output", "result", "and", "but", "when"];
    let title = line.trim_matches(['#', '*', '=', '-', ':', ' ']);
    if title.len() == line.len() || !line.ends_with([':', '*', '=', '-']) && !line.starts_with("##") {
        return None;
    }
    let words: Vec<_> = title.splitn(MOST_WORDS + 1, ' ').map(|word| word.trim_matches('`')).collect();
    let leads =
        words.iter().take_while(|word| LEADS.iter().any(|lead| word.eq_ignore_ascii_case(lead))).count();
    let (name, release) = words[leads..].split_first().filter(|_| leads > 0 && words.len() <= MOST_WORDS)?;
    let is_release =
        release.iter().all(|word| word.trim_start_matches(['v', '(']).starts_with(char::is_numeric));
    (is_release && is_compiler(tool(&name.to_ascii_lowercase()))).then_some(*name)
}

/// Whether a command only lists what is installed or set.
pub fn describes_system(line: &str) -> bool {
    #[rustfmt::skip]
    const LISTERS: [&str; 35] = [
        "ibstat", "ibstatus", "ibv_devinfo", "ibv_devices", "ofed_info", "ucx_info", "ompi_info", "fi_info",
        "mpichversion", "lscpu", "lspci", "lsmod", "lsb_release", "lstopo", "readelf", "nm", "ls",
        "module", "uname", "printenv", "ulimit", "df", "free", "nvidia", "rocminfo", "ifconfig", "ldd", "which",
        "ip", "route", "ibdev2netdev", "rpm", "dpkg", "sinfo", "scontrol",
    ];
    let Some(typed) = after_prompt(line).filter(|typed| !typed.contains([';', '&'])) else { return false };
    let program = tool(typed.split(' ').next().unwrap_or_default());
    LISTERS.contains(&program)
        || starts_with_any(typed, &["cat /etc/", "cat /proc/", "cat /sys/"])
        || typed.ends_with(" --version")
}

/// A command's name without its folder, and without a suffix such as `.hydra` or `-12`.
fn tool(word: &str) -> &str {
    file_name(word).split(['.', '-']).next().unwrap_or_default()
}

fn is_source(word: &str) -> bool {
    const ENDINGS: [&str; 9] = ["c", "cc", "cpp", "cxx", "cu", "f", "f90", "F", "F90"];
    word.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending))
}

fn build(words: &[&str]) -> Option<Fact> {
    let words = words.split(|word| *word == "&&").next()?;
    let owned = |word: &str| file_name(word).to_owned();
    let sources: Vec<_> = words.iter().filter(|word| is_source(word)).map(|word| owned(word)).collect();
    let output = words.windows(2).find(|pair| pair[0] == "-o").map(|pair| pair[1]);
    let first = words.first()?;
    if words.iter().find(|word| !word.contains('=')).is_some_and(|word| ["make", "ninja"].contains(word)) {
        let mut chosen = words.iter().filter_map(|word| word.split_once('=')).map(|(_, value)| value);
        let compiler = chosen.find(|value| is_compiler(tool(value))).map(owned);
        return Some(Fact::Build { compiler, sources, program: None });
    }
    let compiler = is_compiler(tool(first)).then(|| owned(first));
    let program = (!words.contains(&"-c")).then(|| owned(output.unwrap_or("a.out")));
    (!sources.is_empty() && (compiler.is_some() || output.is_some())).then_some(Fact::Build {
        compiler,
        sources,
        program,
    })
}

/// Sites put a release's number after the name.
fn is_compiler(tool: &str) -> bool {
    COMPILERS.contains(&tool)
        || COMPILERS.contains(&tool.trim_end_matches(char::is_numeric))
        || tool.starts_with("mpiic")
        || tool == "mpiifx"
}

fn launch(words: &[&str]) -> Option<Fact> {
    let at = words
        .windows(2)
        .position(|pair| LAUNCHERS.contains(&tool(pair[0])) && pair[1].starts_with(['-', '.']))?;
    let options = &words[at + 1..];
    let ranks = options.iter().enumerate().find_map(|(index, word)| {
        let value =
            ["--ntasks=", "--ntasks", "--np", "-np", "-n"].iter().find_map(|name| word.strip_prefix(name))?;
        if value.is_empty() { options.get(index + 1)?.parse().ok() } else { value.parse().ok() }
    });
    Some(Fact::Launch { launcher: words[at].to_owned(), ranks })
}

/// What follows a shell's prompt: `$ `, `(12) % `, `[me@node dir]$ `, `root@node:/# ` or `site: /u/me> `.
fn after_prompt(line: &str) -> Option<&str> {
    const LONGEST: usize = 120;
    let (at, sign) =
        line.match_indices(['$', '%', '>', '#']).find(|(at, _)| line[at + 1..].starts_with(' '))?;
    let (prompt, typed) = (line[..at].trim_end(), line[at + 1..].trim_start());
    let names_place = prompt.contains(['@', '~', '/'])
        && prompt.split_whitespace().count() <= 4
        && !prompt.contains(['<', '=']);
    let is_prompt = match sign {
        "$" => prompt.is_empty() || names_place || prompt.ends_with([')', ']']) || !prompt.contains(' '),
        "%" => prompt.is_empty() || names_place,
        _ => names_place && !prompt.ends_with('-'),
    };
    let starts_as_command = typed.starts_with(|c: char| c.is_ascii_lowercase() || "./~$".contains(c))
        || typed.split(' ').next().is_some_and(|word| word.contains('='));
    (is_prompt && at <= LONGEST && starts_as_command).then_some(typed)
}
