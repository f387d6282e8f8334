//! Finding and fetching models, against a hub on the loopback interface.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::Device;
use lang_guide::{LocalConfig, LocalModel, MiniLm, TextEncoder};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::encoder::toy_folder;
use crate::local::tiny;
use crate::mock::{Mock, Request, Response};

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
    lang_guide::on_download(|download| println!("{download:?}"));
    if std::env::var_os("STOP").is_some() {
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            raiser.store(true, Ordering::Relaxed);
        });
    }
    if std::env::var_os("ENCODER").is_some() {
        let embedded = MiniLm::load("some/model", &Device::Cpu).and_then(|encoder| encoder.encode(&["a b"]));
        return println!("=> {}", embedded.map_or_else(|error| error.to_string(), |vectors| format!("{vectors:.1?}")));
    }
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
    let stopped = ended(&[("HF_HUB_DOWNLOAD_TIMEOUT", "60"), ("STOP", "1")]);
    assert!(stopped.contains("=> stopped on request"), "{stopped}");
}

/// The part of a file of `model` that `request` asks for.
fn served(model: &TempDir, request: &Request) -> Option<Vec<u8>> {
    let file = request.path.split_once("/resolve/")?.1.split_once('/')?.1;
    Some(fs::read(model.path().join(file)).ok()?[request.from..].to_vec())
}

fn reply(request: &Request, body: Option<Vec<u8>>) -> Response {
    let status = if request.from > 0 { 206 } else { 200 };
    body.map_or(Response::status(404, ""), |body| Response::status(status, body)).header("x-repo-commit", "abc")
}

#[test]
fn a_file_that_is_cut_short_is_resumed_and_never_kept_as_whole() {
    for has_length in [true, false] {
        let model = tiny(json!({}));
        let hub = Mock::start(move |request| {
            let mut body = served(&model, request);
            // Each reply brings under a fifth of the weights, so one load is not enough.
            body.iter_mut().filter(|_| !request.is_head).for_each(|body| body.truncate(40_000));
            if has_length { reply(request, body) } else { reply(request, body).without_length() }
        });
        let home = tempdir().unwrap();
        let load = || printed(start(&hub, &home, &[]));
        assert!(load().contains("not whole after 200000 bytes"));
        assert!(load().contains("=> loaded"));
        let starts = hub.requests().into_iter().filter(|own| !own.is_head && own.path.ends_with(".safetensors"));
        assert!(starts.enumerate().all(|(index, request)| request.from == index * 40_000));
    }
}

#[test]
fn a_cached_file_that_is_cut_short_is_fetched_again() {
    let hub = hub(false);
    let home = tempdir().unwrap();
    let snapshot = home.path().join(".cache/huggingface/hub/models--some--model/snapshots").join("a".repeat(40));
    assert!(printed(start(&hub, &home, &[])).contains("=> loaded"));
    for file in ["model.safetensors", "tokenizer.json"] {
        fs::File::options().write(true).open(snapshot.join(file)).unwrap().set_len(500).unwrap();
    }
    assert!(printed(start(&hub, &home, &[])).contains("=> loaded"));
}

#[test]
fn a_cached_encoder_gets_its_pooling_or_is_refused() {
    let model = toy_folder(&[("1_Pooling/config.json", json!({"pooling_mode_cls_token": true}))]);
    let home = tempdir().unwrap();
    let cache = home.path().join(".cache/huggingface/hub/models--some--model");
    for folder in ["refs", "snapshots/abc"] {
        fs::create_dir_all(cache.join(folder)).unwrap();
    }
    fs::write(cache.join("refs/main"), "abc").unwrap();
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        fs::copy(model.path().join(file), cache.join("snapshots/abc").join(file)).unwrap();
    }
    let hub = Mock::start(move |request| reply(request, served(&model, request)));
    let embed = |offline| printed(start(&hub, &home, &[("ENCODER", "1"), ("HF_HUB_OFFLINE", offline)]));
    assert!(embed("1").contains("no whole modules.json"));
    for offline in ["0", "1"] {
        assert!(embed(offline).contains("=> [[0.5, 0.5, -0.5, -0.5]]"));
    }
    // The cache remembers which files are absent too.
    let requests = hub.requests().len();
    embed("0");
    assert_eq!(hub.requests().len(), requests);
}

#[test]
fn a_renamed_model_comes_from_a_busy_hub_and_its_store_gets_no_token() {
    let model = tiny(json!({}));
    let store = Mock::start(move |request| {
        served(&model, request).map_or(Response::hang_up(), |body| Response::status(200, body))
    });
    let store_url = store.url.replace("127.0.0.1", "localhost");
    let hub = Mock::start(move |request| match request.path.strip_prefix("/some/model") {
        _ if request.authorization.as_deref() != Some("Bearer hf_stored") => Response::status(401, ""),
        _ if request.index % 7 == 0 => Response::status(429, "").header("retry-after", "0"),
        Some(rest) => Response::status(307, "").header("location", &format!("/new/name{rest}")),
        None if ["/config.json", "/tokenizer", "/model."].iter().any(|file| request.path.contains(file)) => {
            Response::status(302, "")
                .header("location", &format!("{store_url}{}", request.path))
                .header("x-repo-commit", "abc")
        }
        None => Response::status(404, ""),
    });
    let home = tempdir().unwrap();
    fs::create_dir_all(home.path().join(".cache/huggingface")).unwrap();
    fs::write(home.path().join(".cache/huggingface/token"), "hf_stored\n").unwrap();
    let said = printed(start(&hub, &home, &[("HF_HUB_CACHE", "~/far/away")]));
    assert!(said.contains("=> loaded"), "{said}");
    assert!(store.requests().iter().all(|request| request.authorization.is_none()));
}
