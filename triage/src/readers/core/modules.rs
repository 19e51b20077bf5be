//! Joins the core with the binaries that it leaves out, and walks stacks through them.

use std::collections::{BTreeMap, BTreeSet};

use fabtrace_record::image::{ABORT_MESSAGE, Image, abort_message_in};
use fabtrace_record::launch::Environment;
use fabtrace_record::unwind::{self, FrameTable, Step};
use fabtrace_record::x86_64::Registers;
use fabtrace_record::{Address, Module, Offset, file_name};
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
    absent: BTreeMap<usize, Absence>,
    /// Those for which a stack has needed more than was at hand.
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
            absent: BTreeMap::new(),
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
        modules.images.extend(vdso);
        modules
    }

    pub fn executable(&self) -> Option<&Module> {
        self.executable.map(|index| &self.images[index].module)
    }

    /// Walks a stack. Downloads and debug files are slow, so it turns to them only where it gets stuck.
    pub fn walk(&mut self, registers: &Registers) -> Vec<Step> {
        loop {
            let steps = unwind::walk(&self.space, &self.images, registers);
            let undescribed = steps
                .iter()
                .map(Step::site)
                .filter(|&at| !unwind::has_unwind_info(&self.space, &self.images, at));
            let mut indices =
                undescribed.filter_map(|at| self.images.iter().position(|image| image.module.contains(at)));
            let Some(index) = indices.find(|index| !self.needed.contains(index)) else { return steps };
            self.needed.insert(index);
            self.download(index);
            self.add_frame_tables(index);
        }
    }

    /// glibc's last words in a static executable, where it exports nothing.
    pub fn static_abort_message(&self) -> Option<String> {
        let index = self.executable.filter(|_| self.loader_start().is_none())?;
        let files = ModuleFiles::find(self.search, &self.wanted(index));
        let offset =
            files.files().find_map(|file| Some(file.object().symbol_by_name(ABORT_MESSAGE)?.address()))?;
        abort_message_in(&self.space, self.images[index].module.bias.plus(offset))
    }

    /// The path of each module, and whether its file was found.
    pub fn comparisons(&self) -> impl Iterator<Item = (String, bool)> {
        let paths = self.images.iter().map(|image| image.module.path.clone());
        paths.enumerate().map(|(index, path)| (path, !self.absent.contains_key(&index)))
    }

    /// Of the binaries that a stack needed.
    pub fn warnings(&self) -> Vec<String> {
        let absences = self.absent.iter().filter(|(index, _)| self.needed.contains(index));
        let absences =
            absences.map(|(&index, absence)| (self.images[index].module.path.clone(), absence.clone()));
        absence_warnings(&absences.collect::<Vec<_>>(), "the instruction and whole stacks")
    }

    fn add(&mut self, Placement { path, start, end, is_executable }: Placement) {
        let index = self.images.len();
        if is_executable {
            self.executable = Some(index);
        }
        let dumped = Image::at(self.space.dump, start, &path);
        let has_header = dumped.is_some();
        let name = file_name(&path).to_owned();
        self.images.push(dumped.unwrap_or_else(|| {
            Image::opaque(Module { name, path, start, end, bias: start, build_id: None })
        }));
        let wanted = self.wanted(index);
        match self.search.binary(&Wanted { size: wanted.size.filter(|_| has_header), ..wanted }) {
            Ok(file) => self.attach(index, file),
            Err(absence) => drop(self.absent.insert(index, absence)),
        }
    }

    fn attach(&mut self, index: usize, file: ElfFile) {
        let Module { start, path, build_id, .. } = &self.images[index].module;
        let found = file.path().to_owned();
        let binary = Binary::new(file, *start)
            .filter(|binary| build_id.is_some() || binary.agrees_with(self.space.dump));
        let Some(binary) = binary else { return drop(self.absent.insert(index, Absence::Rebuilt(found))) };
        self.space.add(binary);
        self.absent.remove(&index);
        if let Some(image) = Image::at(&self.space, *start, path) {
            self.images[index] = image;
        }
    }

    fn download(&mut self, index: usize) {
        let build_id =
            self.images[index].module.build_id.as_ref().filter(|_| self.absent.contains_key(&index));
        if let Some(file) = build_id.and_then(|build_id| self.search.download_binary(build_id)) {
            self.attach(index, file);
        }
    }

    fn add_frame_tables(&mut self, index: usize) {
        let wanted = self.wanted(index);
        if self.absent.contains_key(&index) && wanted.build_id.is_none() {
            return;
        }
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
        Wanted::new(&self.images[index].module, self.executable == Some(index), self.dumped_ns)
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
