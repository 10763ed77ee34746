//! Compiles a guest once, and keeps the machine code under the hash of its source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use pinhold_core::Digest;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

use crate::{Error, Job};

const MAGIC: &[u8] = b"\0asm";
/// The two bytes after the version, which are zero in a module.
const COMPONENT_LAYER: [u8; 2] = [1, 0];

pub enum Code {
    Module(Module),
    Component(Component),
}

impl Code {
    pub fn load(engine: &Engine, job: &Job<'_>) -> Result<Self, Error> {
        let mut compiler = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compiler);
        let source = job.digest.to_string().replace(':', "-");
        let cached = job
            .cache
            .join(format!("{source}-{:016x}", compiler.finish()));
        if let Some(code) = Self::cached(engine, &cached) {
            return Ok(code);
        }

        let bytes = std::fs::read(job.file).map_err(pinhold_system::Error::io("read", job.file))?;
        if Digest::of(&bytes) != job.digest {
            return Err(Error::Changed);
        }
        if !bytes.starts_with(MAGIC) {
            return Err(Error::Unfit("it is not binary WebAssembly".into()));
        }
        let code = match bytes.get(6..8) == Some(&COMPONENT_LAYER) {
            true => Component::from_binary(engine, &bytes).map(Self::Component),
            false => Module::from_binary(engine, &bytes).map(Self::Module),
        };
        let code = code.map_err(Error::unfit)?;
        let compiled = match &code {
            Self::Module(module) => module.serialize(),
            Self::Component(component) => component.serialize(),
        };
        // A cache that cannot be written only makes the next start slow.
        if let Ok(compiled) = compiled {
            _ = pinhold_system::write_private(&cached, &compiled);
        }
        Ok(code)
    }

    #[expect(unsafe_code)]
    fn cached(engine: &Engine, path: &Path) -> Option<Self> {
        let kind = Engine::detect_precompiled_file(path).ok()??;
        // SAFETY: the file must be the compiler's own output, and not change while it is mapped.
        // It lies beside the signing key, where only this user and no confined server can write,
        // and `load` only ever replaces it whole.
        unsafe {
            match kind {
                Precompiled::Module => Module::deserialize_file(engine, path).map(Self::Module),
                Precompiled::Component => {
                    Component::deserialize_file(engine, path).map(Self::Component)
                }
            }
        }
        .ok()
    }
}
