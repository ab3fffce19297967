//! Real children. This has its own `main`, since a child is the same executable.

use std::{fs, time::Duration};

use paceline_env::Env;
use paceline_jq::{Call, Error, LARGEST_INPUT};
use tokio::time::{Instant, sleep, timeout};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ENDLESS: &str = "def f: f; f";

fn main() {
    paceline_jq::serve_if_child();
    if !cfg!(target_os = "linux") || std::env::args().any(|argument| argument == "--list") {
        return;
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        answers_and_errors_cross_the_pipe().await;
        a_cancelled_call_ends_its_child().await;
        the_largest_ordinary_replies_fit().await;
        memory_and_stack_are_limited().await;
        offenders_keep_nobody_waiting().await;
    });
}

async fn run(owner: &str, program: &str, input: &str) -> Result<String, Error> {
    let call = Call { owner, programs: &[program], input: input.as_bytes(), sent: "7" };
    paceline_jq::run(&Env::real(), call).await.map(|mut outputs| outputs.remove(0))
}

async fn assert_over(limit: &str, owner: &str, program: &str) {
    let result = run(owner, program, "1").await;
    assert!(matches!(&result, Err(Error::OverLimit(text)) if text.contains(limit)), "{program}: {result:?}");
}

async fn answers_and_errors_cross_the_pipe() {
    assert_eq!(run("t", ".[], $sent", "[1.10]").await.unwrap(), "1.10\n7\n");
    assert_eq!(run("t", ".", "<html>").await, Err(Error::NotJson));
    assert_eq!(run("t", "error", r#""why""#).await, Err(Error::Failed("why".into())));
}

async fn a_cancelled_call_ends_its_child() {
    assert!(timeout(Duration::from_millis(100), run("t", ENDLESS, "1")).await.is_err());
    let start = Instant::now();
    while !fs::read_to_string("/proc/thread-self/children").unwrap_or_default().is_empty() {
        assert!(start.elapsed() < Duration::from_secs(30), "a child is left");
        sleep(Duration::from_millis(20)).await;
    }
    assert_eq!(run("t", ".", "2").await.unwrap(), "2\n");
}

async fn the_largest_ordinary_replies_fit() {
    for (point, program) in [
        (r#"[1700000000,"1234.5678"]"#, ".[] | {to: .[0], labels: {job: \"api\"}, value: .[1]}"),
        (
            r#"{"t":1700000000,"model":"large","in":12,"out":3.5}"#,
            "map({from: .t, labels: {model}, values: {out}})[]",
        ),
    ] {
        let count = LARGEST_INPUT / (point.len() + 1) - 1;
        let reply = format!("[{}]", vec![point; count].join(","));
        assert_eq!(run("t", program, &reply).await.unwrap().lines().count(), count);
    }
}

async fn memory_and_stack_are_limited() {
    assert_over("memory", "a", r#""x" * 500000000 | length"#).await;
    assert_over("memory", "b", r#"[range(1000) | "x" * 1000000] | length"#).await;
    assert_over("depth", "c", "def f: 1 + f; f").await;
}

/// The three owners have each exhausted a child before.
async fn offenders_keep_nobody_waiting() {
    let runaway = |owner| assert_over("CPU time", owner, ENDLESS);
    let mut runaways = Box::pin(async {
        tokio::select! { () = runaway("a") => {}, () = runaway("b") => {}, () = runaway("c") => {} }
    });
    let calm = async {
        sleep(Duration::from_secs(2)).await;
        run("calm", ".", "1").await.unwrap();
        run("calm", "length", &format!("\"{}\"", "x".repeat(2_000_000))).await.unwrap();
    };
    tokio::select! {
        () = &mut runaways => panic!("the calm tenant waited for a runaway program"),
        () = calm => runaways.await,
    }
}
