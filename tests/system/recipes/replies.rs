//! Each recipe reads a reply of its API's documented shape, and refuses a partial or failed one.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{names, recipe};
use crate::harness::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    series: String,
    /// Replies, each with the lines that `check` prints of it.
    read: Vec<(String, String)>,
    /// Replies, each with a part of the reason that `check` gives.
    refused: Vec<(String, String)>,
}

/// The cases of each recipe, whose config is saved under its name.
async fn cases(rig: &Rig) -> BTreeMap<String, Cases> {
    let cases: BTreeMap<String, Cases> = toml::from_str(include_str!("replies.toml")).unwrap();
    assert_eq!(cases.keys().cloned().collect::<Vec<_>>(), names(rig).await);
    for name in cases.keys() {
        rig.write(&format!("{name}.toml"), recipe(rig, name).await);
    }
    cases
}

async fn check(rig: &Rig, name: &str, series: &str, reply: &str) -> Output {
    rig.write("reply.json", reply);
    rig.cli(&format!("check --config {name}.toml --tenant acme --series {series} --reply reply.json")).await
}

fn rows_and_next(text: &str) -> Vec<&str> {
    let is_wanted = |line: &&str| line.starts_with("2026-") || line.starts_with("next: ");
    let mut lines: Vec<_> = text.lines().map(str::trim).filter(is_wanted).collect();
    lines.sort_unstable();
    lines
}

#[tokio::test]
async fn each_recipe_reads_a_reply_of_the_documented_shape() {
    let rig = Rig::new().await;
    for (name, cases) in cases(&rig).await {
        for (reply, expected) in &cases.read {
            let output = check(&rig, &name, &cases.series, reply).await.success();
            assert_eq!(rows_and_next(&output.stdout), rows_and_next(expected), "{name}: {reply}");
        }
    }
}

#[tokio::test]
async fn no_recipe_takes_a_partial_or_failed_reply_for_data() {
    let rig = Rig::new().await;
    for (name, cases) in cases(&rig).await {
        check(&rig, &name, &cases.series, r#"{"message": "Try later"}"#).await.exits(1);
        for (reply, reason) in &cases.refused {
            println!("{name}: {reply}");
            check(&rig, &name, &cases.series, reply).await.exits(1).says(reason);
        }
    }
}
