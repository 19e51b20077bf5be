//! What a text tells about a job besides its errors: commands, settings, versions and the reporter's words.

use fabtrace_record::Signal;

use super::{Mpi, Quote};
use crate::cause::Cause;
use crate::versions::Product;

#[derive(Clone, Debug)]
pub struct Clue {
    pub fact: Fact,
    pub quote: Quote,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// A new command or the reporter's own words. The output between two breaks is an episode.
    Break,
    /// The start of a test's output, which is an episode too.
    Test,
    /// From here on the errors may be another job's or expected ones, or are the reporter's again.
    Speaker {
        is_hearsay: bool,
    },
    /// The start of a CI job's step.
    Step,
    /// The CI system says that one has failed.
    FailedStep,
    /// A CI job has come to its end. It passed, unless a step is said to have failed.
    EndOfCiJob,
    /// A test harness's opening banner.
    Suite,
    /// Its closing count.
    EndOfSuite,
    /// A test harness says that a test failed, or that it was stopped.
    FailedSuite,
    /// CTest says that a test failed. It may run it again.
    FailedTest,
    /// It has run one again, which passed.
    PassedAgain,
    /// The launcher as it was typed, and how many ranks it was asked for.
    Launch {
        launcher: String,
        ranks: Option<u32>,
    },
    /// What the command does not name is unknown, as under `make`.
    Build {
        compiler: Option<String>,
        sources: Vec<String>,
        program: Option<String>,
    },
    /// A heading that gives the compiler behind the output beneath it.
    BuiltWith(String),
    /// A command that runs a program.
    Run,
    /// A compiler's option that bears on some cause.
    Flag(String),
    /// The name of a parameter that a launch command sets with `--mca`.
    McaOption(String),
    /// Named and measured as in a record. `None` is unlimited.
    Limit {
        name: &'static str,
        soft: Option<u64>,
        /// A command sets it, and may have been refused.
        is_requested: bool,
    },
    Variable {
        name: String,
        value: String,
    },
    /// From a module list, a path or a banner.
    Version {
        product: Product,
        version: String,
    },
    Mpi(Mpi),
    /// A call of `ldd` on a program, rather than on a library that some program loads.
    ProgramListing,
    /// A line of `ldd`. It has no path if the library was not found.
    Library {
        name: String,
        path: Option<String>,
    },
    /// The size of `/dev/shm` in bytes, and whether it is full.
    SharedMemory {
        size: u64,
        is_full: bool,
    },
    /// A process says, as another did just before, that it is rank 0 of 1.
    WorldOfOne,
    /// A fault named outside any known message.
    Signal(Signal),
    /// A line that sounds like an error, but that no rule knows.
    Complaint,
    /// Such a line in which the program itself says why it stops.
    OwnReason,
    /// The cause whose vocabulary such a line uses.
    Topic(Cause),
    /// A line of ordinary output that sums up a run.
    Closing,
    /// The last of so many lines of ordinary output in an episode.
    Output {
        lines: usize,
    },
    Remark(Remark),
}

impl Fact {
    pub fn starts_episode(&self) -> bool {
        matches!(self, Self::Break | Self::Test | Self::Speaker { .. })
    }

    /// Those of the remarks that apply.
    pub fn remarks(remarks: impl IntoIterator<Item = (Remark, bool)>) -> impl Iterator<Item = Self> {
        remarks.into_iter().filter_map(|(remark, applies)| applies.then_some(Self::Remark(remark)))
    }
}

/// What a reporter says, or a line implies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remark {
    Fails,
    /// All that tells of a failure in a sentence is that the run "ends with" something.
    OnlyEnds,
    /// It fails by crashing, so a stack that comes with the report is no waiting one.
    Crashes,
    /// It hangs, or does not get to its end.
    Hangs,
    /// It hangs, in words that do not fit a job which only ran out of time.
    IsStuck,
    /// Something works, which may or may not be the job in question.
    Works,
    /// The job ran in spite of what it printed.
    WentOn,
    /// The job's results are right.
    HasResults,
    /// The reporter calls the output a warning.
    OnlyWarns,
    /// The job takes far longer than it should.
    IsOverdue,
    /// It fails inside `MPI_Init`.
    FailsInStartUp,
    /// Valgrind or a build with run-time checks finds nothing.
    PassesChecks,
    /// A function keeps large arrays on its stack.
    HasLocalArrays,
    /// A quoted Fortran call of MPI ends on its communicator, where `ierror` belongs.
    LacksErrorArgument,
    /// A debugger cannot read the arguments of the function that faulted.
    HasUnreadableFrame,
    /// The program keeps its own data in shared memory.
    SharesMemory,
    /// Quoted source code divides integers.
    DividesIntegers,
    /// The program turns on floating-point traps.
    TrapsFloatingPoint,
    /// What the report told so far is solved, and another failure has come.
    MovedOn,
    /// What follows is how it failed at first.
    WasEarlier,
    /// What follows is how it fails now.
    IsCurrent,
    /// Small cases work and large ones do not.
    DependsOnSize,
    /// It works with another compiler, or without optimisation.
    DependsOnCompiler,
    /// A compiler was missing or unlicensed, or its linker failed.
    BuiltNothing,
    /// It works with one thread for each rank.
    DependsOnThreads,
    /// It works on one node and not on several.
    DependsOnNodes,
    /// It works with another MPI, transport or release of one.
    DependsOnLibrary,
    /// It works once a setting turns a part of MPI off, or chooses another.
    DependsOnComponent,
    /// It was built on one kind of CPU, or fails on only some.
    DependsOnCpu,
    /// It works once the stack may grow.
    DependsOnStack,
    /// It works once the firewall is off, or fails beside a VPN or a bridge.
    DependsOnFirewall,
    /// It was built with one MPI, and is launched by another's command.
    HasForeignLauncher,
    /// It runs on other libraries than it was built with.
    IsStaleBuild,
    /// A debugger shows MPICH's MPI_COMM_WORLD where a pointer belongs.
    HasForeignHandle,
    /// Someone pressed Ctrl-C.
    WasInterrupted,
    /// The scheduler's account shows a run as long as the time asked for.
    UsedAllTime,
    /// Memory use grows, or comes near what the machine has.
    MemoryIsTight,
    /// The reporter thinks the amount of memory worth a word.
    NamesMemory,
    /// The program is a well-known benchmark or one of MPI's own examples.
    IsStandardProgram,
    /// The reporter has cut the program down to show the failure.
    IsMinimal,
    UsesGpu,
    NamesRocm,
    NamesCuda,
    /// A launcher runs `ulimit`, so the limits shown are the ranks' own.
    AsksRanksLimits,
    /// Buffers on a GPU are handed to MPI.
    SendsGpuBuffers,
    /// `ompi_info` or a Spack spec shows an MPI without support for GPUs.
    LacksGpuSupport,
    InContainer,
}
