//! From files to a checked [`Config`]: includes, and the rules that span tenants.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::tz::TimeZone;
use paceline_messages::TenantId;
use paceline_text as text;

use crate::{Budget, Config, ConfigError, Keys, Kinds, Settings, Table, Tenant, environment, values};

/// Where the configuration comes from.
#[derive(Debug, Clone)]
pub enum Source {
    File(PathBuf),
    Environment,
}

impl Source {
    pub fn from_flag(path: Option<PathBuf>) -> Self {
        path.map_or(Self::Environment, Self::File)
    }
}

const KEYS: Keys = Keys { templates: &["broker.url", "api.tokens.token"], files: &["broker.ca_file"] };

/// Everything on disk that a load depended on.
#[derive(Default)]
pub(super) struct Inputs {
    pub files: Vec<PathBuf>,
    pub patterns: Vec<String>,
    /// What each TOML file held.
    pub texts: BTreeMap<PathBuf, String>,
}

pub fn load(source: &Source, kinds: &Kinds) -> Result<Config, ConfigError> {
    load_noting(source, kinds, &mut Inputs::default())
}

/// Reads a config that is held in memory, such as the demo's. `name` stands in for its path.
pub fn parse(name: &str, text: &str, kinds: &Kinds) -> Result<Config, ConfigError> {
    assemble(Path::new(name), text, kinds, &mut Inputs::default())
}

pub(super) fn load_noting(
    source: &Source,
    kinds: &Kinds,
    inputs: &mut Inputs,
) -> Result<Config, ConfigError> {
    match source {
        Source::File(path) => assemble(path, &read(path, inputs)?, kinds, inputs),
        Source::Environment => parse("the environment", &environment::as_toml()?, kinds),
    }
}

fn read(path: &Path, inputs: &mut Inputs) -> Result<String, ConfigError> {
    inputs.files.push(path.to_owned());
    let bytes = std::fs::read(path)
        .map_err(|e| ConfigError::new(e).at(format_args!("cannot read {}", path.display())))?;
    let text = text::decode(&bytes).map_err(|e| ConfigError::new(e).at(path.display()))?;
    // A failed copy or template leaves this behind, and a reload would take it for the removal of every tenant.
    if text.trim().is_empty() {
        return Err(
            ConfigError::new("the file is empty; if that is meant, put a comment in it").at(path.display())
        );
    }
    inputs.texts.insert(path.to_owned(), text.clone());
    Ok(text)
}

fn assemble(path: &Path, text: &str, kinds: &Kinds, inputs: &mut Inputs) -> Result<Config, ConfigError> {
    let keys: Vec<_> = kinds.iter().map(|kind| kind.keys()).chain([KEYS]).collect();
    let mut main = Table::parse(path, text, &keys, &mut inputs.files)?;
    let mut settings = Settings::default();
    kinds.iter().try_for_each(|kind| kind.read_main(&mut main, &mut settings))?;
    let include: Vec<String> = main.take("include")?.unwrap_or_default();
    let mut config = Config {
        broker: main.take("broker")?.unwrap_or_default(),
        store: main.take("store")?,
        api: main.take("api")?.unwrap_or_default(),
        scheduler: main.take("scheduler")?.unwrap_or_default(),
        settings,
        tenants: BTreeMap::new(),
    };
    let mut tenants = BTreeMap::new();
    add_tenants(&mut tenants, main, kinds)?;
    for path in included(path, &include, inputs)? {
        let text = read(&path, inputs)?;
        add_tenants(&mut tenants, Table::parse(&path, &text, &keys, &mut inputs.files)?, kinds)?;
    }
    share_budgets(&mut tenants).map_err(|e| e.at(path.display()))?;
    config.tenants = tenants.into_iter().map(|(id, tenant)| (id, Arc::new(tenant))).collect();
    kinds.iter().try_for_each(|kind| kind.check(&config)).map_err(|e| e.at(path.display()))?;
    Ok(config)
}

fn included(main: &Path, patterns: &[String], inputs: &mut Inputs) -> Result<Vec<PathBuf>, ConfigError> {
    let folder = main.parent().unwrap_or(Path::new(""));
    let mut paths = Vec::new();
    for pattern in patterns {
        if glob::Pattern::escape(pattern) == *pattern {
            // A file that is named outright must exist, whereas a pattern may match nothing.
            paths.push(folder.join(pattern));
            continue;
        }
        let full = Path::new(&glob::Pattern::escape(&folder.to_string_lossy()))
            .join(pattern)
            .to_string_lossy()
            .into_owned();
        paths.extend(
            matches(&full).map_err(|e| e.at(format_args!("{}: include {pattern:?}", main.display())))?,
        );
        inputs.patterns.push(full);
    }
    paths.sort();
    paths.dedup();
    paths.retain(|path| path != main);
    Ok(paths)
}

/// Hidden files are passed over: editors and Kubernetes keep copies in them.
pub(super) fn matches(pattern: &str) -> Result<Vec<PathBuf>, ConfigError> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    glob::glob_with(pattern, options)
        .map_err(ConfigError::new)?
        .map(|path| path.map_err(ConfigError::new))
        .collect()
}

/// Reads `tenants`, which must be the last key that is left in `file`.
fn add_tenants(
    all: &mut BTreeMap<TenantId, Tenant>,
    mut file: Table<'_>,
    kinds: &Kinds,
) -> Result<(), ConfigError> {
    let tables = file.take_tables::<TenantId>("tenants")?;
    file.finish()?;
    for (id, mut table) in tables {
        if all.contains_key(&id) {
            let error = ConfigError::new(format!("tenant {id} is also defined in another file"));
            return Err(table.blame(error, "tenants"));
        }
        let mut tenant = Tenant {
            id: id.clone(),
            time_zone: table.take_with("time_zone", values::time_zone)?.flatten().unwrap_or(TimeZone::UTC),
            lanes: BTreeMap::new(),
            metric_names: Vec::new(),
            live_work: Vec::new(),
            settings: Settings::default(),
        };
        let read: Vec<_> = kinds.iter().map(|kind| kind.read_tenant(&mut table, &mut tenant)).collect();
        // A misspelt section is the likeliest cause of whatever else is wrong.
        table.finish()?;
        read.into_iter().collect::<Result<(), _>>()?;
        all.insert(id, tenant);
    }
    Ok(())
}

/// A shared budget's limits may be given on any of its upstreams, and then hold for all of them.
fn share_budgets(tenants: &mut BTreeMap<TenantId, Tenant>) -> Result<(), ConfigError> {
    let mut budgets: Vec<&mut Budget> =
        tenants.values_mut().flat_map(|tenant| tenant.lanes.values_mut()).filter(|b| b.is_shared()).collect();
    let mut agreed: HashMap<String, Budget> = HashMap::new();
    for budget in &budgets {
        if !agreed.entry(budget.name.clone()).or_insert_with(|| Budget::clone(budget)).merge(budget) {
            let name = budget.name.trim_start_matches('@');
            return Err(ConfigError::new(format!(
                "the upstreams that share budget {name:?} disagree on its rate or burst"
            )));
        }
    }
    budgets.iter_mut().for_each(|budget| **budget = agreed[&budget.name].clone());
    Ok(())
}
