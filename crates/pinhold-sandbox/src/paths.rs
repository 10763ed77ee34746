//! Follows a path as the kernel would, and remembers each symbolic link on the way.

use std::io;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

const MOST_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Link {
    /// Where the link itself really is.
    pub at: PathBuf,
    pub target: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Traced {
    /// Free of links and `..`. It need not exist.
    pub real: PathBuf,
    pub links: Vec<Link>,
}

impl Traced {
    /// `path` must be absolute.
    pub fn new(path: &Path) -> io::Result<Self> {
        let mut traced = Self {
            real: PathBuf::new(),
            links: Vec::new(),
        };
        traced.walk(path)?;
        Ok(traced)
    }

    pub fn existing(path: &Path) -> Option<Self> {
        path.exists().then(|| Self::new(path).ok())?
    }

    fn walk(&mut self, path: &Path) -> io::Result<()> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(self.real.pop()),
                Component::RootDir | Component::Prefix(_) => self.real.push(part),
                Component::Normal(name) => {
                    let at = self.real.join(name);
                    let Ok(target) = at.read_link() else {
                        self.real = at;
                        continue;
                    };
                    if self.links.len() == MOST_LINKS {
                        return Err(io::Error::other("its symbolic links form a loop"));
                    }
                    self.links.push(Link {
                        at,
                        target: target.clone(),
                    });
                    self.walk(&target)?;
                }
            }
        }
        Ok(())
    }

    /// A link on the way that whoever can write to `folder` could point elsewhere.
    pub fn link_in(&self, folder: &Path) -> Option<&Path> {
        let mut places = self.links.iter().map(|link| &*link.at);
        places.find(|at| at.starts_with(folder))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn dots_after_a_link_lead_to_the_parent_of_its_target() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("short")).unwrap();
        let traced = Traced::new(&root.join("short/../new")).unwrap();
        assert_eq!(traced.real, root.join("a/new"));
        assert_eq!(traced.link_in(&root), Some(&*root.join("short")));
        assert_eq!(traced.link_in(&root.join("a")), None);

        symlink("loop", root.join("loop")).unwrap();
        assert!(Traced::new(&root.join("loop")).is_err());
    }
}
