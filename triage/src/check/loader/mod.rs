//! Works out what a program will load, without running it or the loader.

mod cache;
mod plug_ins;
mod search;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use self::plug_ins::INTEL_BANNER;
use self::search::Search;
use super::elf::{Elf, Unusable};
use super::environment::variable;
use super::x86_64::Cpu;

/// The files of one process, in the order in which they are loaded.
pub struct Process {
    pub files: Vec<Loaded>,
    pub missing: Vec<Missing>,
    search: Search,
    by_name: HashMap<String, usize>,
    by_inode: HashMap<(u64, u64), usize>,
}

pub struct Loaded {
    pub elf: Elf,
    pub name: String,
    /// The file that first needed or opened it.
    pub loaded_by: Option<usize>,
    /// The plug-in that it is, or was first loaded for. `None` if the program is linked with it.
    pub plug_in: Option<usize>,
}

pub struct Missing {
    pub name: String,
    pub needed_by: usize,
    /// A file of that name that was found, but won't do.
    pub unusable: Option<(PathBuf, Unusable)>,
}

impl Process {
    /// Starts from the program or library `main`, which becomes file 0.
    pub fn load(main: Elf, cpu: &Cpu) -> Self {
        let (is_program, interpreter) = (main.is_program(), main.links.interpreter.clone());
        let mut process = Self::of_one(main, cpu);
        if let (true, Some(interpreter)) = (is_program, interpreter) {
            let lists = [variable("LD_PRELOAD"), fs::read_to_string("/etc/ld.so.preload").ok()];
            let preloaded = lists.iter().flatten().flat_map(|list| list.split([':', ' ', '\t', '\n']));
            for name in preloaded.filter(|name| !name.is_empty()) {
                // The loader warns of one that it can't find, and goes on.
                process.require(name, 0).ok();
            }
            let missing = process.require(&interpreter, 0).err();
            process.missing.extend(missing);
        }
        process.load_from(0);
        process
    }

    /// Leaves out all that `main` would load.
    pub fn of_one(main: Elf, cpu: &Cpu) -> Self {
        let (by_name, by_inode) = Default::default();
        let mut process =
            Self { files: Vec::new(), missing: Vec::new(), search: Search::new(cpu), by_name, by_inode };
        process.add(main, None, None);
        process
    }

    /// Starts from the library that the loader would find under `name`.
    pub fn load_library(name: &str, cpu: &Cpu) -> Option<Self> {
        let candidates = Search::new(cpu).candidates(name, &[]);
        Some(Self::load(candidates.iter().find_map(|path| Elf::open(path).ok())?, cpu))
    }

    pub fn main(&self) -> &Loaded {
        &self.files[0]
    }

    /// The file that the loader would take for a needed `name`.
    pub fn named(&self, name: &str) -> Option<&Loaded> {
        self.by_name.get(name).map(|&index| &self.files[index])
    }

    /// The first library whose name starts with `start`.
    pub fn library(&self, start: &str) -> Option<&Loaded> {
        self.files.iter().find(|file| file.name.starts_with(start))
    }

    /// Whether `index` is `ancestor`, or came in through it.
    pub fn is_loaded_by(&self, index: usize, ancestor: usize) -> bool {
        self.loaders_of(index).any(|file| std::ptr::eq(file, &self.files[ancestor]))
    }

    /// `prog → libmpi.so.40 → libopen-pal.so.40`
    pub fn chain_to(&self, index: usize) -> String {
        let mut names: Vec<_> = self.loaders_of(index).map(|file| file.name.as_str()).collect();
        names.reverse();
        names.join(" → ")
    }

    /// The file itself, the one that loaded it, and so on up to the program.
    fn loaders_of(&self, index: usize) -> impl Iterator<Item = &Loaded> {
        std::iter::successors(Some(&self.files[index]), |file| Some(&self.files[file.loaded_by?]))
    }

    /// Loads what the files from `first` on need, breadth first, and then their plug-ins.
    fn load_from(&mut self, first: usize) {
        let mut next = first;
        while next < self.files.len() {
            for name in self.files[next].elf.links.needed.clone() {
                let missing = self.require(&name, next).err();
                self.missing.extend(missing);
            }
            next += 1;
        }
        for host in first..next {
            for path in plug_ins::of(self, host) {
                let index = self.files.len();
                // A host passes over a plug-in that it can't open.
                if Elf::open(&path).is_ok_and(|elf| self.add(elf, Some(host), Some(index)) == index) {
                    self.load_from(index);
                }
            }
        }
    }

    fn candidates(&self, name: &str, asker: usize) -> Vec<PathBuf> {
        self.search.candidates(name, &self.loaders_of(asker).map(|file| &file.elf).collect::<Vec<_>>())
    }

    fn require(&mut self, name: &str, asker: usize) -> Result<(), Missing> {
        if self.by_name.contains_key(name) {
            return Ok(());
        }
        let mut unusable = None;
        for path in self.candidates(name, asker).into_iter().filter(|path| path.exists()) {
            match Elf::open(&path) {
                Ok(elf) => {
                    let index = self.add(elf, Some(asker), self.files[asker].plug_in);
                    self.by_name.insert(name.to_owned(), index);
                    return Ok(());
                }
                Err(reason @ (Unusable::Malformed(_) | Unusable::Opaque)) => {
                    unusable = Some((path, reason));
                    break;
                }
                Err(reason) => unusable = unusable.or(Some((path, reason))),
            }
        }
        Err(Missing { name: name.to_owned(), needed_by: asker, unusable })
    }

    /// Returns its index, which is an earlier one if the same file came in under another name.
    fn add(&mut self, elf: Elf, loaded_by: Option<usize>, plug_in: Option<usize>) -> usize {
        let index = *self.by_inode.entry(inode(elf.path())).or_insert(self.files.len());
        if index == self.files.len() {
            if let Some(soname) = &elf.links.soname {
                self.by_name.entry(soname.clone()).or_insert(index);
            }
            self.files.push(Loaded { name: elf.name(), elf, loaded_by, plug_in });
        }
        index
    }
}

fn inode(path: &Path) -> (u64, u64) {
    path.metadata().map(|file| (file.dev(), file.ino())).unwrap_or_default()
}
