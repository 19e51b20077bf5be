//! Weighs what was reached: which extensions a file needs, which it may need, and which it chooses.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use fabtrace_record::x86_64::describe;
use fabtrace_record::{Address, Instruction};
use iced_x86::Mnemonic;

use super::answers::Answers;
use super::code::Code;
use super::cpus::LEVELS;
use super::reach::{Reach, Referrers, Use, Walk};
use super::sweep::{Region, is_baseline};
use super::variants::{self, Variants};
use super::{Extensions, declared};
use crate::check::elf::{Elf, ExportKind};

/// The exported functions that the rest of a process calls, and how surely.
pub type Called = HashMap<String, Reach>;

/// What a compiler puts in ordinary code. The other extensions are used only where a programmer asks.
static COMPILED: LazyLock<Extensions> = LazyLock::new(|| {
    let beyond_levels = "sse4a xop fma4 tbm avx512ifma avx512vbmi avx512_vbmi2 avx512_vnni avx512_bitalg \
                         avx512_vpopcntdq avx512er avx512_fp16 avx_vnni";
    (LEVELS[3] - Extensions::named(["xsave"])) | Extensions::named(beyond_levels.split(' '))
});

#[derive(Debug, Default)]
pub struct Needs {
    pub needed: Extensions,
    /// Those of `needed` without which the file does not even start.
    pub at_startup: Extensions,
    pub possible: Extensions,
    /// Those that are reached by calls alone, with no pointer on the way.
    pub called: Extensions,
    /// In the file, but behind a test of the CPU.
    pub chosen: Extensions,
    /// Whether the compiler had the use of AVX throughout.
    pub is_built_for_avx: bool,
    /// What the file says about itself.
    pub declarations: Vec<declared::Declaration>,
    /// For each extension in `needed` or `possible`, the instruction that is surest to run.
    pub sites: Vec<Site>,
}

#[derive(Debug)]
pub struct Site {
    pub extension: Extensions,
    pub instruction: Instruction,
    pub address: u64,
    /// The names of the functions from an entry point to here. Those without a symbol are `None`.
    pub path: Vec<Option<String>>,
}

/// Without `called`, the file stands alone and any of its exports may be called.
pub fn needs(elf: &Elf, called: Option<&Called>) -> Needs {
    let layout = elf.layout();
    let mut needs = Needs { declarations: declared::by_note(elf).into_iter().collect(), ..Needs::default() };
    needs.at_startup = needs.declarations.iter().map(|note| note.extensions).collect();
    needs.needed = needs.at_startup;
    if is_baseline(&layout) {
        return needs;
    }
    let code = Code::new(layout);
    let (mut answers, referrers) = (Answers::new(elf, &code), Referrers::new(&code));
    // Transactions abort at will, so their every user has another way.
    let optional = Extensions::named(answers.can_ask.then_some("rtm"));
    let file = File::new(elf, &code, &answers);
    let within = referrers.leading_to(|region| !(region.uses - optional).is_empty(), |_| false);
    let walk = Walk::new(&file.roots(&referrers, called), &within, &referrers, &mut answers);

    let is_sure =
        |name| called.and_then(|called| called.get(name)).is_some_and(|&reach| reach >= Reach::Entry);
    let surely_called = elf
        .links
        .exports
        .iter()
        .filter(|export| is_sure(&export.name))
        .map(|export| export.address)
        .collect();
    let mut weighed: Vec<_> =
        walk.uses.iter().map(|found| (file.weigh(found, &walk, &surely_called), found)).collect();
    weighed.sort_by_key(|&(reach, found)| std::cmp::Reverse((reach, found.is_unavoidable)));
    let from = |least: Reach| -> Extensions {
        let sure = weighed.iter().filter(|(reach, _)| *reach >= least);
        sure.map(|(_, found)| Extensions::of(&found.instruction)).collect()
    };
    needs.at_startup |= from(Reach::Startup);
    needs.needed |= from(Reach::Entry);
    needs.called = from(Reach::Conditional);
    if (from(Reach::Pointer) - needs.needed).meets(*COMPILED) {
        needs.declarations.extend(declared::by_flags(elf));
    }
    let declared: Extensions = needs.declarations.iter().map(|declaration| declaration.extensions).collect();
    needs.needed |= from(Reach::Pointer) & declared;
    needs.needed |= from(Reach::Conditional) & file.taken_for_granted(needs.needed);
    needs.is_built_for_avx = file.is_built_for_avx();
    if !answers.can_ask && file.vex_functions > file.legacy_functions {
        needs.needed |= from(Reach::Pointer) & *COMPILED;
    }

    let present: Extensions = code.functions().map(|function| function.uses).collect();
    needs.possible = from(Reach::Offered) - optional - needs.needed;
    needs.chosen = present - needs.needed - needs.possible;
    for extension in (needs.needed | needs.possible).each() {
        let first = weighed.iter().find(|(_, found)| Extensions::of(&found.instruction).meets(extension));
        needs.sites.extend(first.map(|(_, found)| file.site(extension, found, &walk)));
    }
    needs
}

/// Which of the imports that are `wanted` the file calls without a test of the CPU.
pub fn calls(elf: &Elf, called: Option<&Called>, wanted: impl Fn(&str) -> bool) -> Called {
    let code = Code::new(elf.layout());
    let (mut answers, referrers) = (Answers::new(elf, &code), Referrers::new(&code));
    let roots = File::new(elf, &code, &answers).roots(&referrers, called);
    let walk = Walk::new(&roots, &referrers.leading_to(|_| false, &wanted), &referrers, &mut answers);
    walk.imports
        .into_iter()
        .filter(|(name, _)| wanted(name))
        .map(|(name, reach)| (name.to_owned(), reach))
        .collect()
}

struct File<'a> {
    elf: &'a Elf,
    code: &'a Code<'a>,
    can_ask: bool,
    exported: HashSet<u64>,
    variants: OnceCell<Variants>,
    vex_functions: usize,
    legacy_functions: usize,
}

impl<'a> File<'a> {
    fn new(elf: &'a Elf, code: &'a Code<'a>, answers: &Answers) -> Self {
        Self {
            elf,
            code,
            can_ask: answers.can_ask,
            exported: elf.links.exports.iter().map(|export| export.address).collect(),
            variants: OnceCell::new(),
            vex_functions: code.functions().filter(|function| function.has_vex_vectors).count(),
            legacy_functions: code.functions().filter(|function| function.has_legacy_sse).count(),
        }
    }

    fn roots(&self, referrers: &Referrers, called: Option<&Called>) -> Vec<(u64, Reach)> {
        let layout = &self.code.layout;
        let program = self.elf.is_program().then(|| [layout.entry].into_iter().chain(self.code.main()));
        let starts = layout.constructors.iter().copied().chain(program.into_iter().flatten());
        let exports = self.elf.links.exports.iter().filter_map(|export| {
            // A file that can ask the CPU often exports its every version of a function. It calls them itself.
            let is_internal = || {
                self.can_ask
                    && (variants::names_a_cpu(&export.name) || referrers.is_referred_to(export.address))
            };
            let reach = match (export.kind, called) {
                (ExportKind::Resolver, _) => return None,
                (ExportKind::Function, _) if export.name == "fi_prov_ini" => Reach::Startup,
                // The caller's conditions are not the file's: they are weighed where the caller is known.
                (ExportKind::Function, Some(called)) => match *called.get(&export.name)? {
                    Reach::Conditional => Reach::Entry,
                    reach => reach,
                },
                (_, Some(called)) => called.get(&export.name).map(|_| Reach::Pointer)?,
                _ if is_internal() => return None,
                (ExportKind::Function, None) if !self.elf.is_program() => Reach::Entry,
                _ => Reach::Pointer,
            };
            Some((export.address, reach))
        });
        starts.map(|address| (address, Reach::Startup)).chain(exports).collect()
    }

    /// How surely the instruction runs, allowing for tests of the CPU that were not recognised.
    fn weigh(&self, found: &Use, walk: &Walk, surely_called: &HashSet<u64>) -> Reach {
        let path = walk.path_to(found.function);
        let is_caller_known = found.reach == Reach::Startup || surely_called.contains(&path[0]);
        if found.is_unavoidable && is_caller_known && found.reach >= Reach::Entry {
            return found.reach;
        }
        if path.iter().any(|&function| self.is_variant(function)) {
            return Reach::Offered;
        }
        let needs = Extensions::of(&found.instruction);
        let is_trusted = if !needs.meets(*COMPILED) {
            // An export is often a mere wrapper for such an instruction, like glibc's `pkey_get`.
            false
        } else if !self.can_ask {
            true
        } else {
            // Hand-written code clears the upper halves for a caller that uses AVX.
            let is_courtesy = found.instruction.mnemonic() == Mnemonic::Vzeroupper;
            !is_courtesy && (found.is_unavoidable || self.is_compiled_for_avx(found))
        };
        found.reach.min(if is_trusted { Reach::Entry } else { Reach::Conditional })
    }

    fn is_variant(&self, function: u64) -> bool {
        let has_sibling = |name| self.variants.get_or_init(|| Variants::new(self.code)).has_sibling(name);
        self.code.layout.symbols.get(&function).is_some_and(|symbol| has_sibling(symbol.name))
            || self.exported.contains(&function) && variants::takes_wide_vectors(self.code, function)
    }

    /// Whether the older encodings are so rare that they must have come from somewhere else.
    fn is_built_for_avx(&self) -> bool {
        self.vex_functions > 20 * self.legacy_functions + usize::from(self.can_ask) * 10
    }

    /// Whether as much of the file's vector code is for any CPU as for AVX.
    fn is_mixed(&self) -> bool {
        self.legacy_functions >= self.vex_functions.max(1)
    }

    /// Such a function holds no test that was missed: it could not run as far as the test.
    fn is_compiled_for_avx(&self, found: &Use) -> bool {
        let is_pure =
            |function: &Region| function.is_function && function.has_vex_vectors && !function.has_legacy_sse;
        self.code.region_at(found.function).is_some_and(is_pure)
    }

    /// The extensions for which a condition on the way is no reason for doubt.
    fn taken_for_granted(&self, needed: Extensions) -> Extensions {
        // Whoever needs part of a level is not going to test for the rest of it.
        let steps = LEVELS.windows(2).filter(|pair| needed.meets((pair[1] - pair[0]) & *COMPILED));
        let by_level: Extensions =
            steps.map(|pair| pair[1]).chain(self.is_built_for_avx().then_some(LEVELS[2])).collect();
        match (self.can_ask, self.is_mixed()) {
            (true, _) => by_level,
            // Someone built a part of it for another CPU, and may leave the choice to its caller.
            (false, true) => by_level | LEVELS[1],
            (false, false) => Extensions::ALL,
        }
    }

    fn site(&self, extension: Extensions, found: &Use, walk: &Walk) -> Site {
        let (layout, address) = (&self.code.layout, found.instruction.ip());
        let name = |address| layout.symbol_at(address).map(|(_, symbol)| symbol.name.to_owned());
        Site {
            extension,
            instruction: describe(&layout.bytes_at(address)[..found.instruction.len()], Address(address)),
            address,
            path: walk.path_to(found.function).into_iter().map(name).collect(),
        }
    }
}
