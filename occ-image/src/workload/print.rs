//! Prints a workload.

use std::fmt::{self, Display, Formatter};

use super::estimate::Workload;
use super::section::{Section, Traffic};

fn flags(f: &mut Formatter<'_>, flags: &[(bool, &str)]) -> fmt::Result {
    let mut set = flags.iter().filter(|(is_set, _)| *is_set);
    set.try_for_each(|(_, name)| write!(f, ", {name}"))
}

impl Display for Traffic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            bytes,
            strides,
            count,
            ..
        } = self;
        write!(f, "{count} x {kind:?} of {bytes}, strides {strides:?}")?;
        flags(
            f,
            &[
                (self.follows_block, "follows block"),
                (self.follows_data, "follows data"),
                (self.advances, "advances"),
                (self.actors.one_lane, "one lane"),
                (self.actors.one_warp, "one warp"),
            ],
        )
    }
}

impl Display for Section {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.deal)?;
        flags(f, &[(self.grid_stride, "grid stride")])?;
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
        match &self.with_short_loops {
            Some(short) => write!(f, "-- with short loops\n{short}"),
            None => Ok(()),
        }
    }
}
