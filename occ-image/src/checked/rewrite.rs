//! Puts the module of a checked copy together.

use super::code::{Code, REGISTERS, emit};
use super::copy::{Cell, Checked, Setting, TABLE, Unsupported};
use super::function::{Body, shared_declarations};
use super::reach::Reach;
use super::report;
use super::sites::Sites;
use crate::body::{Function, ItemKind, Module, Space, Statement};

/// The checked copy of the entry `symbol`, in time that depends on what the entry needs and hardly on the rest.
///
/// `variable_size` gives the size of a `.global` or `.const` variable, if the driver finds it in the original module.
pub fn rewrite(
    module: &Module,
    symbol: &str,
    setting: &Setting,
    variable_size: &dyn Fn(&str) -> Option<usize>,
) -> Result<Checked, Unsupported> {
    let reach = Reach::from(module, symbol)?;
    let sites = Sites::find(module, &reach, setting, variable_size)?;
    let (text, items) = (module.text(), module.items());
    let mut code = Code::new(&sites);

    let (mut head, mut globals, mut constants) = (String::new(), Vec::new(), Vec::new());
    let mut last_variable = 0..0;
    for (index, item) in items.iter().enumerate() {
        let (name, written) = (module.name(index), &text[item.range.clone()]);
        let is_needed = || {
            let defined = module.find(name).unwrap_or(index);
            reach.functions.contains_key(&defined) || reach.supplied.contains(&defined)
        };
        match (&item.kind, sites.borrowed.get(&index)) {
            (ItemKind::Directive, _) if written.starts_with(".target") => {
                // `debug` needs the sections, which name the labels of functions that are left out.
                let parts = written.split(',').filter(|part| part.trim() != "debug");
                head += &(parts.collect::<Vec<_>>().join(",") + "\n");
            }
            (ItemKind::Directive, _) if !written.starts_with(".pragma") => {
                head += &format!("{written}\n")
            }
            (ItemKind::Directive | ItemKind::File { .. }, _) => emit!(code, "{written}"),
            (ItemKind::Section, _) if name == ".debug_str" => emit!(code, "{written}"),
            (ItemKind::Prototype, _) if is_needed() => emit!(code, "{written}"),
            (ItemKind::Variable(variable), Some(&size)) if variable.space == Space::Const => {
                head += &format!(
                    ".visible .const .align {} .b8 {name}[{size}];\n",
                    variable.align
                );
                constants.push((name.to_owned(), size));
            }
            (ItemKind::Variable(_), Some(_)) => globals.push(name),
            (ItemKind::Variable(_), None)
                if reach.variables.contains(&index) && item.range != last_variable =>
            {
                head += &format!("{written}\n");
                last_variable = item.range.clone();
            }
            _ => {}
        }
    }
    for (&item, function) in &reach.functions {
        for declaration in shared_declarations(text, function) {
            head += &format!("{}\n", &text[declaration]);
        }
        let header = &text[items[item].range.start..function.body.start];
        match setting.max_registers {
            // An entry's own limit holds for the copy too.
            Some(most) if item == reach.entry && !states_max_registers(text, function) => {
                emit!(code, "{header}\n.maxnreg {most}");
            }
            _ => emit!(code, "{header}"),
        }
        emit!(code, "{{\n{REGISTERS}");
        // A register of the variable's name holds its address in the original module, so its uses stay as they are.
        for &name in globals
            .iter()
            .filter(|name| !declares(text, function, name))
        {
            emit!(code, ".reg .u64 {name};");
            code.load(name, Cell::Variable(name.to_owned()));
        }
        Body::new(text, item, function).write(&mut code);
        emit!(code, "");
    }

    let cells = code.table.len().max(1);
    let (table, ptx) = (code.table, code.text);
    let report = report::declarations();
    Ok(Checked {
        ptx: format!("{head}.visible .const .align 8 .b64 {TABLE}[{cells}];\n{report}{ptx}"),
        table,
        constants,
        may_wait: reach.instructions().any(may_wait),
        regions: sites.regions,
        sites: sites.all,
        untested: sites.untested.into_iter().collect(),
    })
}

fn may_wait(instruction: &Statement<'_>) -> bool {
    let is_fresh = || {
        ["volatile", "relaxed", "acquire", "cv", "cg"]
            .iter()
            .any(|it| instruction.has(it))
    };
    instruction.space != Some(Space::Shared)
        && (matches!(instruction.opcode, "atom" | "membar" | "fence")
            || instruction.opcode == "ld" && is_fresh())
}

fn states_max_registers(text: &str, function: &Function<'_>) -> bool {
    text[function.param_list.end..function.body.start].contains(".maxnreg")
}

/// Whether a name of the function hides that of a variable.
fn declares(text: &str, function: &Function<'_>, name: &str) -> bool {
    (function.variables.iter()).any(|variable| &text[variable.name.clone()] == name)
}
