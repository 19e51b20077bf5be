//! Joins the core with the binaries that it leaves out, and walks stacks through them.

use std::collections::{BTreeMap, BTreeSet};

use fabtrace_record::image::FrameTable;
use fabtrace_record::image::{ABORT_MESSAGE, Image, abort_message_in};
use fabtrace_record::launch::Environment;
use fabtrace_record::unwind::{self, Step};
use fabtrace_record::x86_64::Registers;
use fabtrace_record::{Address, Frame, Module, Offset, file_name};
use object::{Object, ObjectSection, ObjectSymbol};

use super::dump::Dump;
use super::layout::{self, Placement};
use super::space::{Binary, Space};
use crate::symbols::{Absence, ElfFile, ModuleFiles, Search, Wanted, absence_warnings};

const VDSO: &str = "[vdso]";

pub(super) struct Modules<'a> {
    pub space: Space<'a>,
    pub images: Vec<Image>,
    /// An index into `images`, as are the keys below.
    executable: Option<usize>,
    /// How the search for each binary ended. Most are on no stack, and are never looked for.
    sought: BTreeMap<usize, Result<(), Absence>>,
    /// Those in which a stack has needed more than the binary's loaded parts.
    needed: BTreeSet<usize>,
    search: &'a Search,
    dumped_ns: Option<u64>,
}

impl<'a> Modules<'a> {
    pub fn load(
        dump: &'a Dump<'a>,
        variables: &Environment,
        search: &'a Search,
        dumped_ns: Option<u64>,
    ) -> Self {
        let mut modules = Self {
            space: Space::new(dump),
            images: Vec::new(),
            executable: None,
            sought: BTreeMap::new(),
            needed: BTreeSet::new(),
            search,
            dumped_ns,
        };
        let mut placements = layout::by_file_table(dump);
        if placements.is_empty()
            && let Some(executable) = layout::executable(dump, variables)
        {
            modules.add(executable);
            placements = layout::by_link_map(&modules.space, &modules.images[0], variables);
        }
        for placement in placements {
            modules.add(placement);
        }
        let vdso = dump.notes.auxiliary(libc::AT_SYSINFO_EHDR).and_then(|start| Image::at(dump, start, VDSO));
        if let Some(vdso) = vdso {
            modules.sought.insert(modules.images.len(), Ok(()));
            modules.images.push(vdso);
        }
        modules
    }

    pub fn executable(&self) -> Option<&Module> {
        self.executable.map(|index| &self.images[index].module)
    }

    /// Walks a stack, and again whenever it has led to a file that may take it further.
    pub fn walk(&mut self, registers: &Registers) -> Vec<Step> {
        loop {
            let steps = unwind::walk(&self.space, &self.images, registers);
            if !self.fetch_for(&steps) {
                return steps;
            }
        }
    }

    /// Takes the cheapest measure that is left, if any.
    fn fetch_for(&mut self, steps: &[Step]) -> bool {
        let index_of = |at| self.index_of(at);
        let sites = || steps.iter().map(Step::site);
        let is_unsought = |index: &usize| !self.sought.contains_key(index);
        let undescribed = || sites().filter(|&at| !unwind::has_unwind_info(&self.space, &self.images, at));
        if let Some(index) = sites().filter_map(index_of).find(is_unsought) {
            self.seek(index, true);
        } else if let Some(index) =
            undescribed().filter_map(index_of).find(|index| !self.needed.contains(index))
        {
            self.needed.insert(index);
            self.download(index);
            self.add_frame_tables(index);
        } else if self.sought.len() < self.images.len() && undescribed().next().is_some() {
            // A guess at a caller is checked against that caller's binary, which may be any.
            let rest: Vec<_> = (0..self.images.len()).filter(is_unsought).collect();
            rest.into_iter().for_each(|index| self.seek(index, true));
        } else {
            return false;
        }
        true
    }

    /// Frames get their names from files later. Where there is none, the core may hold the module's exports.
    pub fn frames(&self, stacks: &[Vec<Step>]) -> Vec<Vec<Frame>> {
        let has_no_file = |step: &&Step| {
            let index = self.index_of(step.site());
            index.is_some_and(|index| self.absence(index).is_some() || self.images[index].module.path == VDSO)
        };
        let without_files: Vec<_> = stacks.iter().flatten().filter(has_no_file).copied().collect();
        let mut named = unwind::frames(&self.space, &self.images, &without_files).into_iter();
        let mut frame = |step: &Step| {
            has_no_file(&step)
                .then(|| named.next())
                .flatten()
                .unwrap_or_else(|| unwind::nameless_frame(&self.images, step))
        };
        stacks.iter().map(|stack| stack.iter().map(&mut frame).collect()).collect()
    }

    /// glibc's last words in a static executable, where it exports nothing.
    pub fn static_abort_message(&self) -> Option<String> {
        let index = self.executable.filter(|_| self.loader_start().is_none())?;
        let files = ModuleFiles::find(self.search, &self.wanted(index));
        let offset =
            files.files().find_map(|file| Some(file.object().symbol_by_name(ABORT_MESSAGE)?.address()))?;
        abort_message_in(&self.space, self.images[index].module.bias.plus(offset))
    }

    /// The path of each module that was looked for, and whether its file was found.
    pub fn comparisons(&self) -> impl Iterator<Item = (String, bool)> {
        self.sought.iter().map(|(&index, outcome)| (self.images[index].module.path.clone(), outcome.is_ok()))
    }

    /// Of the binaries that these stacks pass through.
    pub fn warnings(&self, stacks: &[Vec<Step>]) -> Vec<String> {
        let indices: BTreeSet<_> =
            stacks.iter().flatten().filter_map(|step| self.index_of(step.site())).collect();
        let absence =
            |index: usize| Some((self.images[index].module.path.clone(), self.absence(index)?.clone()));
        absence_warnings(
            &indices.into_iter().filter_map(absence).collect::<Vec<_>>(),
            "whole stacks with names",
        )
    }

    fn index_of(&self, address: Address) -> Option<usize> {
        self.images.iter().position(|image| image.module.contains(address))
    }

    fn absence(&self, index: usize) -> Option<&Absence> {
        self.sought.get(&index)?.as_ref().err()
    }

    fn add(&mut self, Placement { path, start, end, is_executable }: Placement) {
        let index = self.images.len();
        if is_executable {
            self.executable = Some(index);
        }
        let name = usual_soname(file_name(&path)).to_owned();
        let dumped = Image::at(self.space.dump, start, &path);
        let has_header = dumped.is_some();
        let headless = || Image::opaque(Module { path, start, end, bias: start, ..Module::default() });
        let mut image = dumped.unwrap_or_else(headless);
        image.module.name = name;
        self.images.push(image);
        if is_executable || !has_header {
            self.seek(index, has_header);
        }
    }

    fn seek(&mut self, index: usize, is_size_known: bool) {
        let wanted = self.wanted(index);
        let found = self.search.binary(&Wanted { size: wanted.size.filter(|_| is_size_known), ..wanted });
        let outcome = found.and_then(|file| self.attach(index, file));
        self.sought.insert(index, outcome);
    }

    fn attach(&mut self, index: usize, file: ElfFile) -> Result<(), Absence> {
        let Module { start, path, build_id, .. } = &self.images[index].module;
        let rebuilt = Absence::Rebuilt(file.path().to_owned());
        let is_right = |binary: &Binary| build_id.is_some() || binary.agrees_with(self.space.dump);
        self.space.add(Binary::new(file, *start).filter(is_right).ok_or(rebuilt)?);
        if let Some(image) = Image::at(&self.space, *start, path) {
            self.images[index] = image;
        }
        Ok(())
    }

    fn download(&mut self, index: usize) {
        let build_id = self.absence(index).and(self.images[index].module.build_id.as_ref());
        if let Some(file) = build_id.and_then(|build_id| self.search.download_binary(build_id)) {
            let outcome = self.attach(index, file);
            self.sought.insert(index, outcome);
        }
    }

    fn add_frame_tables(&mut self, index: usize) {
        let wanted = self.wanted(index);
        let files = ModuleFiles::find(self.search, &wanted);
        let eh_frame = files.files().find_map(|file| {
            let at = Offset(file.object().section_by_name(".eh_frame")?.address());
            Some(FrameTable::eh_frame(file.section(".eh_frame")?.into_owned(), at))
        });
        let debug_frame = files.files().find_map(|file| file.section(".debug_frame"));
        let debug_frame = debug_frame.map(|bytes| FrameTable::debug_frame(bytes.into_owned()));
        self.images[index].frame_tables.extend(eh_frame.into_iter().chain(debug_frame));
    }

    /// `None` in a static executable.
    fn loader_start(&self) -> Option<Address> {
        self.space.dump.notes.auxiliary(libc::AT_BASE).filter(|&base| base != Address(0))
    }

    fn wanted(&self, index: usize) -> Wanted<'_> {
        let wanted = Wanted::new(&self.images[index].module, self.executable == Some(index), self.dumped_ns);
        Wanted { comparison: self.sought.get(&index).map(Result::is_ok), ..wanted }
    }

    /// The dumped data of the loader or, in a static executable, of the program.
    pub fn loader_data(&self) -> impl Iterator<Item = &[u8]> {
        let loader = match self.loader_start() {
            Some(base) => unwind::image_at(&self.images, base).map(|image| &image.module),
            None => self.executable(),
        };
        let segments =
            self.space.dump.segments.iter().filter(|segment| segment.flags & object::elf::PF_X == 0);
        let own =
            segments.filter(move |segment| loader.is_some_and(|loader| loader.contains(segment.range.start)));
        own.filter_map(|segment| self.space.dump.bytes_at(segment.range.start))
    }
}

/// A core seldom holds a library's soname. By custom it is the file's name up to the major version.
fn usual_soname(file: &str) -> &str {
    let file = file.strip_suffix(" (deleted)").unwrap_or(file);
    let major_end = file.find(".so.").and_then(|at| Some(at + 4 + file[at + 4..].find('.')?));
    &file[..major_end.unwrap_or(file.len())]
}
