//! The order in which a wrapper computes its `#[value]`s and checks its `requires`.
//!
//! Each `requires` comes as early as the values that it reads allow, so it can guard the arithmetic of the others.

use syn::Expr;

use crate::{
    ast::Binding,
    param::{Param, Role},
    tokens::mentions,
    variants::{param_varies, varies},
};

pub enum Step<'a> {
    Require(&'a Expr),
    Compute(&'a Param, &'a Expr),
}

impl Step<'_> {
    /// Whether it is taken for each variant.
    pub fn varies(&self, binding: &Binding) -> bool {
        let (Self::Require(expr) | Self::Compute(_, expr)) = self;
        varies(binding, expr)
    }
}

/// Whether `expr` is written `|plan| …`.
pub fn is_closure(expr: &Expr) -> bool {
    matches!(expr, Expr::Closure(_))
}

fn computed(binding: &Binding) -> impl Iterator<Item = (&Param, &Expr)> {
    binding.params.iter().filter_map(|param| match &param.role {
        Role::Computed(expr) => Some((param, expr)),
        _ => None,
    })
}

struct Order<'a> {
    binding: &'a Binding,
    seen: Vec<&'a Param>,
    /// Before the plan, and after it.
    steps: [Vec<Step<'a>>; 2],
}

impl<'a> Order<'a> {
    /// Computes what `expr` reads, and says whether `expr` must wait for the plan.
    fn prepare(&mut self, expr: &'a Expr) -> bool {
        let mut late = is_closure(expr);
        for (param, value) in
            computed(self.binding).filter(|(param, _)| mentions(expr, &param.ident))
        {
            self.compute(param, value);
            late |= self.is_late(param);
        }
        late
    }

    fn compute(&mut self, param: &'a Param, expr: &'a Expr) {
        // A cycle stops here, and rustc reports the name that it cannot find.
        if self.seen.iter().all(|seen| !std::ptr::eq(*seen, param)) {
            self.seen.push(param);
            let late = self.prepare(expr);
            self.steps[usize::from(late)].push(Step::Compute(param, expr));
        }
    }

    fn is_late(&self, param: &Param) -> bool {
        self.steps[1]
            .iter()
            .any(|step| matches!(step, Step::Compute(late, _) if std::ptr::eq(*late, param)))
    }

    fn of(binding: &'a Binding) -> Self {
        let mut order = Self {
            binding,
            seen: Vec::new(),
            steps: [Vec::new(), Vec::new()],
        };
        let (with_plan, without): (Vec<_>, Vec<_>) = binding
            .keys
            .requires
            .values
            .iter()
            .partition(|expr| is_closure(expr));
        for condition in without.into_iter().chain(with_plan) {
            let late = order.prepare(condition);
            order.steps[usize::from(late)].push(Step::Require(condition));
        }
        computed(binding).for_each(|(param, expr)| order.compute(param, expr));
        order
    }
}

/// The steps before the plan is made, and those after.
pub fn steps(binding: &Binding) -> [Vec<Step<'_>>; 2] {
    Order::of(binding).steps
}

pub fn needs_plan(binding: &Binding, param: &Param) -> bool {
    Order::of(binding).is_late(param)
}

/// Whether each plan or variant that is tried has its own value of `param`.
pub fn is_deferred(binding: &Binding, param: &Param) -> bool {
    needs_plan(binding, param) || param_varies(binding, param)
}

/// Whether a `requires` depends on the plan.
pub fn is_steered(binding: &Binding) -> bool {
    steps(binding)[1]
        .iter()
        .any(|step| matches!(step, Step::Require(_)))
}

/// Whether a key states the block, or may.
pub fn states_block(binding: &Binding) -> bool {
    binding.keys.block.is_given() || is_steered(binding)
}

/// Whether any key states or limits the block.
pub fn limits_block(binding: &Binding) -> bool {
    states_block(binding) || binding.keys.max_block.is_given()
}
