//! Prints a program as CUDA C++ that needs no header.

use super::program::{
    Condition, Expression, Function, NUMBERS, Operator, Pointer, Program, Statement, Store, Type,
};

pub const PRELUDE: &str = r#"
#ifdef __NVCC__
#define SPECIAL(name, axis) name##_.axis
#define tid_ threadIdx
#define ntid_ blockDim
#define ctaid_ blockIdx
#define nctaid_ gridDim
#else
#define SPECIAL(name, axis) (unsigned)__nvvm_read_ptx_sreg_##name##_##axis()
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define atomicAdd __nvvm_atom_add_gen_i
#endif
#define INLINE static __device__ inline __attribute__((always_inline))
struct View { int *data; int length; };
struct alignas(16) Four { int x, y, z, w; };
template <class T> INLINE T Min(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T Max(T a, T b) { return a > b ? a : b; }
INLINE Four four(int x) { return {x, x, x, x}; }
__device__ int global_array[64];
extern __shared__ int dynamic_array[];
"#;

/// The kernel `k{seed}` and its helpers.
pub fn source(program: &Program) -> String {
    let seed = program.seed;
    let mut text = String::new();
    for (position, helper) in program.helpers.iter().enumerate() {
        text += &format!(
            "__device__ __attribute__((noinline)) int k{seed}_h{position}(int *p0, int v0, unsigned v1) {{\n\
             int *p1;\n{}}}\n",
            Printer {
                program,
                exit: "return v0;"
            }
            .function(helper, 2),
        );
    }
    text + &format!(
        "extern \"C\" __global__ void k{seed}(int *a, int *b, const int *c, float *f, int **t, \
         int n, int m, unsigned u, long long w, View v) {{\nint *p0, *p1;\n{}}}\n",
        Printer {
            program,
            exit: "return;"
        }
        .function(&program.kernel, 0),
    )
}

fn name(ty: Type) -> &'static str {
    match ty {
        Type::I32 => "int",
        Type::U32 => "unsigned",
        Type::I64 => "long long",
        Type::U64 => "unsigned long long",
    }
}

struct Printer<'a> {
    program: &'a Program,
    exit: &'a str,
}

impl Printer<'_> {
    fn function(&self, function: &Function, params: usize) -> String {
        let mut text = "__shared__ int shared_array[64];\nint local_array[64];\n".to_owned();
        for (variable, &ty) in function.variables.iter().enumerate().skip(params) {
            text += &format!("{} v{variable};\n", name(ty));
        }
        text + &self.block(&function.body) + self.exit + "\n"
    }

    fn block(&self, statements: &[Statement]) -> String {
        statements
            .iter()
            .map(|it| self.statement(it) + ";\n")
            .collect()
    }

    fn statement(&self, statement: &Statement) -> String {
        match statement {
            Statement::Assign(variable, value) => format!("v{variable} = {}", self.value(value)),
            Statement::Point(variable, to) => format!("p{variable} = {}", self.pointer(to)),
            Statement::Store(store, to, value) => {
                let (to, value) = (self.pointer(to), self.value(value));
                match store {
                    Store::Word => format!("*{to} = {value}"),
                    Store::Byte => format!("((char *){to})[1] = (char){value}"),
                    Store::Vector => format!("*(Four *){to} = four({value})"),
                    Store::Atomic => format!("atomicAdd({to}, {value})"),
                }
            }
            Statement::Scale { to, from } => {
                format!(
                    "f[{}] = f[{}] * 2.0f + 1.0f",
                    self.value(to),
                    self.value(from)
                )
            }
            Statement::Publish(pointer) => format!("t[0] = {}", self.pointer(pointer)),
            Statement::If(condition, then, otherwise) => format!(
                "if {} {{\n{}}} else {{\n{}}}",
                self.condition(condition),
                self.block(then),
                self.block(otherwise),
            ),
            Statement::Switch(value, cases) => {
                let case = |(number, body): (usize, &Vec<_>)| {
                    format!("case {number}: {}break;\n", self.block(body))
                };
                let cases: String = cases.iter().enumerate().map(case).collect();
                format!("switch ({}) {{\n{cases}}}", self.value(value))
            }
            Statement::Loop(it) => {
                let pragma = it.unroll.map(|count| format!("#pragma unroll {count}\n"));
                let step: Vec<_> = it.step.iter().map(|it| self.statement(it)).collect();
                let (step, condition) = (step.join(", "), self.condition(&it.condition));
                let body = self.block(&it.body);
                self.block(&it.start)
                    + &pragma.unwrap_or_default()
                    + &match it.tests_first {
                        true => format!("for (; {condition}; {step}) {{\n{body}}}"),
                        false => format!("do {{\n{body}}} while ({step}, {condition})"),
                    }
            }
            Statement::Call {
                result,
                helper,
                pointer,
                numbers,
            } => {
                let [first, second] = numbers.each_ref().map(|it| self.value(it));
                let (seed, pointer) = (self.program.seed, self.pointer(pointer));
                format!("v{result} = k{seed}_h{helper}({pointer}, {first}, {second})")
            }
            Statement::Break => "break".into(),
            Statement::Continue => "continue".into(),
            Statement::Return => self.exit.into(),
        }
    }

    fn value(&self, expression: &Expression) -> String {
        let ty = name(expression.ty());
        match expression {
            Expression::Constant(_, value) => format!("({ty}){value}"),
            Expression::Variable(_, variable) => format!("v{variable}"),
            Expression::Number(position) => NUMBERS[*position].1.into(),
            Expression::Special(name, axis) => format!("SPECIAL({name}, {axis})"),
            Expression::Cast(_, value) => format!("({ty}){}", self.value(value)),
            Expression::Short {
                signed: true,
                value,
            } => format!("(int)(short){}", self.value(value)),
            Expression::Short { value, .. } => {
                format!("(int)(unsigned short){}", self.value(value))
            }
            Expression::Select(parts) => {
                let (first, second) = (self.value(&parts.1), self.value(&parts.2));
                format!("({} ? {first} : {second})", self.condition(&parts.0))
            }
            Expression::Load(from) => format!("(*{})", self.pointer(from)),
            Expression::Binary(operator, left, right) => {
                let (left, right) = (self.value(left), self.value(right));
                let signs = ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"];
                let may_overflow = matches!(
                    operator,
                    Operator::Add | Operator::Sub | Operator::Mul | Operator::Shl
                );
                match signs.get(*operator as usize) {
                    None => format!("{operator:?}({left}, {right})"),
                    Some(sign)
                        if may_overflow
                            && self.program.is_portable
                            && expression.ty().is_signed() =>
                    {
                        format!("({ty})((unsigned {ty}){left} {sign} (unsigned {ty}){right})")
                    }
                    Some(sign) => format!("({left} {sign} {right})"),
                }
            }
        }
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::Compare(comparison, left, right) => {
                let sign = ["==", "!=", "<", "<=", ">", ">="][*comparison as usize];
                format!("({} {sign} {})", self.value(left), self.value(right))
            }
            Condition::And(both) => format!(
                "({} && {})",
                self.condition(&both[0]),
                self.condition(&both[1])
            ),
            Condition::Or(both) => format!(
                "({} || {})",
                self.condition(&both[0]),
                self.condition(&both[1])
            ),
        }
    }

    fn pointer(&self, pointer: &Pointer) -> String {
        match pointer {
            Pointer::Param('v') => "v.data".into(),
            Pointer::Param(name) => name.to_string(),
            Pointer::Variable(variable) => format!("p{variable}"),
            Pointer::Array(name) => format!("(int *){name}_array"),
            Pointer::Loaded(index) => format!("t[{}]", self.value(index)),
            Pointer::Offset(base, index) => {
                format!("({} + {})", self.pointer(base), self.value(index))
            }
            Pointer::Select(parts) => {
                let (first, second) = (self.pointer(&parts.1), self.pointer(&parts.2));
                format!("({} ? {first} : {second})", self.condition(&parts.0))
            }
        }
    }
}
