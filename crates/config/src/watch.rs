//! Follows the config on disk. Polling is used because it sees through the symlink swaps with which
//! Kubernetes updates mounted files.
#![expect(clippy::disallowed_methods, reason = "it follows real files, and a simulated config is fixed")]

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use paceline_text as text;
use tokio::sync::watch;

use crate::{
    Config, ConfigError, Kinds, Source,
    load::{Inputs, load_noting, matches},
};

const POLL: Duration = Duration::from_secs(2);
/// A changed file must stay the same for this long, or we might load half of a save.
const QUIET: Duration = Duration::from_millis(200);

/// The last good config.
#[derive(Clone)]
pub struct Watched(watch::Receiver<State>);

struct State {
    config: Arc<Config>,
    problem: Option<String>,
}

impl Watched {
    /// A config that never changes.
    pub fn fixed(config: Config) -> Self {
        Self(watch::channel(State { config: Arc::new(config), problem: None }).1)
    }

    pub fn current(&self) -> Arc<Config> {
        self.0.borrow().config.clone()
    }

    /// What is wrong with the latest edit of the files.
    pub fn problem(&self) -> Option<String> {
        self.0.borrow().problem.clone()
    }

    /// Waits until the config, or a secret file that it names, has changed.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// The same config with `adjust` applied to every version of it.
    pub fn map(mut self, adjust: impl Fn(&mut Config) + Send + 'static) -> Self {
        let adjusted = move |source: &Self| {
            let mut config = Config::clone(&source.current());
            adjust(&mut config);
            State { config: Arc::new(config), problem: source.problem() }
        };
        let (sender, receiver) = watch::channel(adjusted(&self));
        tokio::spawn(async move {
            while self.0.changed().await.is_ok() && sender.send(adjusted(&self)).is_ok() {}
        });
        Self(receiver)
    }
}

/// Loads the config, and reloads it for as long as anyone holds the result.
pub fn watch(source: Source, kinds: Kinds) -> Result<Watched, ConfigError> {
    let mut inputs = Inputs::default();
    let config = Arc::new(load_noting(&source, &kinds, &mut inputs)?);
    let (sender, receiver) = watch::channel(State { config, problem: None });
    let seen = fingerprint(&inputs).unwrap_or_default();
    let mut files = Files { source, kinds, inputs, seen };
    std::thread::spawn(move || {
        let mut was_starved = false;
        while !sender.is_closed() {
            std::thread::sleep(POLL);
            let polled = files.poll();
            if polled.is_err() && !was_starved {
                tracing::warn!("cannot look for edits of the config, since too many files are open");
            }
            was_starved = polled.is_err();
            if let Ok(Some(edit)) = polled {
                sender.send_modify(|state| state.update(edit));
            }
        }
    });
    Ok(Watched(receiver))
}

struct Files {
    source: Source,
    kinds: Kinds,
    inputs: Inputs,
    seen: BTreeMap<PathBuf, u64>,
}

struct Edit {
    loaded: Result<Config, ConfigError>,
    /// A file that has only lost its end, as after a copy that was interrupted.
    shortened: Option<PathBuf>,
}

/// A file could not be opened for lack of descriptors, which says nothing about the file.
struct OutOfDescriptors;

impl Files {
    /// Loads the files if they have changed. After an error nothing is taken as seen, so the next poll tries again.
    fn poll(&mut self) -> Result<Option<Edit>, OutOfDescriptors> {
        let changed = fingerprint(&self.inputs)?;
        if changed == self.seen {
            return Ok(None);
        }
        std::thread::sleep(QUIET);
        if changed != fingerprint(&self.inputs)? {
            return Ok(None);
        }
        let mut inputs = Inputs::default();
        let loaded = unless_starved(load_noting(&self.source, &self.kinds, &mut inputs))?;
        // What was hashed before the load keeps that hash, so an edit during it is seen next time.
        self.seen = fingerprint(&inputs)?;
        self.seen.iter_mut().for_each(|(path, hash)| *hash = *changed.get(path).unwrap_or(hash));
        let shortened = inputs.texts.iter().find(|(path, new)| {
            self.inputs.texts.get(*path).is_some_and(|old| old != *new && old.starts_with(*new))
        });
        let shortened = shortened.map(|(path, _)| path.clone());
        self.inputs = inputs;
        Ok(Some(Edit { loaded, shortened }))
    }
}

/// Config errors are text, so this looks for the system's own words for ENFILE and EMFILE.
fn unless_starved<T, E: ToString>(result: Result<T, E>) -> Result<Result<T, E>, OutOfDescriptors> {
    let says =
        |error: &E, code| error.to_string().contains(&std::io::Error::from_raw_os_error(code).to_string());
    match result {
        Err(error) if says(&error, 23) || says(&error, 24) => Err(OutOfDescriptors),
        result => Ok(result),
    }
}

impl State {
    fn update(&mut self, Edit { loaded, shortened }: Edit) {
        self.problem = loaded.as_ref().err().map(|error| format!("the edited config is not in use: {error}"));
        match loaded {
            Ok(new) => {
                let old = &self.config;
                if (&old.broker, &old.store, old.api.listen) != (&new.broker, &new.store, new.api.listen) {
                    tracing::warn!(
                        "changes to [broker], [store] and api.listen take effect at the next restart"
                    );
                }
                let gone = old.tenants.keys().filter(|tenant| !new.tenants.contains_key(*tenant));
                let gone: Vec<_> = gone.map(ToString::to_string).collect();
                let names = text::excerpt(&gone.join(", "), 200);
                if !gone.is_empty() {
                    tracing::warn!("no longer collecting for {names}, which the config has lost");
                }
                // Deleting a file's last tenant looks the same as a cut, and is too common to be flagged.
                self.problem = shortened.filter(|_| gone.len() > 1).map(|path| {
                    format!(
                        "{} seems to be cut off, which has stopped {names}; if that is meant, save it with a \
                         comment at its end",
                        path.display()
                    )
                });
                tracing::info!(tenants = new.tenants.len(), "reloaded the config");
                self.config = Arc::new(new);
            }
            Err(error) => tracing::error!(%error, "the edited config is broken; keeping the last good one"),
        }
    }
}

fn fingerprint(inputs: &Inputs) -> Result<BTreeMap<PathBuf, u64>, OutOfDescriptors> {
    let mut paths: std::collections::BTreeSet<_> = inputs.files.iter().cloned().collect();
    for pattern in &inputs.patterns {
        paths.extend(unless_starved(matches(pattern))?.unwrap_or_default());
    }
    let hash = |path: PathBuf| {
        let mut hasher = DefaultHasher::new();
        unless_starved(std::fs::read(&path))?.ok().hash(&mut hasher);
        Ok((path, hasher.finish()))
    };
    paths.into_iter().map(hash).collect()
}
