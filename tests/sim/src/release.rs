//! Which release of the driver this process has.

use std::sync::LazyLock;

pub(crate) struct Release {
    /// As `cuDriverGetVersion` gives it: 12040 is 12.4.
    pub version: i32,
    pub loads_eagerly: bool,
    hidden: Vec<String>,
}

pub(crate) static RELEASE: LazyLock<Release> = LazyLock::new(|| Release {
    version: std::env::var("OCC_SIM_VERSION").map_or(13000, |text| {
        text.parse()
            .expect("OCC_SIM_VERSION is a number such as 12040")
    }),
    loads_eagerly: std::env::var("CUDA_MODULE_LOADING").is_ok_and(|mode| mode == "EAGER"),
    hidden: list_in("OCC_SIM_HIDE").unwrap_or_default(),
});

/// The comma-separated items of an environment variable, if it is set.
pub(crate) fn list_in(variable: &str) -> Option<Vec<String>> {
    let text = std::env::var(variable).ok()?;
    let items = text
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty());
    Some(items.map(String::from).collect())
}

/// The release that added an entry point, for those newer than CUDA 12.0.
pub(crate) fn introduced(symbol: &str) -> i32 {
    match symbol {
        "cuFuncGetName" | "cuGraphAddDependencies_v2" => 12030,
        "cuFuncGetParamInfo"
        | "cuCtxGetDevResource"
        | "cuModuleGetFunctionCount"
        | "cuModuleEnumerateFunctions" => 12040,
        "cuCtxCreate_v4" => 12050,
        "cuEventElapsedTime_v2" => 12080,
        _ => 0,
    }
}

impl Release {
    pub(crate) fn has(&self, symbol: &str) -> bool {
        introduced(symbol) <= self.version && !self.hidden.iter().any(|hidden| hidden == symbol)
    }

    /// The newest PTX that this release compiles, as major and minor.
    pub(crate) fn newest_ptx(&self) -> (u32, u32) {
        let (major, minor) = (self.version as u32 / 1000, self.version as u32 % 1000 / 10);
        // CUDA 12.6 brought no new PTX, so the rest of 12.x is one behind.
        (
            major - 4,
            if major == 12 && minor >= 6 {
                minor - 1
            } else {
                minor
            },
        )
    }
}
