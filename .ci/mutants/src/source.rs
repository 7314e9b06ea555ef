//! A source file, with each of its mutants as an arm of a `match` around the code that it changes.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use serde::Deserialize;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, UnOp};

/// An entry of `cargo mutants --list --json`.
#[derive(Deserialize)]
pub struct Listed {
    pub name: String,
    pub file: String,
    genre: String,
    replacement: String,
    span: Span,
    function: Option<Function>,
}

#[derive(Deserialize)]
struct Span {
    start: Position,
    end: Position,
}

#[derive(Deserialize)]
struct Position {
    line: usize,
    column: usize,
}

#[derive(Deserialize)]
struct Function {
    return_type: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Switched,
    /// It does not compile.
    Unviable,
    /// It needs a build of its own, as it does in a constant.
    Apart,
}

pub struct Mutant {
    pub name: String,
    pub status: Status,
    /// The code around the change, with the change made.
    pub code: String,
    /// Where its arm is in the woven text.
    woven: Range<usize>,
}

pub struct Site {
    pub number: u16,
    pub mutants: Vec<Mutant>,
    /// The arms of a function that returns `impl Iterator` do not.
    has_one_type: bool,
    bytes: Range<usize>,
    woven: Range<usize>,
}

pub struct Source {
    text: String,
    /// Each comes before those inside it.
    pub sites: Vec<Site>,
}

impl Source {
    pub fn new(text: String, listed: &[Listed], numbers: &mut Range<u16>) -> Result<Self> {
        let mut hosts = Hosts::default();
        hosts.visit_file(&syn::parse_file(&text)?);
        let mut sites: BTreeMap<_, Vec<Mutant>> = BTreeMap::new();
        for mutant in listed {
            let change = offset(&text, &mutant.span.start)?..offset(&text, &mutant.span.end)?;
            let is_body = mutant.genre == "FnValue";
            let host = hosts.around(&change).filter(|_| !is_body);
            let is_apart = !is_body && host.is_none();
            let is_opaque =
                |function: &Function| function.return_type.starts_with("-> impl Iterator");
            let is_iterator = is_body && mutant.function.as_ref().is_some_and(is_opaque);
            let host = host.unwrap_or(&change);
            let (before, after) = (&text[host.start..change.start], &text[change.end..host.end]);
            let site = sites
                .entry((host.start, usize::MAX - host.end, !is_iterator))
                .or_default();
            site.push(Mutant {
                name: mutant.name.clone(),
                status: if is_apart {
                    Status::Apart
                } else {
                    Status::Switched
                },
                code: format!("{before}{}{after}", mutant.replacement),
                woven: 0..0,
            });
        }
        let site = |(((start, rest, has_one_type), mutants), number)| Site {
            number,
            has_one_type,
            mutants,
            bytes: start..usize::MAX - rest,
            woven: 0..0,
        };
        let sites = sites.into_iter().zip(numbers).map(site).collect();
        Ok(Self { text, sites })
    }

    /// The text with all switches in it.
    pub fn weave(&mut self) -> String {
        let mut woven = String::new();
        weave(&self.text, 0..self.text.len(), &mut self.sites, &mut woven);
        woven
    }

    /// Takes out what caused an error at a byte of the woven text. A mutant with an error in its own
    /// arm gets `status`. Returns whether there was such a cause.
    pub fn blame(&mut self, byte: usize, status: Status) -> bool {
        let Some(site) = self
            .sites
            .iter_mut()
            .rfind(|site| site.woven.contains(&byte))
        else {
            return false;
        };
        if let Some(mutant) = site
            .mutants
            .iter_mut()
            .find(|mutant| mutant.woven.contains(&byte))
        {
            mutant.status = status;
        } else {
            let switched = site
                .mutants
                .iter_mut()
                .filter(|mutant| mutant.status == Status::Switched);
            switched.for_each(|mutant| mutant.status = Status::Apart);
        }
        true
    }
}

fn weave(text: &str, mut bytes: Range<usize>, mut sites: &mut [Site], out: &mut String) {
    while let Some((site, rest)) = sites.split_first_mut() {
        let inside = rest.partition_point(|other| other.bytes.start < site.bytes.end);
        let (inner, later) = rest.split_at_mut(inside);
        out.push_str(&text[bytes.start..site.bytes.start]);
        site.woven = 0..0;
        site.mutants
            .iter_mut()
            .for_each(|mutant| mutant.woven = 0..0);
        if site
            .mutants
            .iter()
            .any(|mutant| mutant.status == Status::Switched)
        {
            let start = out.len();
            // What ends in a brace may be a statement with no semicolon.
            let is_block = text[site.bytes.clone()].ends_with('}');
            let (open, close) = if is_block { ("", "") } else { ("(", ")") };
            let (own, other) = if site.has_one_type {
                ("", "")
            } else {
                ("crate::switch::own", "crate::switch::other")
            };
            let number = site.number;
            out.push_str(&format!(
                "{open}match crate::switch::arm({number}) {{ 0 => {own}({{ "
            ));
            weave(text, site.bytes.clone(), inner, out);
            for (mutant, arm) in site.mutants.iter_mut().zip(1..) {
                if mutant.status == Status::Switched {
                    out.push_str(&format!(" }}), {arm} => "));
                    let start = out.len();
                    out.push_str(&format!("{other}({{ {}", mutant.code));
                    mutant.woven = start..out.len();
                }
            }
            out.push_str(&format!(" }}), _ => unreachable!() }}{close}"));
            site.woven = start..out.len();
        } else {
            weave(text, site.bytes.clone(), inner, out);
        }
        (bytes.start, sites) = (site.bytes.end, later);
    }
    out.push_str(&text[bytes]);
}

fn offset(text: &str, position: &Position) -> Result<usize> {
    let lines = text.split_inclusive('\n').take(position.line - 1);
    let start: usize = lines.map(str::len).sum();
    let column = text[start..].char_indices().nth(position.column - 1);
    Ok(start + column.context("a mutant is outside its file")?.0)
}

/// The expressions that can be replaced whole. An operand is none, since another operator may bind
/// it differently.
#[derive(Default)]
struct Hosts {
    all: Vec<Range<usize>>,
    is_operand: bool,
}

impl Hosts {
    fn around(&self, change: &Range<usize>) -> Option<&Range<usize>> {
        let mut hosts = self.all.iter();
        hosts.rfind(|host| host.start <= change.start && change.end <= host.end)
    }
}

impl Visit<'_> for Hosts {
    fn visit_expr(&mut self, expr: &Expr) {
        let is_operation = match expr {
            Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)),
            _ => matches!(expr, Expr::Binary(_)),
        };
        let is_operand = std::mem::replace(&mut self.is_operand, is_operation);
        if !is_operand || !is_operation {
            self.all.push(expr.span().byte_range());
        }
        visit::visit_expr(self, expr);
        self.is_operand = is_operand;
    }
}
