//! Where the user's own daemon listens. `recalld/base/instance.py` derives the same path.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf, absolute};

const LONGEST_SOCKET_PATH: usize = 100;

pub fn socket_path(index: &str) -> Result<PathBuf, String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if index.is_empty() || index.len() > 64 || index.starts_with('.') || !index.chars().all(allowed)
    {
        return Err(format!(
            "Invalid index name {index:?}: use up to 64 letters, digits, '.', '_' or '-'"
        ));
    }
    let natural = match variable("RECALLD_HOME") {
        Some(home) => {
            let home = absolute(home).map_err(|error| format!("RECALLD_HOME: {error}"))?;
            home.join("state/run").join(format!("{index}.sock"))
        }
        None => {
            let config = xdg("XDG_CONFIG_HOME", ".config")?;
            let key = digest(&[&config, &xdg("XDG_CACHE_HOME", ".cache")?]);
            let state = xdg("XDG_STATE_HOME", ".local/state")?;
            state.join("recalld/run").join(format!("{index}-{:08x}.sock", key as u32))
        }
    };
    let natural: PathBuf = natural.components().collect();
    if natural.as_os_str().len() <= LONGEST_SOCKET_PATH {
        return Ok(natural);
    }
    let uid = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/recalld-{uid}"));
    match folder.symlink_metadata() {
        Ok(found) if !found.is_dir() || found.uid() != uid => {
            Err(format!("{} is not a folder of yours; remove it", folder.display()))
        }
        _ => Ok(folder.join(format!("{:016x}.sock", digest(&[&natural])))),
    }
}

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn xdg(name: &str, below_home: &str) -> Result<PathBuf, String> {
    let configured = variable(name).filter(|path| path.is_absolute());
    let folder = configured.or_else(|| Some(env::home_dir()?.join(below_home)));
    Ok(folder.ok_or("HOME is not set; set it, or RECALLD_HOME")?.components().collect())
}

/// FNV-1a.
fn digest(paths: &[&Path]) -> u64 {
    let bytes = paths.iter().flat_map(|path| path.as_os_str().as_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
