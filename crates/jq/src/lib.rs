//! Runs a tenant's jq programs on an upstream's replies, where neither can do harm.
//!
//! jaq bounds neither time nor memory, so [`run`] works in child processes. See docs/jq.md.

mod arithmetic;
mod child;
mod compile;
mod evaluate;
mod functions;
mod json;
mod limits;
mod pool;

pub use arithmetic::has_arithmetic;
pub use child::serve_if_child;
pub use compile::check;
pub use evaluate::evaluate;
pub use limits::LARGEST_INPUT;
use paceline_env::Env;

/// Some programs, and the one input that each is run on.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The tenant, whose share of the children the call uses.
    pub owner: &'a str,
    pub programs: &'a [&'a str],
    /// Should be JSON, with no byte order mark.
    pub input: &'a [u8],
    /// JSON for `$sent`.
    pub sent: &'a str,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the reply is not JSON")]
    NotJson,
    /// The program raised an error.
    #[error("{0}")]
    Failed(String),
    /// The text names the limit.
    #[error("{0}")]
    OverLimit(String),
    /// No child could do the work. Neither the program nor the input is at fault.
    #[error("jq could not be run: {0}")]
    Unavailable(String),
}

/// For each program, its outputs as strict JSON texts, one on each line. Dropping the future ends the work.
pub async fn run(env: &Env, call: Call<'_>) -> Result<Vec<String>, Error> {
    if !env.has_threads() {
        return evaluate(call);
    }
    json::check_size(call.input)?;
    pool::run(env, call).await
}
