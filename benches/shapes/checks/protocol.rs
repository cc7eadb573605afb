//! What a worker tells its supervisor. The messages go to standard error, where they keep their order with occ's log.

use occ_runtime::LaunchOptions;

type Way = (&'static str, fn(LaunchOptions) -> LaunchOptions);

pub const WAYS: [Way; 5] = [
    ("plain", |on| on),
    ("check", |on| on.checked()),
    ("race", |on| on.find_races()),
    ("init", |on| on.find_uninitialized()),
    ("nan", |on| on.find_nan()),
];
pub const PLAIN: usize = 0;
pub const RACE: usize = 2;

pub enum Message<'a> {
    /// A case gave the right result, and no report.
    Right,
    /// The worker waits for a line of input before it times anything.
    Ready,
    /// The log's time for a kernel, in microseconds.
    Took(f64),
    /// The case and the way of the launch that has just ended, and the time of the whole call.
    Called(&'a str, usize, f64),
    /// Anything else, such as a failure or what occ says that it cannot follow.
    Remark(&'a str),
}

impl<'a> Message<'a> {
    /// `None` for the log's description of a launch.
    pub fn parse(line: &'a str) -> Option<Self> {
        let took = line
            .strip_suffix(" us")
            .and_then(|it| it.split_once("` took "));
        Some(match Vec::from_iter(line.split('\t'))[..] {
            ["right"] => Self::Right,
            ["ready"] => Self::Ready,
            ["called", case, way, us] => Self::Called(case, way.parse().ok()?, us.parse().ok()?),
            _ if took.is_some() => Self::Took(took?.1.parse().ok()?),
            _ if line.contains("): grid ") => return None,
            _ => Self::Remark(line),
        })
    }
}
