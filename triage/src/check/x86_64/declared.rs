//! What a file says about the CPU that it was built for.

use object::elf::GNU_PROPERTY_X86_ISA_1_NEEDED;

use super::Extensions;
use super::cpus::{self, LEVELS};
use crate::check::elf::Elf;

#[derive(Debug)]
pub struct Declaration {
    pub extensions: Extensions,
    /// A sentence for the user.
    pub text: String,
}

/// The level in the ISA note. Since glibc 2.33 the loader refuses the file on a lower CPU.
pub fn by_note(elf: &Elf) -> Option<Declaration> {
    let level = elf.property(GNU_PROPERTY_X86_ISA_1_NEEDED)?.checked_ilog2().filter(|&level| level > 0)?;
    let text = format!("its ISA note demands x86-64-v{}, and the loader enforces that", level + 1);
    Some(Declaration { extensions: *LEVELS.get(level as usize)?, text })
}

/// What the compiler was allowed in every unit whose flags were recorded. One unit alone proves nothing:
/// that is how the versions of a function that are chosen at run time get built.
pub fn by_flags(elf: &Elf) -> Option<Declaration> {
    let producers = elf.producers();
    let units: Vec<_> = producers.iter().filter(|producer| producer.contains(" -m")).collect();
    let extensions = units.iter().map(|unit| allowed_by(unit)).reduce(|common, unit| common & unit)?;
    let flags: Vec<_> = units[0].split(' ').filter(|flag| !allowed_by(flag).is_empty()).collect();
    let shown = flags.iter().find(|flag| flag.starts_with("-march=")).or(flags.last())?;
    let text = format!("all its recorded compiler flags allow that, as in {shown}");
    (!extensions.is_empty()).then_some(Declaration { extensions, text })
}

fn allowed_by(flags: &str) -> Extensions {
    let allows = |flag: &str| match flag.strip_prefix("-m")? {
        "avx" => Some(LEVELS[1] | Extensions::named(["avx"])),
        "avx2" => Some(LEVELS[1] | Extensions::named(["avx", "avx2"])),
        "bmi" => Some(Extensions::named(["bmi1"])),
        option => match option.strip_prefix("arch=") {
            Some(cpu) => cpus::extensions(cpu),
            None => Some(Extensions::named([option.replace('.', "_").as_str()])),
        },
    };
    flags.split(' ').filter_map(allows).collect()
}
