//! How commands find a running `dev`: it leaves its address and token in the user's state folder.

use std::{fs, io::Write, path::PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct LocalDev {
    pub url: String,
    pub token: String,
}

impl LocalDev {
    pub fn find() -> Option<Self> {
        serde_json::from_slice(&fs::read(path().ok()?).ok()?).ok()
    }

    pub fn announce(&self) -> anyhow::Result<()> {
        let path = path()?;
        fs::create_dir_all(path.parent().context("the state folder has no parent")?)?;
        Ok(create_private(&path)?.write_all(&serde_json::to_vec(self)?)?)
    }

    /// Leaves the file alone if a later `dev` has replaced it.
    pub fn withdraw(&self) {
        if let (true, Ok(path)) = (Self::find().as_ref() == Some(self), path()) {
            let _ = fs::remove_file(path);
        }
    }
}

fn path() -> anyhow::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy()?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("paceline/dev.json"))
}

/// Creates or empties a file that only its owner can read.
pub fn create_private(path: &std::path::Path) -> std::io::Result<fs::File> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}
