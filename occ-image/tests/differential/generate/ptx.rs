//! Prints a program as PTX, and picks at random among the ways in which compilers and people write each thing.

use std::mem;

use fastrand::Rng;

use super::program::{
    Condition, Expression, Function, Loop, NUMBERS, Operator, Pointer, Program, Statement, Store,
    Type,
};

pub const HEAD: &str = "\
.version 8.0
.target sm_90
.address_size 64
.global .align 8 .b8 global_array[256];
.extern .shared .align 8 .b8 dynamic_array[];
";

pub const PARAMS: &str = ".param .u64 a, .param .u64 b, .param .u64 c, .param .u64 f, .param .u64 t, \
    .param .u32 n, .param .u32 m, .param .u32 u, .param .u64 w, .param .align 8 .b8 v[16]";

/// A module with the kernel `k{seed}`.
pub fn source(program: &Program) -> String {
    let mut text = HEAD.to_owned();
    for (position, helper) in program.helpers.iter().enumerate() {
        text += &format!(
            ".func (.param .b32 result) h{position}(.param .b64 pointer, .param .b32 first, .param .b32 second)\n{}",
            Printer::function(program.seed, helper, true),
        );
    }
    let body = Printer::function(program.seed, &program.kernel, false);
    text + &format!(".visible .entry k{}({PARAMS})\n{body}", program.seed)
}

fn suffix(ty: Type) -> String {
    format!("{}{}", if ty.is_signed() { 's' } else { 'u' }, ty.bits())
}

fn variable(ty: Type, variable: usize) -> String {
    format!("%{}{variable}", if ty.bits() == 32 { "v" } else { "vd" })
}

macro_rules! emit {
    ($printer:ident, $($format:tt)+) => {{
        let line = format!($($format)+);
        $printer.text += &(line + "\n");
    }};
}

/// Emits an instruction whose destination is a fresh register of so many bits, and gives that register.
macro_rules! compute {
    ($printer:ident, $bits:expr, $opcode:literal, $sources:literal) => {{
        let register = $printer.fresh($bits);
        emit!(
            $printer,
            "{} {register}, {};",
            format!($opcode),
            format!($sources)
        );
        register
    }};
}

struct Printer {
    rng: Rng,
    text: String,
    /// Blocks that lie after the `ret`, and jump back.
    cold: String,
    names: usize,
    /// Where `continue` and `break` go.
    loops: Vec<[String; 2]>,
}

impl Printer {
    fn function(seed: u64, function: &Function, is_helper: bool) -> String {
        let mut it = Self {
            rng: Rng::with_seed(!seed),
            text: String::new(),
            cold: String::new(),
            names: 0,
            loops: Vec::new(),
        };
        if is_helper {
            emit!(
                it,
                "ld.param.u64 %a0, [pointer];\nld.param.u32 %v0, [first];\nld.param.u32 %v1, [second];"
            );
        }
        it.block(&function.body);
        emit!(
            it,
            "$end:\n{}ret;",
            if is_helper {
                "st.param.b32 [result], %v0;\n"
            } else {
                ""
            }
        );
        let (names, variables) = (it.names + 1, function.variables.len());
        format!(
            "{{\n.reg .pred %p<{names}>;\n.reg .b16 %rs<{names}>;\n.reg .b32 %r<{names}>, %v<{variables}>;\n\
             .reg .b64 %rd<{names}>, %vd<{variables}>, %a<2>;\n\
             .shared .align 4 .b8 shared_array[256];\n.local .align 4 .b8 local_array[256];\n{}{}}}\n",
            it.text, it.cold,
        )
    }

    /// A register of so many bits, or for none a label.
    fn fresh(&mut self, bits: u32) -> String {
        self.names += 1;
        let prefix = match bits {
            0 => "$L",
            1 => "%p",
            16 => "%rs",
            32 => "%r",
            _ => "%rd",
        };
        format!("{prefix}{}", self.names)
    }

    fn block(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.statement(statement, "");
        }
    }

    /// `guard` is empty unless the statement ends in the one instruction that has an effect.
    fn statement(&mut self, statement: &Statement, guard: &str) {
        match statement {
            Statement::Assign(to, value) => {
                let (ty, value) = (value.ty(), self.value(value));
                emit!(
                    self,
                    "{guard}mov.b{} {}, {value};",
                    ty.bits(),
                    variable(ty, *to)
                );
            }
            Statement::Point(to, pointer) => {
                let pointer = self.pointer(pointer);
                emit!(self, "{guard}mov.b64 %a{to}, {pointer};");
            }
            Statement::Store(store, to, value) => {
                let (x, (space, to)) = (self.value(value), self.address(to));
                match store {
                    Store::Word => emit!(self, "{guard}st{space}.u32 [{to}], {x};"),
                    Store::Byte => emit!(self, "{guard}st{space}.u8 [{to}+1], {x};"),
                    Store::Vector => emit!(
                        self,
                        "{guard}st{space}.v4.u32 [{to}], {{{x}, {x}, {x}, {x}}};"
                    ),
                    Store::Atomic => emit!(self, "{guard}red{space}.add.u32 [{to}], {x};"),
                }
            }
            Statement::Scale { to, from } => {
                let [to, from] = [to, from].map(|it| self.element("f", it, 4));
                let old = compute!(self, 32, "ld.f32", "[{from}]");
                let new = compute!(self, 32, "fma.rn.f32", "{old}, 0f40000000, 0f3F800000");
                emit!(self, "{guard}st.f32 [{to}], {new};");
            }
            Statement::Publish(pointer) => {
                let (pointer, table) = (
                    self.pointer(pointer),
                    compute!(self, 64, "ld.param.u64", "[t]"),
                );
                emit!(self, "{guard}st.u64 [{table}], {pointer};");
            }
            Statement::If(condition, then, otherwise) => self.branch(condition, then, otherwise),
            Statement::Switch(value, cases) => {
                let (value, count) = (self.value(value), cases.len());
                let labels: Vec<_> = (0..=count).map(|_| self.fresh(0)).collect();
                let (index, list) = (
                    compute!(self, 32, "min.u32", "{value}, {count}"),
                    self.fresh(0),
                );
                emit!(
                    self,
                    "{list}: .branchtargets {};\nbrx.idx {index}, {list};",
                    labels.join(", ")
                );
                for (label, case) in labels.iter().zip(cases) {
                    emit!(self, "{label}:");
                    self.block(case);
                    emit!(self, "bra {};", labels[count]);
                }
                emit!(self, "{}:", labels[count]);
            }
            Statement::Loop(it) => self.repetition(it),
            Statement::Call {
                result,
                helper,
                pointer,
                numbers,
            } => {
                let pointer = self.pointer(pointer);
                let [first, second] = numbers.each_ref().map(|it| self.value(it));
                emit!(
                    self,
                    "{{\n.param .b64 param0;\n.param .b32 param1;\n.param .b32 param2;\n.param .b32 retval0;\n\
                     st.param.b64 [param0+0], {pointer};\nst.param.b32 [param1+0], {first};\n\
                     st.param.b32 [param2+0], {second};\ncall (retval0), h{helper}, (param0, param1, param2);\n\
                     ld.param.b32 %v{result}, [retval0+0];\n}}"
                );
            }
            Statement::Continue => emit!(self, "{guard}bra {};", self.loops.last().unwrap()[0]),
            Statement::Break => emit!(self, "{guard}bra {};", self.loops.last().unwrap()[1]),
            Statement::Return => emit!(self, "{guard}bra $end;"),
        }
    }

    fn branch(&mut self, condition: &Condition, then: &[Statement], otherwise: &[Statement]) {
        use Statement::{Call, If, Loop, Switch};
        let holds = self.condition(condition);
        let [other, end] = [0, 0].map(|bits| self.fresh(bits));
        let mut all = then.iter().chain(otherwise);
        if self.rng.bool()
            && !all.any(|it| matches!(it, If(..) | Switch(..) | Loop(_) | Call { .. }))
        {
            for (statements, guard) in [
                (then, format!("@{holds} ")),
                (otherwise, format!("@!{holds} ")),
            ] {
                statements.iter().for_each(|it| self.statement(it, &guard));
            }
        } else if self.rng.u8(..4) == 0 {
            emit!(self, "@{holds} bra {other};");
            let warm = mem::replace(&mut self.text, format!("{other}:\n"));
            self.block(then);
            emit!(self, "bra.uni {end};");
            self.cold += &mem::replace(&mut self.text, warm);
            self.block(otherwise);
            emit!(self, "{end}:");
        } else {
            emit!(self, "@!{holds} bra {other};");
            self.block(then);
            emit!(self, "bra {end};\n{other}:");
            self.block(otherwise);
            emit!(self, "{end}:");
        }
    }

    fn repetition(&mut self, it: &Loop) {
        let [head, next, test, end] = [0; 4].map(|bits| self.fresh(bits));
        let jump = |printer: &mut Self, not: &str, target: &str| {
            let holds = printer.condition(&it.condition);
            emit!(printer, "@{not}{holds} bra {target};");
        };
        self.block(&it.start);
        let tests_on_top = it.tests_first && self.rng.u8(..3) == 0;
        match self.rng.u8(..4) {
            _ if tests_on_top || !it.tests_first => {}
            0 => emit!(self, "bra {test};"),
            _ => jump(self, "!", &end),
        }
        emit!(self, "{head}:");
        if tests_on_top {
            jump(self, "!", &end);
        }
        self.loops.push([next.clone(), end.clone()]);
        self.block(&it.body);
        self.loops.pop();
        emit!(self, "{next}:");
        self.block(&it.step);
        emit!(self, "{test}:");
        match tests_on_top {
            true => emit!(self, "bra {head};"),
            false => jump(self, "", &head),
        }
        emit!(self, "{end}:");
    }

    fn condition(&mut self, condition: &Condition) -> String {
        match condition {
            Condition::Compare(comparison, left, right) => {
                let (ty, test) = (suffix(left.ty()), format!("{comparison:?}").to_lowercase());
                let (left, right) = (self.value(left), self.value(right));
                compute!(self, 1, "setp.{test}.{ty}", "{left}, {right}")
            }
            Condition::And(both) | Condition::Or(both) => {
                let opcode = if matches!(condition, Condition::And(_)) {
                    "and"
                } else {
                    "or"
                };
                let [left, right] = both.each_ref().map(|it| self.condition(it));
                compute!(self, 1, "{opcode}.pred", "{left}, {right}")
            }
        }
    }

    fn value(&mut self, expression: &Expression) -> String {
        let (ty, bits) = (suffix(expression.ty()), expression.ty().bits());
        match expression {
            Expression::Constant(_, value) => compute!(self, bits, "mov.b{bits}", "{value}"),
            Expression::Variable(ty, number) => variable(*ty, *number),
            Expression::Number(position) => {
                let place = NUMBERS[*position].2;
                compute!(self, bits, "ld.param.u{bits}", "[{place}]")
            }
            Expression::Special(name, axis) => compute!(self, 32, "mov.u32", "%{name}.{axis}"),
            Expression::Cast(_, value) if value.ty().bits() == bits => self.value(value),
            Expression::Cast(_, value) => {
                let (from, value) = (suffix(value.ty()), self.value(value));
                compute!(self, bits, "cvt.{ty}.{from}", "{value}")
            }
            Expression::Short { signed, value } => {
                let (sign, value) = (if *signed { 's' } else { 'u' }, self.value(value));
                let short = compute!(self, 16, "cvt.u16.u32", "{value}");
                compute!(self, 32, "cvt.{sign}32.{sign}16", "{short}")
            }
            Expression::Select(parts) => {
                let (first, second) = (self.value(&parts.1), self.value(&parts.2));
                let holds = self.condition(&parts.0);
                compute!(self, bits, "selp.b{bits}", "{first}, {second}, {holds}")
            }
            Expression::Load(from) => {
                let (space, from) = self.address(from);
                compute!(self, 32, "ld{space}.u32", "[{from}]")
            }
            Expression::Binary(operator, left, right) => self.binary(*operator, left, right),
        }
    }

    fn binary(&mut self, operator: Operator, left: &Expression, right: &Expression) -> String {
        let (ty, bits, a) = (suffix(left.ty()), left.ty().bits(), self.value(left));
        let opcode = format!("{operator:?}").to_lowercase();
        let b = match (operator, right) {
            (
                Operator::Div | Operator::Rem,
                &Expression::Constant(Type::U32, by @ (3 | 5 | 10 | 641)),
            ) => {
                // For these divisors the multiplier fits in 32 bits, and is exact.
                let shift = if by == 641 { 32 } else { 32 + by.ilog2() };
                let multiplier = (1_i64 << shift) / by + 1;
                let product = compute!(self, 64, "mul.wide.u32", "{a}, {multiplier}");
                let high = compute!(self, 64, "shr.u64", "{product}, {shift}");
                let quotient = compute!(self, 32, "cvt.u32.u64", "{high}");
                return match operator {
                    Operator::Div => quotient,
                    _ => compute!(self, 32, "mad.lo.s32", "{quotient}, -{by}, {a}"),
                };
            }
            (_, Expression::Constant(_, value)) => value.to_string(),
            _ => self.value(right),
        };
        match operator {
            Operator::Mul => compute!(self, bits, "mul.lo.{ty}", "{a}, {b}"),
            Operator::And | Operator::Or | Operator::Xor | Operator::Shl => {
                compute!(self, bits, "{opcode}.b{bits}", "{a}, {b}")
            }
            _ => compute!(self, bits, "{opcode}.{ty}", "{a}, {b}"),
        }
    }

    fn offset(&mut self, base: &str, index: &Expression, size: u32) -> String {
        let bytes = if index.ty().bits() == 32 && self.rng.bool() {
            let (ty, index) = (suffix(index.ty()), self.value(index));
            compute!(self, 64, "mul.wide.{ty}", "{index}, {size}")
        } else {
            let (index, shift) = (self.value(&index.clone().cast(Type::I64)), size.ilog2());
            compute!(self, 64, "shl.b64", "{index}, {shift}")
        };
        compute!(self, 64, "add.s64", "{base}, {bytes}")
    }

    fn element(&mut self, param: &str, index: &Expression, size: u32) -> String {
        let base = compute!(self, 64, "ld.param.u64", "[{param}]");
        self.offset(&base, index, size)
    }

    /// The modifier of a state space, and an address in it.
    fn address(&mut self, pointer: &Pointer) -> (&'static str, String) {
        let generic = self.pointer(pointer);
        match pointer {
            Pointer::Offset(base, _) if matches!(**base, Pointer::Param(_)) && self.rng.bool() => (
                ".global",
                compute!(self, 64, "cvta.to.global.u64", "{generic}"),
            ),
            _ => ("", generic),
        }
    }

    fn pointer(&mut self, pointer: &Pointer) -> String {
        match pointer {
            Pointer::Param(name) => compute!(self, 64, "ld.param.u64", "[{name}]"),
            Pointer::Variable(variable) => format!("%a{variable}"),
            Pointer::Array(name) => {
                let space = if *name == "dynamic" { "shared" } else { name };
                let own = compute!(self, 64, "mov.u64", "{name}_array");
                compute!(self, 64, "cvta.{space}.u64", "{own}")
            }
            Pointer::Loaded(index) => {
                let place = self.element("t", index, 8);
                compute!(self, 64, "ld.u64", "[{place}]")
            }
            Pointer::Offset(base, index) => {
                let base = self.pointer(base);
                self.offset(&base, index, 4)
            }
            Pointer::Select(parts) => {
                let (first, second) = (self.pointer(&parts.1), self.pointer(&parts.2));
                let holds = self.condition(&parts.0);
                compute!(self, 64, "selp.b64", "{first}, {second}, {holds}")
            }
        }
    }
}
