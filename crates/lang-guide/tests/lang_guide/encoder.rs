use std::process::Command;
use std::sync::LazyLock;

use candle_core::Device;
use lang_guide::{Error, MiniLm, TextEncoder, cosine};

use crate::mock::{Mock, Response};

static ENCODER: LazyLock<MiniLm> = LazyLock::new(|| MiniLm::load(MiniLm::DEFAULT, &Device::Cpu).unwrap());

#[test]
fn minilm_gives_the_reference_values() {
    let vectors = ENCODER.encode(&["collect wood", "defeat zombie"]).unwrap();
    assert_eq!((ENCODER.dim(), vectors[0].len()), (384, 384));
    for (value, expected) in vectors[0].iter().zip([0.00311, 0.01715, 0.00615, -0.00254]) {
        assert!((value - expected).abs() < 2e-5, "{value} is not {expected}");
    }
    assert!((cosine(&vectors[0], &vectors[1]) - 0.180).abs() < 1e-3);
    assert!((vectors[1].iter().map(|x| x * x).sum::<f32>() - 1.0).abs() < 1e-5);
}

#[test]
fn a_text_has_the_same_bits_alone_and_in_a_batch() {
    let batch = ENCODER.encode(&["", "make an iron pickaxe at the table", "collect wood"]).unwrap();
    assert_eq!(batch[2], ENCODER.encode(&["collect wood"]).unwrap()[0]);
}

#[test]
fn a_text_is_cut_at_256_tokens() {
    let after = |words: usize, last: &str| ENCODER.encode(&[&("wood ".repeat(words) + last)]).unwrap();
    assert_ne!(after(253, "cow"), after(253, "zombie"));
    assert_eq!(after(254, "cow"), after(2_000_000, "zombie"));
}

#[test]
fn a_folder_without_the_files_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = MiniLm::load(folder.path().to_str().unwrap(), &Device::Cpu).err().unwrap();
    assert!(matches!(error, Error::MissingModel { .. }) && error.to_string().contains("has no config.json"), "{error}");
    let error = MiniLm::load("./no/such/folder", &Device::Cpu).err().unwrap();
    assert!(error.is_input() && error.to_string().contains("neither a folder nor a hub name"), "{error}");
}

/// What `in_a_process_with` runs: environment variables can only be changed safely for a new process.
#[test]
#[ignore = "run by other tests"]
fn report_an_embedding() {
    match MiniLm::load(MiniLm::DEFAULT, &Device::Cpu) {
        Ok(encoder) => println!("=> {:?}", encoder.encode(&["collect wood", &"place a table ".repeat(30)]).unwrap()),
        Err(error) => println!("=> {error}"),
    }
}

fn in_a_process_with(variables: &[(&str, &str)]) -> String {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "--exact", "encoder::report_an_embedding"])
        .env_remove("HF_HUB_OFFLINE")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap().lines().find_map(|line| line.split_once("=> ")).unwrap().1.to_owned()
}

#[test]
fn a_cached_model_needs_no_request_and_ignores_the_thread_count() {
    LazyLock::force(&ENCODER);
    let hub = Mock::start(|_| Response::status(500, ""));
    let with_threads = |count| {
        in_a_process_with(&[("HF_ENDPOINT", &hub.url), ("RAYON_NUM_THREADS", count), ("CANDLE_NUM_THREADS", count)])
    };
    let vectors = with_threads("1");
    assert!(vectors.starts_with("[[0.0031"), "{vectors}");
    assert_eq!(vectors, with_threads("3"));
    assert_eq!(hub.requests().len(), 0);
}

#[test]
fn a_missing_model_is_named_with_the_way_out() {
    let cache = tempfile::tempdir().unwrap();
    let hub = Mock::start(|_| Response::hang_up());
    let variables = [("HF_HUB_CACHE", cache.path().to_str().unwrap()), ("HF_ENDPOINT", &hub.url)];

    let offline = in_a_process_with(&[&variables[..], &[("HF_HUB_OFFLINE", "yes")]].concat());
    assert!(offline.contains("HF_HUB_OFFLINE is set") && hub.requests().is_empty(), "{offline}");
    let message = in_a_process_with(&variables);
    assert!(message.contains(MiniLm::DEFAULT) && message.contains("Give a folder"), "{message}");
}
