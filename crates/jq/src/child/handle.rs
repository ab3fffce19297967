//! The parent's side of one child: starts it, asks it, and says why it ended.

use std::{
    io,
    path::Path,
    process::{Output, Stdio},
};

use paceline_env::Env;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use super::{Answer, FLAG, OUT_OF_TIME, wire};
use crate::{
    Call,
    limits::{Budget, LARGEST_OUTPUT, MIB},
};

/// Dropping it kills the process.
pub struct Child {
    budget: &'static Budget,
    calls: ChildStdin,
    answers: ChildStdout,
    /// Owns the process, and reaps it even if it ends while idle.
    exit: JoinHandle<io::Result<Output>>,
}

/// Why a child gave no answer.
pub enum Ended {
    /// The call used up the limit that the text names.
    Exhausted(String),
    /// For a reason that is not the call's.
    Lost(String),
}

impl Child {
    pub fn start(env: &Env, budget: &'static Budget) -> Result<Self, Ended> {
        let process = command(budget).and_then(|mut command| command.spawn());
        let mut process =
            process.map_err(|error| Ended::Lost(format!("no child process started: {error}")))?;
        let (calls, answers) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        Ok(Self { budget, calls, answers, exit: env.spawn(process.wait_with_output()) })
    }

    /// Gives the child back if it can take another call.
    pub async fn ask(mut self, call: Call<'_>) -> Result<(Answer, Option<Self>), Ended> {
        let wall = self.budget.wall;
        let exchange = async {
            match self.exchange(call).await {
                Ok(body) => wire::decode_answer(&body).ok_or_else(not_a_child),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(not_a_child()),
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe) =>
                {
                    Err(self.ended().await)
                }
                Err(error) => Err(Ended::Lost(error.to_string())),
            }
        };
        let starved = |_| Ended::Lost(format!("the machine is too busy: no answer in {} s", wall.as_secs()));
        let (answer, is_reusable) = timeout(wall, exchange).await.map_err(starved)??;
        Ok((answer, is_reusable.then_some(self)))
    }

    async fn exchange(&mut self, call: Call<'_>) -> io::Result<Vec<u8>> {
        self.calls.write_all(&wire::encode_call(call)).await?;
        self.calls.flush().await?;
        let mut length = wire::Length::default();
        self.answers.read_exact(&mut length).await?;
        if wire::length(length) > LARGEST_OUTPUT + MIB {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut body = vec![0; wire::length(length)];
        self.answers.read_exact(&mut body).await?;
        Ok(body)
    }

    async fn ended(&mut self) -> Ended {
        let Ok(Ok(Output { status, stderr, .. })) = (&mut self.exit).await else {
            return Ended::Lost("the child process was lost".into());
        };
        // Rust's runtime says why it aborts.
        let said = String::from_utf8_lossy(&stderr);
        let limit = if status.code() == Some(OUT_OF_TIME) {
            format!("{} s of CPU time", self.budget.cpu.as_secs_f32())
        } else if said.contains("memory allocation of") {
            format!("{} MiB of memory", self.budget.memory / MIB)
        } else if said.contains("overflowed its stack") {
            "depth, by recursion or a deeply nested value".to_owned()
        } else {
            let reason = said.lines().next().unwrap_or("no message");
            return Ended::Lost(format!("the child process ended with {status}: {reason}"));
        };
        Ended::Exhausted(format!("the program went over jq's limit of {limit}"))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.exit.abort();
    }
}

fn not_a_child() -> Ended {
    Ended::Lost(
        "the child process wrote something else: `main` must print nothing before it runs Paceline".into(),
    )
}

fn command(budget: &Budget) -> io::Result<Command> {
    // This is the running program even after its file is replaced or removed.
    let running = Path::new("/proc/self/exe");
    let mut command = Command::new(if running.exists() { running.into() } else { std::env::current_exe()? });
    command.args([FLAG, budget.name]).env_clear().kill_on_drop(true);
    // By default mimalloc reserves 1 GiB before `main`, which the memory limit could not take back.
    command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // In a group of its own, it does not get the Ctrl-C that asks its parent to finish the jobs in hand.
    #[cfg(unix)]
    command.arg0("paceline-jq").process_group(0);
    #[cfg(windows)]
    command.creation_flags(0x200); // CREATE_NEW_PROCESS_GROUP
    Ok(command)
}
