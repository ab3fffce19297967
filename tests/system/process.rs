//! What a process does with the pipes and the limits that it is given.

use crate::harness::*;

/// Opens descriptor 4 on a pipe whose reader has gone already, which `| head` would leave to chance.
const CLOSED_PIPE: &str = "mkfifo pipe.$$; exec 3<>pipe.$$ 4>pipe.$$ 3<&-";

/// One of our programs, which takes the place of a shell that has run `prelude`.
fn after(rig: &Rig, prelude: &str, program: Program) -> Launch {
    rig.external("sh")
        .args(["-ec", &format!(r#"{prelude}; exec "$0" "$@""#)])
        .args([program.path()])
        .env("PACELINE_CONFIG", rig.config_path())
        .env("PACELINE_URL", rig.api_port.url())
        .env("PACELINE_TOKEN", OPERATOR_TOKEN)
}

async fn service_after(rig: &Rig, prelude: &str, program: Program) -> (Process, Port) {
    let port = Port::reserve();
    let mut process = after(rig, prelude, program).line(&format!("--metrics-listen {port}")).spawn();
    process.serves(&format!("{}/readyz", port.url())).await;
    (process, port)
}

#[tokio::test]
async fn a_closed_pipe_changes_no_exit_status() {
    let rig = Rig::with_tenants(&["acme"]).await;
    let closed = format!("{CLOSED_PIPE}; exec >&4 2>&4");
    let mut services = Vec::new();
    for program in [Program::Api, Program::Scheduler, Program::SlotWorker, Program::RoomWorker] {
        assert_eq!(after(&rig, &closed, program).line("--help").run().await.code, Some(0));
        services.push(service_after(&rig, &closed, program).await);
    }
    let range = "--tenant acme --from 2025-12-03T10:23 --to 2025-12-03T10:24";
    for (line, codes) in [
        ("--help".to_owned(), &[0][..]),
        ("--version".into(), &[0]),
        ("completions bash".into(), &[0]),
        ("no-such-command".into(), &[2]),
        ("setup".into(), &[0]),
        ("check".into(), &[0]),
        ("check --config absent.toml".into(), &[2]),
        ("status".into(), &[0, 1]),
        ("status --json".into(), &[0, 1]),
        (format!("gaps {range} --json"), &[1]),
        (format!("publish slots {range}"), &[0]),
        (format!("export {range} --series {SERIES}"), &[0]),
        ("dead list --tenant nobody --since -1h".into(), &[0]),
        ("pause --tenant nobody".into(), &[2]),
    ] {
        let output = after(&rig, &closed, Program::Cli).line(&line).run().await;
        assert!(
            output.code.is_some_and(|code| codes.contains(&code)),
            "`{line}` ended with {:?}",
            output.code
        );
    }
    rig.stored("acme", 12).await;

    let port = Port::reserve();
    let dev = after(&rig, &closed, Program::Cli).without_env("PACELINE_CONFIG");
    let mut dev = dev.line(&format!("dev --listen {port}")).spawn();
    dev.serves(&format!("{}/readyz", port.url())).await;
    services.push((dev, port));
    for (service, _) in &mut services {
        assert!(service.terminate().await.success());
    }
}

#[tokio::test]
async fn a_log_that_nobody_reads_stalls_no_job_and_loses_no_line() {
    // Their lines are more than a pipe holds.
    const JOBS: usize = 600;
    let rig = Rig::with_tenants(&["acme"]).await;
    let (mut worker, _port) = service_after(&rig, "mkfifo log; exec 2<>log", Program::SlotWorker).await;
    rig.amqp().await.publish_slots("acme", slots(JOBS as i32)).await;
    rig.stored("acme", JOBS).await;

    let mut reader = rig.external("cat").line("log").spawn();
    eventually("the log is being read", async || !reader.stdout().is_empty()).await;
    assert!(worker.terminate().await.success());
    reader.exited().await;
    let log = reader.stdout();
    assert!(log.len() > 1 << 16 && log.ends_with("stopped\n"), "{} bytes", log.len());
    assert_eq!(log.matches("outcome=done").count(), JOBS);
}

#[tokio::test]
async fn the_limit_on_open_files_is_raised_and_running_out_is_no_broken_edit() {
    const HARD_LIMIT: usize = 200;
    let rig = Rig::with_tenants(&["acme"]).await;
    let limits = format!("ulimit -S -n 64; ulimit -H -n {HARD_LIMIT}");
    let (worker, _port) = service_after(&rig, &limits, Program::SlotWorker).await;
    let prlimit = async |arguments: &[&str]| {
        let mut command = tokio::process::Command::new("prlimit");
        let output =
            command.args(["--pid", &worker.id().to_string()]).args(arguments).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(prlimit(&["--nofile", "--output=SOFT", "--noheadings"]).await.trim(), HARD_LIMIT.to_string());

    // The listeners cap their connections below the limit, so only lowering it makes the process run out.
    prlimit(&["--nofile=3:"]).await;
    worker.logs("too many files are open").await;
    rig.add_tenant("globex");
    prlimit(&[&format!("--nofile={HARD_LIMIT}:")]).await;
    worker.logs("reloaded the config").await;
    assert!(!worker.log().contains("config is broken"), "{}", worker.log());
}
