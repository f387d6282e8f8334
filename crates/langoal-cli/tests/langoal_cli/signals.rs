//! A signal ends every command, whatever it is waiting for.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;
use tempfile::tempdir;

use crate::program::{fails, langoal};
use crate::sweep::{sweep, with_file};
use crate::trained::{Running, train};

/// The URL of a server that never answers, and whether it has been asked.
fn stalled_server() -> (String, impl Fn() -> bool) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let asked = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&asked);
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for stream in listener.incoming() {
            open.push(stream);
            flag.store(true, Ordering::SeqCst);
        }
    });
    (url, move || asked.load(Ordering::SeqCst))
}

/// A command that ignored the signal would wait for a day.
#[test]
fn a_stalled_server_holds_up_no_command() {
    let dir = with_file("agents = ['ellm']\n[set]\nobs = 'symbolic'\nguide = { kind = 'openai', model = 'mock' }");
    let patient = "--set guide.timeout=86400";
    let commands: [&dyn Fn(&str) -> Command; 3] = [
        &|url| train(Path::new("run"), &format!("--agent ellm --guide openai --llm-model m --llm-url {url} {patient}")),
        &|url| sweep(dir.path(), &["--set", "guide.timeout=86400", "--set", &format!("guide.url={url}")]),
        &|url| {
            let mut audit = langoal();
            audit.args(["audit", "--guide", "openai", "--llm-model", "m", "--states", "1", "--llm-url", url]);
            audit
        },
    ];
    for command in commands {
        let (url, asked) = stalled_server();
        let output = Running::when(command(&url).current_dir(dir.path()), asked).stop(Signal::SIGTERM);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && !stderr.contains("timed out"), "{stderr}");
    }
}

#[test]
fn an_update_that_outlasts_the_grace_is_left() {
    let dir = tempdir().unwrap();
    let many_epochs = "--set train.envs=256 --set train.rollout=64 --set train.real.epochs=64";
    let large = "--set train.real.minibatches=4096 --set policy.worker.hidden=1024 --set policy.worker.layers=4";
    let mut command = train(dir.path(), &format!("--agent ppo --steps 1e9 {many_epochs} {large}"));
    // Nothing outside shows that the rollout has ended, so a signal that came during it is tried again later.
    let left = [1, 4, 16].into_iter().any(|seconds| {
        let running = Running::when(command.env("LANGOAL_GRACE", "1"), || dir.path().join("config.toml").exists());
        std::thread::sleep(std::time::Duration::from_secs(seconds));
        let output = running.stop(Signal::SIGINT);
        String::from_utf8_lossy(&output.stderr).contains("not done 1 s after the signal")
            && output.status.code() == Some(1)
    });
    assert!(left);
    assert!(fails(command.env("LANGOAL_GRACE", "soon"), 2).contains("LANGOAL_GRACE"));
}
