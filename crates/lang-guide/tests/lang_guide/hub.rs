//! Finding and fetching models, against a hub on the loopback interface.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::Device;
use lang_guide::{LocalConfig, LocalModel};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::local::tiny;
use crate::mock::{Mock, Response};

/// Serves a tiny model under any name and revision. If it `stalls`, it never sends the weights.
fn hub(stalls: bool) -> Mock {
    let model = tiny(json!({}));
    Mock::start(move |request| {
        let file = request.path.rsplit('/').next().unwrap();
        if stalls && file == "model.safetensors" && !request.is_head {
            std::thread::sleep(std::time::Duration::from_secs(3600));
        }
        let response =
            fs::read(model.path().join(file)).map_or(Response::status(404, ""), |body| Response::status(200, body));
        let commit = if request.path.contains("/main/") { "a" } else { "b" };
        response.header("etag", &format!("\"{}\"", file.replace('.', ""))).header("x-repo-commit", &commit.repeat(40))
    })
}

/// What `start` runs: environment variables can only be changed safely for a new process.
#[test]
#[ignore = "run by other tests"]
fn report_a_load() {
    let stop = Arc::new(AtomicBool::new(false));
    let raiser = stop.clone();
    lang_guide::on_download(move |download| {
        println!("{download:?}");
        let is_last_before_weights = download.ended && download.file.ends_with("generation_config.json");
        if is_last_before_weights && std::env::var_os("STOP").is_some() {
            let raiser = raiser.clone();
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(300));
                raiser.store(true, Ordering::Relaxed);
            });
        }
    });
    let loaded = LocalModel::load_until(LocalConfig::new(std::env::var("MODEL").unwrap()), &Device::Cpu, stop);
    println!("=> {}", loaded.map_or_else(|error| error.to_string(), |_| "loaded".into()));
}

fn start(hub: &Mock, home: &TempDir, variables: &[(&str, &str)]) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", "--exact", "hub::report_a_load"]).env_clear();
    command.env("HOME", home.path()).env("HF_ENDPOINT", &hub.url).env("MODEL", "some/model");
    command.envs(variables.iter().copied()).stdout(Stdio::piped()).spawn().unwrap()
}

fn printed(child: Child) -> String {
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn processes_on_a_cold_cache_all_load_and_one_downloads_with_progress() {
    let hub = hub(false);
    let home = tempdir().unwrap();
    let children: Vec<Child> = (0..5).map(|_| start(&hub, &home, &[])).collect();
    let outputs: Vec<String> = children.into_iter().map(printed).collect();
    assert!(outputs.iter().all(|output| output.contains("=> loaded")), "{outputs:?}");
    assert_eq!(outputs.iter().filter(|output| output.contains("some/model/model.safetensors")).count(), 1);
}

#[cfg(unix)]
#[test]
fn the_cache_is_where_huggingface_hub_keeps_it() {
    let hub = hub(false);
    for (variable, value, folder) in
        [("HF_HOME", "~/models", "models/hub"), ("HUGGINGFACE_HUB_CACHE", "$HOME/old", "old")]
    {
        let home = tempdir().unwrap();
        assert!(printed(start(&hub, &home, &[(variable, value)])).contains("=> loaded"));
        assert!(home.path().join(folder).join("models--some--model").is_dir(), "{variable}");
    }
}

#[test]
fn a_named_revision_is_fetched_and_kept_apart() {
    let hub = hub(false);
    let home = tempdir().unwrap();
    assert!(printed(start(&hub, &home, &[("MODEL", "some/model@v2")])).contains("=> loaded"));
    assert!(hub.requests().iter().any(|request| request.path == "/some/model/resolve/v2/model.safetensors"));
    let offline = |model| printed(start(&hub, &home, &[("MODEL", model), ("HF_HUB_OFFLINE", "1")]));
    assert!(offline("some/model@v2").contains("=> loaded") && offline("some/model").contains("is missing"));
    assert_ne!(LocalConfig::new("some/model@v2").identity(), LocalConfig::new("some/model").identity());
}

#[test]
fn a_stalled_download_ends_at_its_limit_or_at_a_stop() {
    let hub = hub(true);
    let home = tempdir().unwrap();
    let ended = |variables| printed(start(&hub, &home, variables));
    let stalled = ended(&[("HF_HUB_DOWNLOAD_TIMEOUT", "2")]);
    assert!(stalled.contains("stalled for 2 s"), "{stalled}");
    let stopped = ended(&[("HF_HUB_DOWNLOAD_TIMEOUT", "3600"), ("STOP", "1")]);
    assert!(stopped.contains("=> stopped on request"), "{stopped}");
}
