//! One frame, in each of the formats that tools print.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Frame, Offset};

use crate::readers::text::words::{address, after, between, number, split_while};

/// Longer names are cut: those of C++ templates run to kilobytes.
const NAME_LIMIT: usize = 200;

pub struct Parsed {
    pub frame: Frame,
    /// Its depth, if the format numbers frames.
    pub index: Option<u32>,
    /// Whether a single line in this format is surely a frame, even with no heading before it.
    pub is_distinct: bool,
}

/// Test harnesses and parallel shells put a name before each line. No frame that follows one is in doubt.
pub fn parse(body: &str) -> Option<Parsed> {
    let after_name =
        || body.split_once(": ").filter(|(name, _)| !name.contains(' ')).map(|(_, rest)| rest.trim_start());
    parse_bare(body)
        .or_else(|| parse_bare(after_name()?).filter(|parsed| parsed.is_distinct || parsed.index.is_some()))
}

fn parse_bare(body: &str) -> Option<Parsed> {
    let (index, rest) = split_index(body);
    let is_hashed = index.is_some() && body.contains('#');
    let debugged = || (is_hashed || rest.starts_with("0x")).then(|| debugger(rest))?;
    let distinct = glibc(rest)
        .or_else(|| valgrind(rest))
        .or_else(|| intel_fortran(body))
        .or_else(|| hotspot(body))
        .or_else(|| index.and_then(|_| backward(rest).or_else(|| ucx(rest)).or_else(|| darwin(rest))))
        // Open MPI numbers the frames that macOS has numbered already.
        .or_else(|| index.and_then(|_| darwin(split_index(rest).1)))
        .or_else(|| index.and_then(|_| glibc_without_address(rest)))
        .or_else(|| rest.ends_with(" (unknown line)").then(|| julia(rest))?)
        .or_else(|| {
            debugged().filter(|frame| {
                is_hashed && (frame.address.is_some() || is_placed(frame) || rest.ends_with(" ()"))
            })
        });
    let is_distinct = distinct.is_some();
    let frame = distinct
        .or_else(|| debugged().filter(|frame| is_hashed || frame.address.is_some() && rest.contains(" in ")))
        .or_else(|| {
            starts_as_call(rest).then(|| debugger(rest)).flatten().filter(|frame| frame.line.is_some())
        })
        .or_else(|| julia(rest))
        .or_else(|| python(rest))
        .or_else(|| index.filter(|_| body.starts_with('[')).and_then(|_| charm(rest)))
        .or_else(|| cray(rest))?;
    let index = index.filter(|_| intel_fortran(body).is_none());
    Some(Parsed { frame, index, is_distinct })
}

/// A communication library's function, alone or among addresses, offsets and a module's name.
pub fn loose(body: &str) -> Option<Frame> {
    const MOST_WORDS: usize = 6;
    let words = || body.split([' ', '\t', '<', '>']).filter(|word| !word.is_empty());
    let is_worded = words().any(|word| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_alphabetic()));
    if words().count() > MOST_WORDS || is_worded || body.contains([';', '=', '*']) {
        return None;
    }
    words().find_map(|word| {
        let (function, rest) = split_while(word, |c| c.is_ascii_alphanumeric() || c == '_');
        let frame = Frame { function: name(function), ..Frame::default() };
        let is_function =
            (rest.is_empty() || rest.starts_with(['+', '@'])) && function.contains(char::is_lowercase);
        (is_function && Owner::of(&frame) == Some(Owner::Communication)).then_some(frame)
    })
}

/// Where gdb stops at the start of a line, it gives no number or address: `solve (n=3) at solve.c:12`.
pub fn starts_as_call(text: &str) -> bool {
    let (function, rest) = split_while(text, |c| c.is_ascii_alphanumeric() || "_:".contains(c));
    let first_argument = |list| split_while(list, |c| c.is_ascii_alphanumeric() || c == '_').1;
    !function.is_empty()
        && rest.strip_prefix(" (").is_some_and(|list| first_argument(list).starts_with(['=', ')']))
}

fn is_placed(frame: &Frame) -> bool {
    frame.module.is_some()
        || frame.file.is_some()
        || frame.function.as_deref().is_some_and(|name| name.contains("::"))
}

/// Takes `#3`, `[ 3]`, `frame #3:`, DMLC's `[bt] (3)`, Charm++'s `[0:3]` and a bare `3`, and drops the words of
/// PETSc and MVAPICH before them.
pub fn split_index(body: &str) -> (Option<u32>, &str) {
    let body =
        after(body, "PETSC ERROR: ").or_else(|| body.strip_prefix("[print_backtrace]")).unwrap_or(body);
    let body = body.trim_start().trim_start_matches("* ").trim_start_matches("frame ");
    let numbered = match body.as_bytes().first() {
        Some(b'#') => number(&body[1..]).map(|(index, rest)| (index, rest.trim_start_matches(':'))),
        Some(b'[') if body.starts_with("[bt] (") => {
            number(&body["[bt] (".len()..]).and_then(|(index, rest)| Some((index, rest.strip_prefix(')')?)))
        }
        Some(b'[') => {
            let after_rank = number::<u32>(&body[1..]).and_then(|(_, rest)| rest.strip_prefix(':'));
            number(after_rank.unwrap_or(&body[1..]))
                .and_then(|(index, rest)| Some((index, rest.strip_prefix(']')?)))
        }
        _ => number(body).map(|(index, rest)| (index, rest.trim_start_matches(':'))),
    };
    match numbered
        .filter(|(_, rest)| rest.is_empty() || rest.starts_with([' ', '\t']) || body.starts_with('['))
    {
        Some((index, rest)) => (Some(index), rest.trim_start()),
        None => (None, body),
    }
}

fn name(text: &str) -> Option<String> {
    let text = text.trim().trim_matches('"');
    let is_unknown = text.trim_matches(['?', ':']).is_empty() || text.eq_ignore_ascii_case("unknown");
    (!is_unknown).then(|| text[..text.floor_char_boundary(NAME_LIMIT)].to_owned())
}

/// A path keeps its end.
fn path(text: &str) -> Option<String> {
    name(&text[text.ceil_char_boundary(text.len().saturating_sub(NAME_LIMIT))..])
}

/// Takes `file.c:12`, `file.c:12:7`, or the path of a module.
pub fn set_place(frame: &mut Frame, place: &str) {
    let mut parts = place.trim().split(':');
    let file = parts.next().unwrap_or_default();
    match parts.next().map(number) {
        Some(line) => {
            (frame.file, frame.line) = (path(file), line.map(|(line, _)| line).filter(|line| *line > 0))
        }
        None => frame.module = path(file),
    }
}

/// `lib.so(function+0x12) [0x7f00]`, `lib.so(+0x12)[0x7f00]`, `program[0x400]` and `[0x400]`.
pub fn glibc(text: &str) -> Option<Frame> {
    let (place, rest) = text.strip_suffix(']')?.rsplit_once("[0x")?;
    let (address, "") = address(rest)? else { return None };
    Some(Frame { address: Some(address), ..glibc_place(place)? })
}

/// Reporters cut the addresses off, to shorten the lines.
fn glibc_without_address(text: &str) -> Option<Frame> {
    glibc_place(text).filter(|frame| frame.module.is_some() && text.contains("+0x"))
}

fn glibc_place(place: &str) -> Option<Frame> {
    let (module, symbol) = place.trim_end().split_once('(').unwrap_or((place.trim_end(), ")"));
    let symbol = symbol.strip_suffix(')').filter(|_| !module.trim_end().contains(' '))?;
    let (function, offset) = symbol.rsplit_once("+0x").unwrap_or((symbol, ""));
    let offset = offset.parse::<Offset>().ok().filter(|_| function.is_empty());
    Some(Frame { module: path(module), function: name(function), offset, ..Frame::default() })
}

/// `at 0x4005: function (file.c:12)` and `by 0x4005: function (in lib.so)`.
fn valgrind(text: &str) -> Option<Frame> {
    let (address, rest) = address(text.strip_prefix("at 0x").or_else(|| text.strip_prefix("by 0x"))?)?;
    let rest = rest.strip_prefix(": ")?;
    let (function, place) = rest.rsplit_once(" (").unwrap_or((rest, ""));
    let mut frame =
        Frame { address: Some(address), function: name(without_arguments(function)), ..Frame::default() };
    set_place(
        &mut frame,
        place.trim_end_matches(')').trim_start_matches("in ").trim_start_matches("within "),
    );
    Some(frame)
}

/// `libmpi.so.12  00007F77F66E1E24  MPI_Init  Unknown  Unknown`. A mail program may have moved the last columns.
fn intel_fortran(text: &str) -> Option<Frame> {
    let mut columns = text.split_whitespace();
    let (module, counter) = (columns.next()?, columns.next()?);
    let is_counter = matches!(counter.len(), 8 | 16)
        && counter.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'));
    let function = columns
        .next()
        .filter(|name| is_counter && name.starts_with(|c: char| c.is_alphabetic() || c == '_'))?;
    let line = columns.next();
    let is_line = line.is_none_or(|line| line == "Unknown" || line.parse::<u32>().is_ok());
    let file = columns.next();
    (is_line && columns.next().is_none() && (counter.len() == 16 || file.is_some())).then(|| Frame {
        address: counter.parse().ok(),
        module: path(module),
        function: name(function),
        line: line.and_then(|line| line.parse().ok()).filter(|line| *line > 0),
        file: file.and_then(path),
        ..Frame::default()
    })
}

/// `Object "lib.so", at 0x7f00, in function` and `Source "file.c", line 12, in function [0x400]`.
fn backward(text: &str) -> Option<Frame> {
    // An inlined function's.
    let text = text.trim_start_matches("| ");
    let function = after(text, ", in").and_then(|rest| name(without_arguments(rest.split(" [0x").next()?)));
    let mut frame = Frame { function, ..Frame::default() };
    if text.starts_with("Object ") {
        frame.module = path(between(text, "\"", "\"")?);
        frame.address = after(text, " at ").and_then(address).map(|(address, _)| address);
    } else {
        frame.file = path(text.strip_prefix("Source \"")?.split('"').next()?);
        frame.line = after(text, ", line ").and_then(number).map(|(line, _)| line);
    }
    Some(frame)
}

/// `0x0000000000012b20 function()  file.c:12`. The number is an offset into a module that is not named.
fn ucx(text: &str) -> Option<Frame> {
    let rest = address(text.strip_prefix("0x")?)?.1.strip_prefix(' ')?;
    let (function, place) = rest.rsplit_once("()").filter(|_| !rest.trim_start().starts_with("in "))?;
    let mut frame = Frame { function: name(function), ..Frame::default() };
    set_place(&mut frame, place);
    Some(frame)
}

/// `libmpi.40.dylib  0x000000010d function + 12`, and lldb's ``0x000000010d libmpi.dylib`function + 12``.
fn darwin(text: &str) -> Option<Frame> {
    let (first, rest) = text.split_once(' ')?;
    let (module, counter, symbol) = match rest.split_once('`') {
        Some((module, symbol)) => (module, first, symbol),
        None => rest
            .trim_start()
            .split_once(' ')
            .filter(|_| rest.contains(" + "))
            .map(|(counter, symbol)| (first, counter, symbol))?,
    };
    let address = Some(counter.strip_prefix("0x")?.parse().ok()?);
    let function = name(without_arguments(symbol.split(" + ").next()?.split(" at ").next()?));
    let mut frame = Frame { address, function, ..Frame::default() };
    set_place(&mut frame, after(symbol, " at ").unwrap_or_default());
    Some(Frame { module: path(module), ..frame })
}

/// Charm++'s `libc.so.6 0x7f00 function(int)`.
fn charm(text: &str) -> Option<Frame> {
    let (module, rest) = text.split_once(" 0x").filter(|(module, _)| !module.contains(' '))?;
    let (address, function) = address(rest)?;
    Some(Frame {
        address: Some(address),
        module: path(module),
        function: name(without_arguments(function)),
        ..Frame::default()
    })
}

/// The Java VM's `C  [lib.so+0x12]  function+0x3`, with `V` for its own code.
fn hotspot(text: &str) -> Option<Frame> {
    let native = text.trim_start_matches("# ").strip_prefix(['C', 'V'])?.trim_start().strip_prefix('[')?;
    let (module, rest) = native.split_once("+0x")?;
    let (offset, function) =
        address(rest).and_then(|(offset, rest)| Some((offset, rest.strip_prefix(']')?)))?;
    Some(Frame {
        module: path(module),
        offset: Some(Offset(offset.0)),
        function: name(without_arguments(function.split("+0x").next()?)),
        ..Frame::default()
    })
}

/// What follows `#3` in gdb, gfortran, the sanitizers, OpenFOAM and PETSc.
fn debugger(text: &str) -> Option<Frame> {
    let mut frame = Frame::default();
    let mut rest = text;
    if let Some((address, following)) = text.strip_prefix("0x").and_then(address) {
        frame.address = Some(address);
        rest = following.trim_start().strip_prefix("in ").unwrap_or(following.trim_start());
    }
    let marked = [" at ", " from ", " in "].iter().filter_map(|marker| rest.rsplit_once(marker));
    let marked = marked.filter(|(_, place)| !place.contains([' ', ')'])).min_by_key(|(_, place)| place.len());
    if let Some((function, place)) = marked {
        set_place(&mut frame, place);
        // PETSc before 3.15: `function() line 12 in file.c`.
        if let Some((line, _)) = after(function, "() line ").and_then(number) {
            (frame.file, frame.line) = (frame.module.take(), Some(line));
        }
        rest = function;
    } else if let Some((function, place)) = rest.rsplit_once("(/").filter(|(_, place)| place.contains("+0x"))
    {
        let (module, offset) = place.rsplit_once('+')?;
        frame.module = path(&format!("/{module}"));
        frame.offset = address(offset).map(|(offset, _)| Offset(offset.0));
        rest = function;
    } else if let Some((function, place)) = rest.rsplit_once(' ').filter(|(_, place)| is_source(place)) {
        set_place(&mut frame, place);
        rest = function;
    }
    let function = without_arguments(rest);
    let is_name = !function.contains(' ')
        || function.contains("::")
        || function.starts_with(['<', '?'])
        || frame.address.is_some();
    frame.function = name(function);
    (is_name && !text.is_empty()).then_some(frame)
}

fn is_source(place: &str) -> bool {
    place.split_once(':').is_some_and(|(file, line)| file.contains('.') && number::<u32>(line).is_some())
}

/// `function at file.jl:12`, `function at lib.so (unknown line)` and `unknown function (ip: 0x7f00)`.
fn julia(text: &str) -> Option<Frame> {
    if let Some((address, _)) = text.strip_prefix("unknown function (ip: ").and_then(address) {
        return Some(Frame { address: Some(address), ..Frame::default() });
    }
    let (function, place) =
        text.split_once(' ').and_then(|(first, rest)| Some((first, rest.strip_prefix("at ")?)))?;
    let (place, rest) = split_while(place, |c| c != ' ');
    let is_frame = is_source(place) || place.contains(".so") || rest.starts_with(" (unknown");
    let mut frame = Frame { function: name(function), ..Frame::default() };
    set_place(&mut frame, place);
    is_frame.then_some(frame)
}

/// faulthandler's `File "a.py", line 3 in function`. An exception's traceback has a comma before `in`.
fn python(text: &str) -> Option<Frame> {
    let (file, rest) = text.strip_prefix("File \"")?.split_once("\", line ")?;
    let (line, rest) = number(rest)?;
    Some(Frame {
        function: name(rest.strip_prefix(" in ")?),
        file: path(file),
        line: Some(line),
        ..Frame::default()
    })
}

/// Cray ATP's `function@file.c:12` and `function@0x7f00`.
fn cray(text: &str) -> Option<Frame> {
    let (function, place) = text.rsplit_once('@').filter(|(_, place)| !place.contains(' '))?;
    let mut frame = Frame { function: name(without_arguments(function)), ..Frame::default() };
    match place.strip_prefix("0x") {
        Some(digits) => frame.address = Some(digits.parse().ok()?),
        None => is_source(place).then(|| set_place(&mut frame, place))?,
    }
    Some(frame)
}

fn without_arguments(function: &str) -> &str {
    let function = function.trim().trim_start_matches("(anonymous namespace)::");
    function.split('(').next().unwrap_or(function).trim_end()
}
