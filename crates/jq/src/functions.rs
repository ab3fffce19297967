//! The functions that a program may call: jaq's, less those that reach outside the input.

use jaq_core::{
    RunPtr,
    data::JustLut,
    load::{self, parse::Def},
    native::{self, Fun, bome, v},
};
use jaq_json::{Val, read};

use crate::json;

pub type Data = JustLut<Val>;

/// These read the environment, the clock or the local zone, write to a log, or end the process.
const LEFT_OUT: &[&str] = &[
    "debug",
    "debug_empty",
    "env",
    "halt",
    "halt_error",
    "localtime",
    "now",
    "stderr",
    "stderr_empty",
    "strflocaltime",
];

/// jaq's versions of these take more than JSON, to any depth.
const REPLACED: &[&str] = &["fromjson", "tonumber"];

fn is_kept(name: &str) -> bool {
    !LEFT_OUT.contains(&name) && !REPLACED.contains(&name)
}

pub fn definitions<'a>() -> impl Iterator<Item = Def<&'a str>> {
    let ours =
        load::parse(include_str!("functions.jq"), |parser| parser.defs()).expect("functions.jq parses");
    let theirs = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    theirs.filter(|definition| is_kept(definition.name)).chain(ours).collect::<Vec<_>>().into_iter()
}

pub fn natives() -> impl Iterator<Item = Fun<Data>> {
    let ours: [native::Filter<RunPtr<Data>>; 2] = [
        ("fromjson", v(0), |call| bome(from_json(&call.1))),
        ("tonumber", v(0), |call| bome(to_number(call.1))),
    ];
    let theirs = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    theirs.filter(|(name, ..)| is_kept(name)).chain(ours.map(native::run::<Data>))
}

fn from_json(value: &Val) -> jaq_core::ValR<Val> {
    let Val::TStr(text) = value else { return Err(jaq_core::Error::typ(value.clone(), "string")) };
    json::read(text).map_err(|error| match error {
        crate::Error::NotJson => jaq_core::Error::typ(value.clone(), "JSON"),
        other => jaq_core::Error::str(other),
    })
}

fn to_number(value: Val) -> jaq_core::ValR<Val> {
    let number = match &value {
        Val::Num(number) => Some(number.clone()),
        Val::TStr(text) => {
            let text = text.trim_ascii();
            read::parse_single_num(text.strip_prefix(b"+").unwrap_or(text))
        }
        _ => None,
    };
    number.map(Val::Num).ok_or_else(|| jaq_core::Error::typ(value, "number"))
}
