//! Makes a copy of an entry, with edits, as a module that is loaded beside the original.
//!
//! The copy holds the entry and what it reaches, and uses the original's variables. Each pass adds its edits to one
//! [`Rewriter`] by the positions of the original's statements, so no pass sees another's text. Statements keep their
//! source lines.

mod body;
mod calls;
mod constants;
mod edits;
mod needs;
mod place;
mod table;

pub(crate) use body::Body;
pub(crate) use edits::{Edit, Edits, Version, Versions, emit};
pub(crate) use needs::refuse;
pub use needs::{Unsupported, VariableSize};
pub use place::Place;
pub(crate) use table::Table;
pub use table::{Cell, TABLE};

use self::needs::Needs;
use crate::ir::{Kernel, Reachable};
use crate::ptx::{ItemKind, Module, Space};
use crate::values::Values;

/// The copy of one entry, while it is edited.
pub(crate) struct Rewriter<'r> {
    module: &'r Module,
    reachable: &'r Reachable<'r>,
    needs: Needs,
    /// As in [`Reachable::functions`], so the entry's comes first.
    pub bodies: Vec<Body<'r>>,
    /// Variables and functions that every body can name.
    pub declarations: String,
    pub table: Table,
    /// The most registers that a thread may have, unless the entry states its own limit.
    pub max_registers: Option<u32>,
    /// Directives for the entry's header, such as `.reqntid`.
    pub directives: String,
    /// Whether its `.const` variables have become `.global` ones.
    pub shares_constants: bool,
    /// Whether it needs that instruction, which came with version 6.2 of PTX.
    pub needs_activemask: bool,
}

/// A finished copy.
pub(crate) struct Rewritten {
    pub ptx: String,
    pub table: Vec<Cell>,
    /// The `.const` variables, with their sizes, that the host must fill from the original module.
    pub constants: Vec<(String, usize)>,
}

impl<'r> Rewriter<'r> {
    /// It refuses an entry whose copy might not do the same.
    pub fn new(
        reachable: &'r Reachable<'r>,
        kernel: &Kernel,
        values: &Values,
        variable_size: VariableSize<'_>,
    ) -> Result<Self, Unsupported> {
        let module = reachable.module;
        let needs = Needs::find(reachable, kernel, values, variable_size)?;
        let bodies = (reachable.functions.iter())
            .map(|(item, function)| Body::new(module.text(), *item, function));
        let mut rewriter = Self {
            module,
            reachable,
            needs,
            bodies: bodies.collect(),
            declarations: String::new(),
            table: Table::default(),
            max_registers: None,
            directives: String::new(),
            shares_constants: false,
            needs_activemask: false,
        };
        rewriter.borrow(Space::Global);
        Ok(rewriter)
    }

    /// A register of each variable's name holds its address in the original module, so its uses stay as they are.
    fn borrow(&mut self, space: Space) {
        let module = self.module;
        for (body, named) in self.bodies.iter_mut().zip(&self.needs.named) {
            for &item in named {
                if matches!(&module.items()[item].kind, ItemKind::Variable(it) if it.space == space)
                {
                    let name = module.name(item);
                    let cell = self.table.operand(Cell::Variable(name.to_owned()));
                    emit!(body.start, ".reg .u64 {name}; ld.const.u64 {name}, {cell};");
                }
            }
        }
    }

    /// Makes the copy read the original's `.const` variables where they lie, so that the host need not fill any.
    pub fn share_constants(&mut self, kernel: &Kernel, values: &Values) -> Result<(), Unsupported> {
        let mut constants = kernel.objects.iter().filter(|it| it.space == Space::Const);
        if constants.any(|object| self.borrowed(object.item).is_some()) {
            constants::make_global(&mut self.bodies, kernel, values)?;
            self.borrow(Space::Const);
            self.shares_constants = true;
        }
        Ok(())
    }

    /// Gives every function but the entry more parameters, for which each call passes these registers. Only one pass may.
    pub fn hand_down(&mut self, params: &str, registers: &[&str]) -> Result<(), Unsupported> {
        for body in &mut self.bodies[1..] {
            body.more_params = params.to_owned();
        }
        (self.bodies.iter_mut()).try_for_each(|body| calls::pass(self.reachable, body, registers))
    }

    /// Whether the entry's header has this directive.
    pub fn states(&self, directive: &str) -> bool {
        let entry = self.bodies[0].function;
        self.module.text()[entry.param_list.end..entry.body.start].contains(directive)
    }

    /// The size of a variable of the original module that the copy uses in place of one of its own.
    pub fn borrowed(&self, item: usize) -> Option<usize> {
        self.needs.borrowed.get(&item).copied()
    }

    /// Writes the module.
    pub fn finish(self) -> Rewritten {
        let (module, text) = (self.module, self.module.text());
        let (mut ptx, mut rest, mut constants) = (String::new(), String::new(), Vec::new());
        let (mut variables, mut last_variable) = (String::new(), 0..0);
        for (index, item) in module.items().iter().enumerate() {
            let (name, written) = (module.name(index), &text[item.range.clone()]);
            let is_needed = (module.find(name)).is_some_and(|it| self.needs.items.contains(&it));
            match (&item.kind, self.borrowed(index)) {
                (ItemKind::Directive, _) if written.starts_with(".target") => {
                    // `debug` needs the sections, which name the labels of functions that are left out.
                    let parts = written.split(',').filter(|part| part.trim() != "debug");
                    emit!(ptx, "{}", parts.collect::<Vec<_>>().join(","));
                }
                (ItemKind::Directive, _) if self.needs_activemask && is_before_6_2(written) => {
                    emit!(ptx, ".version 6.2");
                }
                (ItemKind::Directive, _) if !written.starts_with(".pragma") => {
                    emit!(ptx, "{written}");
                }
                (ItemKind::Directive | ItemKind::File { .. }, _) => emit!(rest, "{written}"),
                (ItemKind::Section, _) if name == ".debug_str" => emit!(rest, "{written}"),
                (ItemKind::Prototype, _) if is_needed => {
                    let (start, end) = written.split_at(item.name.end - item.range.start);
                    match self.reachable.callee(name) {
                        Some(it) => emit!(rest, "{}", self.bodies[it].header(start, end, false)),
                        None => emit!(rest, "{written}"),
                    }
                }
                (ItemKind::Alias { .. }, _) if is_needed => emit!(rest, "{written}"),
                (ItemKind::Variable(_), Some(_)) if self.shares_constants => {}
                (ItemKind::Variable(variable), Some(size)) if variable.space == Space::Const => {
                    let align = variable.align;
                    emit!(
                        variables,
                        ".visible .const .align {align} .b8 {name}[{size}];"
                    );
                    constants.push((name.to_owned(), size));
                }
                (ItemKind::Variable(variable), None)
                    if is_needed && item.range != last_variable =>
                {
                    match self.shares_constants && variable.space == Space::Const {
                        true => emit!(variables, "{}", written.replacen(".const", ".global", 1)),
                        false => emit!(variables, "{written}"),
                    }
                    last_variable = item.range.clone();
                }
                (ItemKind::Entry | ItemKind::Func, _) => {
                    if let Some(&position) = self.needs.functions.get(&index) {
                        self.write_function(position, &mut rest);
                    }
                }
                _ => {}
            }
        }
        // The compiler lays out a function's shared variables before the module's, and another order may need more padding.
        for declaration in self.bodies.iter().flat_map(|body| &body.shared) {
            emit!(ptx, "{}", &text[declaration.clone()]);
        }
        emit!(
            ptx,
            "{variables}{}\n{}{rest}",
            self.table,
            self.declarations
        );
        Rewritten {
            ptx,
            table: self.table.cells,
            constants,
        }
    }

    fn write_function(&self, position: usize, out: &mut String) {
        let (body, text) = (&self.bodies[position], self.module.text());
        let function = body.function;
        let item = &self.module.items()[body.item];
        let name = &text[item.range.start..item.name.end];
        let header = body.header(
            name,
            &text[item.name.end..function.body.start],
            position == 0,
        );
        emit!(out, "{}", header.trim_end());
        if position == 0 {
            out.push_str(&self.directives);
            if let Some(most) = self.max_registers.filter(|_| !self.states(".maxnreg")) {
                emit!(out, ".maxnreg {most}");
            }
        }
        body.write(out);
    }
}

fn is_before_6_2(directive: &str) -> bool {
    let version = directive.strip_prefix(".version");
    version.is_some_and(|it| it.trim().parse().is_ok_and(|it: f32| it < 6.15))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::Given;

    #[test]
    fn the_edits_of_one_pass_apply_in_the_versions_of_another() {
        let module = Module::parse(
            b".version 8.0 .target sm_90 .address_size 64
              .entry k() { .reg .pred p; .loc 1 7 0\n @!p nanosleep.u32 1; ret; }",
        )
        .unwrap();
        let reachable = Reachable::parse(&module, "k").unwrap();
        let kernel = Kernel::lower(&reachable).unwrap();
        let values = Values::analyse(&kernel, &Given::default());
        let mut rewriter = Rewriter::new(&reachable, &kernel, &values, &|_| None).unwrap();
        let edit = |edits: &mut Edits, name| {
            let edit = edits.at(0);
            edit.before += &format!("before_{name};");
            edit.predicates.push(name);
            edit.after += &format!("after_{name};");
        };
        let mut each = vec![Version::default(), Version::default()];
        edit(&mut each[1].edits, "b");
        let edits = &mut rewriter.bodies[0].edits;
        edits.versions.insert(0, Versions { end: 1, each });
        edit(edits, "a");

        let expected = "
            { .loc 1 7 0 before_a; not.pred %occ_guard, p; and.pred %occ_guard, %occ_guard, a;
              @%occ_guard nanosleep.u32 1; after_a; }
            { .loc 1 7 0 before_a; before_b; not.pred %occ_guard, p; and.pred %occ_guard, %occ_guard, a;
              and.pred %occ_guard, %occ_guard, b; @%occ_guard nanosleep.u32 1; after_b; after_a; }
            ret; }";
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let ptx = rewriter.finish().ptx;
        assert!(squeezed(&ptx).ends_with(&squeezed(expected)), "{ptx}");
    }
}
