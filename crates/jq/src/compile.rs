//! Turns a program's text into a filter, or into an error that points at the place.

use std::{collections::BTreeMap, sync::Arc, thread};

use jaq_core::{
    Compiler,
    compile::Undefined,
    load::{
        self, Arena, File, Lexer, Loader,
        lex::{StrPart, Tok, Token},
    },
};
use parking_lot::Mutex;

use crate::{
    functions::{self, Data},
    limits::{DEEPEST_PROGRAM, LONGEST_PROGRAM, MIB},
};

pub type Filter = jaq_core::Filter<Data>;

/// Compiles only. The error says what is wrong, and shows the line with a caret under the place.
pub fn check(program: &str) -> Result<(), String> {
    static CHECKED: Cache<Result<(), String>> = Cache::new(4096);
    check_length(program)?;
    CHECKED.get(program, || on_big_stack(|| compile(program).map(drop)))?
}

pub fn cached(program: &str) -> Result<Arc<Filter>, String> {
    static COMPILED: Cache<Arc<Filter>> = Cache::new(128);
    check_length(program)?;
    COMPILED.get(program, || compile(program).map(Arc::new))
}

pub fn check_length(program: &str) -> Result<(), String> {
    if program.len() > LONGEST_PROGRAM {
        return Err(format!("the program is over jq's limit of {LONGEST_PROGRAM} bytes"));
    }
    Ok(())
}

/// jaq's parser recurses, at worst once for each byte of a program. Pages of the stack that it never reaches are free.
pub fn on_big_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(256 * MIB).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| format!("no thread could be started to compile jq: {error}"))?;
        thread.join().map_err(|_| "the jq compiler failed on this program".to_owned())
    })
}

struct Cache<T> {
    entries: Mutex<BTreeMap<String, T>>,
    capacity: usize,
}

impl<T: Clone> Cache<T> {
    const fn new(capacity: usize) -> Self {
        Self { entries: Mutex::new(BTreeMap::new()), capacity }
    }

    fn get(&self, program: &str, make: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
        if let Some(entry) = self.entries.lock().get(program) {
            return Ok(entry.clone());
        }
        let entry = make()?;
        let mut entries = self.entries.lock();
        if entries.len() == self.capacity {
            entries.clear();
        }
        entries.insert(program.to_owned(), entry.clone());
        Ok(entry)
    }
}

fn compile(program: &str) -> Result<Filter, String> {
    // The loader reports what cannot be lexed.
    let tokens = Lexer::new(program).lex().unwrap_or_default();
    if let Some(Token(word @ ("import" | "include" | "module"), _)) = tokens.first() {
        return Err(point_at(program, word, "modules are not available"));
    }
    if let Some(place) = deeper_than(DEEPEST_PROGRAM, &tokens) {
        let what = format!("the program is nested beyond jq's limit of {DEEPEST_PROGRAM} levels");
        return Err(point_at(program, place, &what));
    }

    let arena = Arena::default();
    let modules = Loader::new(functions::definitions()).load(&arena, File { code: program, path: () });
    let modules = modules.map_err(|errors| {
        let (place, what) = match &errors[0].1 {
            load::Error::Io(errors) => (errors[0].0, errors[0].1.clone()),
            load::Error::Lex(errors) => (errors[0].1, format!("expected {}", errors[0].0.as_str())),
            load::Error::Parse(errors) => match errors[0].0.as_str() {
                "nothing" => (errors[0].1, "expected an operator or the end".to_owned()),
                expected => (errors[0].1, format!("expected {expected}")),
            },
        };
        point_at(program, place, &what)
    })?;

    let compiler = Compiler::default().with_funs(functions::natives()).with_global_vars(["$sent"]);
    compiler.compile(modules).map_err(|errors| {
        let (name, undefined) = &errors[0].1[0];
        let what = match undefined {
            Undefined::Filter(arity) => format!("there is no function {name}/{arity}"),
            other => format!("there is no {} {name}", other.as_str()),
        };
        point_at(program, name, &what)
    })
}

/// The first bracket or interpolation that is inside `levels` others.
fn deeper_than<'a>(levels: usize, tokens: &[Token<&'a str>]) -> Option<&'a str> {
    tokens.iter().find_map(|Token(text, token)| match token {
        Tok::Block(_) if levels == 0 => Some(*text),
        Tok::Block(inner) => deeper_than(levels - 1, inner),
        Tok::Str(parts) => parts.iter().find_map(|part| match part {
            StrPart::Term(block) => deeper_than(levels, std::slice::from_ref(block)),
            _ => None,
        }),
        _ => None,
    })
}

/// `place` is a slice of `program`. Anything else stands for its end.
fn point_at(program: &str, place: &str, what: &str) -> String {
    const CONTEXT: usize = 100;
    let offset = place.as_ptr().addr().wrapping_sub(program.as_ptr().addr());
    let (before, after) = program.split_at(offset.min(program.trim_end().len()));
    let line = before.matches('\n').count() + 1;
    let left = before.rsplit('\n').next().unwrap_or_default();
    let column = left.chars().count();
    let shown = left.chars().skip(column.saturating_sub(CONTEXT));
    let shown = shown.chain(after.lines().next().unwrap_or_default().chars().take(CONTEXT));
    let shown: String = shown.map(|character| if character.is_control() { ' ' } else { character }).collect();
    let indent = " ".repeat(column.min(CONTEXT));
    format!("{what}, at line {line}, column {} of the program:\n  {shown}\n  {indent}^", column + 1)
}
