//! Finds arithmetic in a program, since it repeats or joins numeric strings, and turns decimals into floats.

use jaq_core::{
    load::{
        self,
        lex::StrPart,
        parse::{BinaryOp, Pattern, Term},
    },
    path::Part,
};

use crate::compile;

/// Whether the program uses `+ - * / %` between two terms, or to update one. False if it does not compile.
pub fn has_arithmetic(program: &str) -> bool {
    let search = || load::parse(program, |parser| parser.term()).is_some_and(|term| in_term(&term));
    compile::check(program).is_ok() && compile::on_big_stack(search) == Ok(true)
}

fn in_term(term: &Term<&str>) -> bool {
    match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => false,
        Term::BinOp(_, BinaryOp::Math(_) | BinaryOp::UpdateMath(_), _) => true,
        Term::BinOp(_, BinaryOp::Pipe(Some(pattern)), _) if in_pattern(pattern) => true,
        Term::BinOp(left, _, right) => in_term(left) || in_term(right),
        Term::Str(_, parts) => parts.iter().any(|part| matches!(part, StrPart::Term(term) if in_term(term))),
        Term::Arr(items) => items.as_deref().is_some_and(in_term),
        Term::Obj(members) => members.iter().any(|(key, value)| in_term(key) || value.iter().any(in_term)),
        Term::Neg(term) | Term::Label(_, term) => in_term(term),
        Term::Fold(_, source, pattern, steps) => {
            in_term(source) || in_pattern(pattern) || steps.iter().any(in_term)
        }
        Term::TryCatch(body, handler) => in_term(body) || handler.as_deref().is_some_and(in_term),
        Term::IfThenElse(branches, otherwise) => {
            branches.iter().any(|(test, then)| in_term(test) || in_term(then))
                || otherwise.as_deref().is_some_and(in_term)
        }
        Term::Def(definitions, rest) => definitions.iter().any(|each| in_term(&each.body)) || in_term(rest),
        Term::Call(_, arguments) => arguments.iter().any(in_term),
        Term::Path(start, path) => {
            in_term(start)
                || path.0.iter().any(|(part, _)| match part {
                    Part::Index(index) => in_term(index),
                    Part::Range(from, to) => from.iter().chain(to).any(in_term),
                })
        }
    }
}

fn in_pattern(pattern: &Pattern<&str>) -> bool {
    match pattern {
        Pattern::Var(_) => false,
        Pattern::Arr(items) => items.iter().any(in_pattern),
        Pattern::Obj(members) => members.iter().any(|(key, value)| in_term(key) || in_pattern(value)),
    }
}
