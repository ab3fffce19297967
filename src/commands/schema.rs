//! `paceline schema`: the config's JSON Schema. A system test holds the file to the keys that the loader reads.

use paceline_cli::output;

pub fn run() {
    output::say(include_str!("schema.json").trim_end());
}
