//! Names the callers of recorded calls, and the compilers that built them.

use fabtrace_record::{Call, Record};

use super::{ModuleFiles, Search, Wanted, name_frames};
use crate::evidence::{Evidence, Origin, Witness};

/// Fills in the function, file and line of each call that is `wanted`.
pub fn name_callers(evidence: &mut Evidence, search: &Search, wanted: impl Fn(&Call) -> bool) {
    let is_wanted = |call: &Call| wanted(call) && call.caller.is_some();
    // Each record's callers pose as a stack.
    let as_stack = |witness: &Witness| {
        let Record { process, ended_ns, modules, calls, .. } = &witness.record;
        let stack: Vec<_> =
            calls.iter().filter(|call| is_wanted(call)).filter_map(|call| call.caller.clone()).collect();
        let modules = if stack.is_empty() { Vec::new() } else { modules.clone() };
        let record =
            Record { process: process.clone(), ended_ns: *ended_ns, modules, stack, ..Record::default() };
        Witness::new(record, Origin::Record, Vec::new())
    };
    let mut named =
        Evidence { witnesses: evidence.witnesses.iter().map(as_stack).collect(), ..Evidence::default() };
    name_frames(&mut named, search);
    for (witness, named) in evidence.witnesses.iter_mut().zip(&named.witnesses) {
        for caller in witness
            .record
            .calls
            .iter_mut()
            .filter(|call| wanted(call))
            .filter_map(|call| call.caller.as_mut())
        {
            // Of inlined frames the first is the API's own inline function, and the last is its user.
            let same = named
                .record
                .stack
                .iter()
                .rfind(|frame| (&frame.module, frame.offset) == (&caller.module, caller.offset));
            caller.clone_from(same.unwrap_or(&caller.clone()));
        }
    }
}

/// Adds the detail `producer` to verbs queries that gave ENOMEM, which point to their caller's build.
pub fn name_producers(evidence: &mut Evidence, search: &Search) {
    for record in evidence.witnesses.iter_mut().map(|witness| &mut witness.record) {
        let Some(index) = record
            .calls
            .iter()
            .position(|call| call.call.starts_with("ibv_query_") && call.gave(&["ENOMEM"]))
        else {
            continue;
        };
        let caller = record.calls[index].caller.as_ref().and_then(|caller| caller.module.as_ref());
        let Some(module) = record.modules.iter().find(|module| Some(&module.name) == caller) else {
            continue;
        };
        let mut producers = ModuleFiles::find(search, &Wanted::of(module, record)).producers();
        producers.retain(|producer| !["Linker:", "GNU AS"].iter().any(|tool| producer.starts_with(tool)));
        // GCC built the start-up code of nearly every file.
        let chosen = producers
            .iter()
            .min_by_key(|producer| producer.starts_with("GCC") || producer.starts_with("GNU "));
        let name = chosen.and_then(|producer| producer.split(" -").next());
        record.calls[index].details.extend(name.map(|name| ("producer".to_owned(), name.trim().into())));
    }
}
