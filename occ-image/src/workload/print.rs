//! Prints a workload.

use std::fmt::{self, Display, Formatter};

use super::estimate::Workload;
use super::section::{Deal, Section, Traffic};
use super::unknowns::Amount;

fn flags(f: &mut Formatter<'_>, flags: &[(bool, &str)]) -> fmt::Result {
    let mut set = flags.iter().filter(|(is_set, _)| *is_set);
    set.try_for_each(|(_, name)| write!(f, ", {name}"))
}

impl Display for Amount {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let factor = (self.factor != 1.0 || self.is_fixed()).then(|| self.factor.to_string());
        let unknowns = self.unknowns.iter().filter(|&&at| at != 0);
        let factors = factor
            .into_iter()
            .chain(unknowns.map(|at| format!("u{at}")));
        f.write_str(&Vec::from_iter(factors).join(" * "))
    }
}

impl Display for Traffic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            bytes,
            strides: [x, y, z],
            count,
            ..
        } = self;
        write!(f, "{count} x {kind:?} of {bytes}, strides [{x}, {y}, {z}]")?;
        if self.fresh != Amount::fixed(1.0) {
            write!(f, ", {} places {} apart", self.fresh, self.step)?;
        }
        flags(
            f,
            &[
                (self.follows_block, "follows block"),
                (self.follows_data, "follows data"),
                (self.advances, "advances"),
                (self.is_again, "again"),
                (self.actors.one_lane, "one lane"),
                (self.actors.one_warp, "one warp"),
            ],
        )
    }
}

impl Display for Section {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.deal {
            Deal::Row(len) => write!(f, "Row({len})")?,
            deal => write!(f, "{deal:?}")?,
        }
        flags(
            f,
            &[(self.grid_stride, "grid stride"), (self.is_tree, "tree")],
        )?;
        if !self.trips.is_fixed() {
            write!(f, ", {} trips", self.trips)?;
        }
        let counts = [
            (self.instructions, "instructions"),
            (self.waits, "waits"),
            (self.exchanges, "exchanges"),
            (self.collisions, "collisions"),
            (self.barriers, "barriers"),
        ];
        for (count, name) in counts.into_iter().filter(|it| it.0 != 0.0) {
            write!(f, ", {count} {name}")?;
        }
        writeln!(f)?;
        self.accesses
            .iter()
            .try_for_each(|it| writeln!(f, "  {it}"))
    }
}

impl Display for Workload {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.sections.iter().try_for_each(|it| it.fmt(f))?;
        if self.is_uneven {
            writeln!(f, "uneven")?;
        }
        for (unknown, at) in self.unknowns.all.iter().zip(1..) {
            write!(f, "u{at}: {:?}, guessed {}", unknown.measure, unknown.guess)?;
            match &unknown.formula {
                Some(formula) => writeln!(f, ", is {formula}")?,
                None => writeln!(f)?,
            }
        }
        Ok(())
    }
}
