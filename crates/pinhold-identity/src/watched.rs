//! A value made from files, which follows them without a thread: a use looks at them again, at
//! most once a second.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Error;

const RECHECK: Duration = Duration::from_secs(1);

type Make<T> = fn(&[File]) -> Result<T, Error>;

#[derive(Clone, PartialEq)]
pub struct File {
    pub path: PathBuf,
    text: Option<String>,
}

impl File {
    fn read(path: &Path) -> Result<Self, Error> {
        let text = match pinhold_system::read_text(path) {
            Err(error) if error.is_not_found() => None,
            text => Some(text?),
        };
        let path = path.to_owned();
        Ok(Self { path, text })
    }

    pub fn exists(&self) -> bool {
        self.text.is_some()
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Error> {
        let text = self.text.as_deref().ok_or("it does not exist".into());
        text.and_then(parse).map_err(Error::file(&self.path))
    }
}

pub struct Watched<T> {
    make: Make<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: Arc<T>,
    files: Vec<File>,
    checked: Instant,
    failures: u32,
}

impl<T> Watched<T> {
    pub fn new(paths: &[PathBuf], make: Make<T>) -> Result<Self, Error> {
        let files: Vec<_> = paths
            .iter()
            .map(|it| File::read(it))
            .collect::<Result<_, _>>()?;
        let state = Mutex::new(State {
            value: Arc::new(make(&files)?),
            files,
            checked: Instant::now(),
            failures: 0,
        });
        Ok(Self { make, state })
    }

    /// The value from the last files that were good.
    pub fn get(&self) -> Arc<T> {
        let mut state = self.state.lock();
        if state.checked.elapsed() >= RECHECK {
            state.checked = Instant::now();
            match state.refresh(self.make) {
                Ok(()) => state.failures = 0,
                Err(error) => {
                    state.failures = state.failures.saturating_add(1);
                    // The first is, as a rule, a look between the writing of two files.
                    if state.failures == 2 {
                        crate::warn(format_args!("keeping the certificate in use: {error}"));
                    }
                }
            }
        }
        state.value.clone()
    }
}

impl<T> State<T> {
    fn refresh(&mut self, make: Make<T>) -> Result<(), Error> {
        let files = self.files.iter().map(|file| File::read(&file.path));
        let files: Vec<_> = files.collect::<Result<_, _>>()?;
        if files != self.files {
            (self.value, self.files) = (Arc::new(make(&files)?), files);
        }
        Ok(())
    }
}
