//! `init` offers every recipe, ready to fetch some history.

use jiff::{SignedDuration, Timestamp};

use super::{names, recipe};
use crate::harness::*;

#[tokio::test]
async fn every_recipe_is_listed_and_documented() {
    let rig = Rig::new().await;
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kinds/slots/recipes")).unwrap();
    let mut files: Vec<_> =
        folder.map(|entry| entry.unwrap().path().file_stem().unwrap().display().to_string()).collect();
    files.sort();

    assert_eq!(names(&rig).await, files);
    for name in files {
        let row = format!("| `{name}` |");
        assert!(include_str!("../../../docs/recipes.md").contains(&row), "{name} is not in the docs");
    }
    rig.cli("init opnai").await.exits(2).says("no recipe \"opnai\"").says("openai");
}

#[tokio::test]
async fn a_recipe_starts_within_its_catch_up_and_its_history() {
    let rig = Rig::new().await;
    for name in names(&rig).await {
        let config: toml::Table = recipe(&rig, &name).await.parse().unwrap();
        for series in config["tenants"]["acme"]["series"].as_table().unwrap().values() {
            let days = |key: &str| {
                let days: i64 = series.get(key)?.as_str()?.trim_end_matches('d').parse().unwrap();
                Some(SignedDuration::from_hours(24 * days))
            };
            let start: Timestamp =
                format!("{}T00:00:00Z", series["start"].as_str().unwrap()).parse().unwrap();
            let (age, catch_up) = (Timestamp::now().duration_since(start), days("catch_up").unwrap());

            assert!(age < catch_up, "{name}");
            assert!(days("history").is_none_or(|history| catch_up < history), "{name}");
            assert!(name != "openai" || age.as_hours() >= 30 * 24);
        }
    }
}
