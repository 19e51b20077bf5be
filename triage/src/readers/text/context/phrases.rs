//! A reporter's phrases. Each is matched at the start of a word, and one that ends in a space is a whole word.

use crate::readers::text::words::has_any;

#[rustfmt::skip]
pub const FAILS: &[&str] = &[
    " fail", " crash", " dies ", " died ", " die ", " abort", " stops ", " stopped ", " killed ", " segfault",
    " not work", "n't work", " not run ", "n't run ", " not start", "n't start", " breaks ", " cannot ",
    " can't ", " no longer ", " unable to ", " terminates ", " exits ", " ends at once", " ends with ",
    " ends like ", " goes wrong", " wrong result", " wrong answer", " wrong value", " incorrect result",
    " blows up", " dumps core", " refuses ", " no result", " without a result", " wrong data",
    " job disappears", " disappears from the queue", " just ends", " ends abruptly",
];
#[rustfmt::skip]
pub const STUCK: &[&str] = &[
    " hang ", " hangs ", " hanging ", " hung ", " deadlock", " stuck ", " freeze ", " freezes ", " froze ",
    " is freezing", " sits there", " just sits", " sits in mpi", " blocks in mpi", " blocked in mpi",
    " not terminate ", "n't terminate ", " never terminate", " never gets past", " never comes back",
    " stops responding", " stops printing", " goes silent", " stalls ", " stalled ", " never return",
    " never start", " never proceed", " nothing happens", " no further output", " no more output", " never exit",
    " no progress", " no more progress", " no further progress", " prints nothing", " waits for ever",
    " not return ", "n't return ", " stops making progress", " stops advancing", " then nothing", " never gets out",
    " never gets to", " never leaves", " never prints", " stays there", " sits at ", " sits until", " sits idle",
    " waits until i ", " i press ctrl c", " to press ctrl c", " has to be killed", " have to kill", " had to kill",
    " must be killed", " stops producing", " stops writing", " no output for", " locks up", " stall ",
    " indefinitely ", " runs forever", " spins forever", " blocks forever", " waits forever", " wait forever",
    " goes no further", " gets no further", " never gets through", " stay at 100", " stays at 100",
    " doing nothing",
];
#[rustfmt::skip]
pub const NOT_FAILS: &[&str] = &[
    " not fail ", "n't fail ", " not crash ", "n't crash ", " nothing fails ", " nothing crashes ", " no crash ",
    " no failure ", " ends with a warning ", " i stopped ", " i've stopped ", " we stopped ",
    " 0 failed ", " none failed ", " cannot get rid ", " can't get rid ", " cannot tell ", " can't tell ",
    " i cannot find ", " i can't find ", " i cannot see ", " i can't see ", " i cannot understand ",
    " i can't understand ", " cannot figure ", " can't figure ", " exits normally ", " exits cleanly ",
    "n't seem to hang or crash ", " not hang or crash ", "n't hang or crash ", " terminates normally ", " stops normally ",
    " exits with 0 ", " exits 0 ", " exits with status 0 ", " exits with code 0 ",
];
/// These fit a job that hangs, and also one which only ran out of time.
pub const NEVER_ENDS: &[&str] = &[
    " not finish ",
    " never finish",
    " never complete",
    " never reach",
    " never end",
    " output stops",
    " file stops",
    " log stops",
];
/// A sentence that starts so asks, and does not tell.
pub const QUESTIONS: &[&str] = &[" did ", " does ", " is ", " are ", " has ", " was "];
/// Denials, and the terms of meshes and chemistry.
#[rustfmt::skip]
pub const NOT_HANGS: &[&str] = &[
    " terminate normally", " not hang", "n't hang", " no deadlock", " hanging node", " deadlock detection",
    " freeze out", " freeze core", " prints nothing but", " that prints nothing",
    " i am stuck", " i'm stuck", " we are stuck", " we're stuck", " i have been stuck", " i've been stuck",
    " not a hang", " no hang", "n't seem to hang", " not seem to hang", " hangs for a few seconds", " hangs for a moment",
];
/// A whole machine stalls when it swaps.
#[rustfmt::skip]
pub const THRASHES: &[&str] = &[
    " mouse freez", " desktop freez", " machine freez", " computer freez", " laptop freez", " system freez",
    " screen freez", " starts swapping", " starts to swap", " start swapping", " start to swap",
];
#[rustfmt::skip]
pub const RESULTS: &[&str] = &[" result", " output", " answer", " energies ", " checkpoint "];
#[rustfmt::skip]
pub const RIGHT: &[&str] = &[
    " match ", " matches ", " identical", " is correct", " are correct", " look right", " looks right",
    " look correct", " looks correct", " look fine", " looks fine", " are fine", " is fine", " are right ",
    " is right ", " loads fine", " agree with", " agrees with", " as expected", " seem fine", " seem correct",
];
/// These tell of a failure only if the job did not run to its end.
pub const ENDS_SO: &[&str] = &[" ends with ", " ends like "];
pub const OVERDUE: &[&str] =
    &[" should take ", " normally takes ", " usually takes ", " takes no time", " should finish in "];
pub const IN_START_UP: &[&str] = &[" in mpi init ", " inside mpi init ", " during mpi init "];
pub const WARNINGS: &[&str] =
    &[" this warning", " these warnings", " following warning", " should i worry", " should i be concerned"];
pub const MINIMAL: &[&str] =
    &[" minimal ", " reproducer", " trivial ", " hello world", " tiny program", " line program"];
/// What stalls beside these is the iteration.
pub const SOLVERS_TERMS: &[&str] = &[" convergence ", " line search ", " residual "];
#[rustfmt::skip]
pub const RERUNS: &[&str] = &[
    " again ", " now ", " instead ", " tried ", " try ", " run ", " ran ", " running ", " use ", " used ", " using ",
    " when ", " if ", " after ", " another ", " also ",
];
#[rustfmt::skip]
pub const SOLVED: &[&str] = &[
    " i fixed ", " i solved ", " i resolved ", " that fixed ", " that solved ", " got past ", " that went away ",
    " error went away ", " error is gone ", " edit solved ", " this fixed ", " this solved ",
];
pub const EARLIER: &[&str] =
    &[" at first i got", " initially i got", " originally i got", " i used to get", " first i was getting"];
pub const CURRENT: &[&str] = &[
    " now i get",
    " now i am getting",
    " now i'm getting",
    " now it fails",
    " i now get",
    " the error is now",
];
#[rustfmt::skip]
pub const WORKS: &[&str] = &[
    " works ", " worked ", " work fine", " runs fine", " run fine", " ran fine", " runs normally",
    " runs correctly", " runs ok", " runs well", " still runs", " it runs ", " job runs ", " program runs ",
    " completes ", " finishes ", " passes ", " pass ", " succeeds ", " carries on", " goes on ", " continues ",
    " are correct", " is correct", " look correct", " looks correct", " harmless", " to completion",
    " to the end ", " to its end ", " is fine", " are fine", " look right", " looks right",
    " are right ", " is ok ", " are ok ", " was fine", " were fine", " succeed ", " succeeded ", " passed ",
    " carry on ", " and continue ", " and go on ", " and complete ", " and finish ",
    " is right with ", " is clean ", " correct with ", " ok with ", " fine with ", " clean with ", " all is well", " run normally", " end normally", " ends normally",
];
#[rustfmt::skip]
pub const CONDITIONS: &[&str] = &[
    " with ", " when ", " if ", " on ", " under ", " without ", " for ", " until ", " only ", " before ",
    " in ", " using ", " after ", " once ", " alone ", " serial", " locally", " elsewhere",
];
#[rustfmt::skip]
pub const CONCESSIONS: &[&str] = &[
    " but it ", " but the job", " but the run", " but the program", " but the code", " but the result",
    " but the test", " but the sim", " but everything", " but runs", " but works", " but completes",
    " but finishes", " but then ", " though ", " although ", " yet ", " still ", " anyway", " nevertheless",
    " despite ", " in spite ", " apart from", " otherwise", " regardless", " harmless", " are correct",
    " is correct", " to completion", " to the end", " to its end", " carries on", " goes on", " continues",
    " carry on ", " and continue ", " and go on ",
    " look right", " looks right", " are right ", " look correct", " looks correct",
];
#[rustfmt::skip]
pub const DOUBTS: &[&str] = &[
    " may ", " might ", " could ", " should ", " would ", " will ", " if ", " avoid ", " prevent ",
];

/// The words, each between spaces, as the phrases expect them.
pub fn spaced(lower: &str) -> String {
    let words = lower.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |text, word| text + word + " ")
}

/// Whether a spaced clause says that something works.
pub fn works(clause: &str) -> bool {
    let ends_on_run = clause.ends_with(" runs ")
        || clause.ends_with("s run ") && !clause.ends_with("is run ") && !clause.ends_with(" was run ");
    let is_noun = has_any(
        clause,
        &[" the runs ", " these runs ", " my runs ", " all runs ", " some runs ", " two runs ", " of runs "],
    );
    let is_trouble = has_any(
        clause,
        &[" problem continues", " error continues", " issue continues", " runs out ", " runs into "],
    );
    (has_any(clause, WORKS) || ends_on_run && !is_noun)
        && !is_denied(clause)
        && !has_any(clause, FAILS)
        && !is_trouble
}

pub fn is_denied(clause: &str) -> bool {
    has_any(clause, &[" not ", "n't ", " never ", " nor ", " neither ", " nothing ", " none "])
}
