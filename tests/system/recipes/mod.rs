//! The recipes that `paceline init` prints, and the schema that `paceline schema` prints.

mod init;
mod replies;
mod schema;
mod servers;

use crate::harness::*;

/// The names that `init` lists.
async fn names(rig: &Rig) -> Vec<String> {
    let list = rig.cli("init").await.success().stdout;
    list.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

async fn recipe(rig: &Rig, name: &str) -> String {
    rig.cli(&format!("init {name}")).await.success().stdout
}
