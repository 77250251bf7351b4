//! Landlock. It binds the keeper, and so all that the keeper starts.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use landlock::{ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

/// Builds move files between folders, which the first version of Landlock always refuses.
const LEAST: ABI = ABI::V2;
/// Adds truncation. Later versions add rights over devices, which are not writes.
const WANTED: ABI = ABI::V3;

pub fn is_available() -> bool {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(LEAST))
        .and_then(Ruleset::create)
        .is_ok()
}

pub fn confine(writable: &[PathBuf]) -> io::Result<Vec<OsString>> {
    let writes = AccessFs::from_write(WANTED);
    let restrict = || {
        Ruleset::default()
            .handle_access(writes)?
            .create()?
            .add_rules(path_beneath_rules(writable, writes))?
            .restrict_self()
    };
    restrict().map(|_| Vec::new()).map_err(io::Error::other)
}
