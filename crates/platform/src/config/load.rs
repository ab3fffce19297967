//! From files to a checked [`Config`]: includes, and the rules that span tenants.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use paceline_messages::TenantId;
use serde::Deserialize;

use super::{
    Api, Broker, Budget, Config, ConfigError, Scheduler, Store, Tenant, document, environment,
    tenant::TenantSection,
};
use crate::text;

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

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct MainFile {
    include: Vec<String>,
    broker: Broker,
    store: Option<Store>,
    api: Api,
    scheduler: Scheduler,
    tenants: BTreeMap<TenantId, TenantSection>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct IncludedFile {
    tenants: BTreeMap<TenantId, TenantSection>,
}

/// Everything on disk that a load depended on.
#[derive(Default)]
pub(super) struct Inputs {
    pub files: Vec<PathBuf>,
    pub patterns: Vec<String>,
    /// What each TOML file held.
    pub texts: BTreeMap<PathBuf, String>,
}

pub fn load(source: &Source) -> Result<Config, ConfigError> {
    load_noting(source, &mut Inputs::default())
}

/// Reads a config that is held in memory, such as the demo's. `name` stands in for its path.
pub fn parse(name: &str, text: &str) -> Result<Config, ConfigError> {
    assemble(Path::new(name), text, &mut Inputs::default())
}

pub(super) fn load_noting(source: &Source, inputs: &mut Inputs) -> Result<Config, ConfigError> {
    match source {
        Source::File(path) => assemble(path, &read(path, inputs)?, inputs),
        Source::Environment => parse("the environment", &environment::as_toml()?),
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

fn assemble(path: &Path, text: &str, inputs: &mut Inputs) -> Result<Config, ConfigError> {
    let main: MainFile = document::parse(path, text, &mut inputs.files)?;
    let mut tenants = BTreeMap::new();
    add_tenants(&mut tenants, main.tenants, path)?;
    for path in included(path, &main.include, inputs)? {
        let file: IncludedFile = document::parse(&path, &read(&path, inputs)?, &mut inputs.files)?;
        add_tenants(&mut tenants, file.tenants, &path)?;
    }
    check_metric_names(&tenants)
        .and_then(|()| check_public_url(&main.api, &tenants))
        .and_then(|()| check_audiences(&tenants))
        .and_then(|()| share_budgets(&mut tenants))
        .map_err(|e| e.at(path.display()))?;
    let tenants = tenants.into_iter().map(|(id, tenant)| (id, Arc::new(tenant))).collect();
    Ok(Config { broker: main.broker, store: main.store, api: main.api, scheduler: main.scheduler, tenants })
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

fn add_tenants(
    all: &mut BTreeMap<TenantId, Tenant>,
    sections: BTreeMap<TenantId, TenantSection>,
    path: &Path,
) -> Result<(), ConfigError> {
    for (id, section) in sections {
        let tenant = section.build(id.clone()).map_err(|e| e.at(path.display()))?;
        if all.insert(id.clone(), tenant).is_some() {
            return Err(
                ConfigError::new(format!("tenant {id} is also defined in another file")).at(path.display())
            );
        }
    }
    Ok(())
}

fn check_metric_names(tenants: &BTreeMap<TenantId, Tenant>) -> Result<(), ConfigError> {
    let mut owners = HashMap::new();
    for series in tenants.values().flat_map(|tenant| tenant.series.values()) {
        if let Some(other) = owners.insert(&series.metric_name, series) {
            return Err(ConfigError::new(format!(
                "{} and {} have the same metric_name, {:?}; each series needs its own",
                other.key(),
                series.key(),
                series.metric_name
            )));
        }
    }
    Ok(())
}

fn check_public_url(api: &Api, tenants: &BTreeMap<TenantId, Tenant>) -> Result<(), ConfigError> {
    match tenants.values().filter_map(|tenant| tenant.graph.as_ref()).find(|graph| graph.notifications) {
        Some(graph) if api.public_url.is_none() => Err(ConfigError::new(format!(
            "tenants.{}.graph: notifications need api.public_url, where Graph can reach the API",
            graph.tenant
        ))),
        _ => Ok(()),
    }
}

/// A user's token names its tenant by directory and audience alone.
fn check_audiences(tenants: &BTreeMap<TenantId, Tenant>) -> Result<(), ConfigError> {
    let mut owners = HashMap::new();
    for graph in tenants.values().filter_map(|tenant| tenant.graph.as_ref()) {
        for audience in graph.link_audiences() {
            if let Some(other) = owners.insert((graph.directory_id.to_lowercase(), audience), &graph.tenant) {
                return Err(ConfigError::new(format!(
                    "tenants {other} and {} have the same directory_id and link_audience, so their users \
                     cannot be told apart; give each an app registration of its own",
                    graph.tenant
                )));
            }
        }
    }
    Ok(())
}

/// A shared budget's limits may be given on any of its upstreams, and then hold for all of them.
fn share_budgets(tenants: &mut BTreeMap<TenantId, Tenant>) -> Result<(), ConfigError> {
    let mut budgets: Vec<&mut Budget> =
        tenants.values_mut().flat_map(Tenant::budgets_mut).filter(|b| b.is_shared()).collect();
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
