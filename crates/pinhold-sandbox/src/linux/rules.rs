//! The same grants once more, as Landlock rules.
//!
//! They also close the holes. A mount over a file is gone once an editor replaces that file, but
//! a rule that was never given stays so.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus,
};

use super::root::{DEVICES, is_folder, open};
use crate::Native;
use crate::spec::Mount;

/// What an older kernel lacks of this, the mounts and the system call filter cover.
const VERSION: ABI = ABI::V5;

pub fn enforce(native: &Native) -> io::Result<()> {
    let (all, read) = (AccessFs::from_all(VERSION), AccessFs::from_read(VERSION));
    let ruleset = Ruleset::default().handle_access(all);
    let mut rules = Rules {
        set: ruleset
            .and_then(Ruleset::create)
            .map_err(io::Error::other)?,
        holes: &native.holes,
    };
    rules.add(Path::new("/"), AccessFs::ReadDir.into())?;
    rules.add(Path::new("/proc"), read)?;
    let writable = native.scratch.iter().map(|folder| &**folder);
    for path in writable.chain(DEVICES.iter().map(Path::new)) {
        rules.add(path, all)?;
    }
    for (path, mount) in &native.mounts {
        rules.add_around_holes(path, if *mount == Mount::Read { read } else { all })?;
    }
    match rules.set.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("the kernel does not offer it")),
        _ => Ok(()),
    }
}

struct Rules<'a> {
    set: RulesetCreated,
    holes: &'a [PathBuf],
}

impl Rules<'_> {
    fn add(&mut self, path: &Path, mut access: BitFlags<AccessFs>) -> io::Result<()> {
        let file = open(path)?;
        if !is_folder(&file)? {
            access &= AccessFs::from_file(VERSION);
        }
        let added = (&mut self.set).add_rule(PathBeneath::new(file, access));
        added.map(drop).map_err(io::Error::other)
    }

    /// A rule covers all below it, so a folder above a hole gets one for each of its other entries.
    fn add_around_holes(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        if self.holes.iter().any(|hole| path.starts_with(hole)) {
            return Ok(());
        }
        if !self.holes.iter().any(|hole| hole.starts_with(path)) {
            return self.add(path, access);
        }
        for entry in path.read_dir()? {
            // A link needs no rule, and an entry that gets none merely stays closed.
            _ = self.add_around_holes(&entry?.path(), access);
        }
        Ok(())
    }
}
