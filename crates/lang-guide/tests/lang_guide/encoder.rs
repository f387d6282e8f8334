use std::process::Command;
use std::sync::LazyLock;

use candle_core::{Device, Tensor};
use lang_guide::{Error, MiniLm, TextEncoder, Vocabulary, cosine, cosines};
use serde_json::json;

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

/// A BERT with no layers and the words `a` and `b`, and these files besides.
pub fn toy_folder(files: &[(&str, serde_json::Value)]) -> tempfile::TempDir {
    let config = json!({
        "vocab_size": 2, "hidden_size": 4, "num_hidden_layers": 0, "num_attention_heads": 1, "intermediate_size": 4,
        "hidden_act": "gelu", "hidden_dropout_prob": 0, "max_position_embeddings": 8, "type_vocab_size": 1,
        "initializer_range": 0, "layer_norm_eps": 1e-12, "pad_token_id": 0,
    });
    let words = json!({"type": "WordLevel", "vocab": {"a": 0, "b": 1}, "unk_token": "a"});
    let tokenizer = json!({"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": words});
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("1_Pooling")).unwrap();
    for (name, json) in [("config.json", config), ("tokenizer.json", tokenizer)].iter().chain(files) {
        std::fs::write(folder.path().join(name), json.to_string()).unwrap();
    }
    let tensor = |values: &[f32], shape: &[usize]| Tensor::from_slice(values, shape, &Device::Cpu).unwrap();
    let weights = [
        ("word_embeddings.weight", tensor(&[1., 1., -1., -1., 1., -1., 1., -1.], &[2, 4])),
        ("position_embeddings.weight", tensor(&[0.; 32], &[8, 4])),
        ("token_type_embeddings.weight", tensor(&[0.; 4], &[1, 4])),
        ("LayerNorm.weight", tensor(&[1.; 4], &[4])),
        ("LayerNorm.bias", tensor(&[0.; 4], &[4])),
    ];
    let weights = weights.into_iter().map(|(name, tensor)| (format!("embeddings.{name}"), tensor)).collect();
    candle_core::safetensors::save(&weights, folder.path().join("model.safetensors")).unwrap();
    folder
}

fn toy(files: &[(&str, serde_json::Value)]) -> Result<MiniLm, Error> {
    MiniLm::load(toy_folder(files).path().to_str().unwrap(), &Device::Cpu)
}

#[test]
fn an_encoder_pools_as_its_files_say() {
    for (pooling, direction) in [
        (json!({"pooling_mode_mean_tokens": true}), [1., 0., 0., -1.]),
        (json!({"pooling_mode_mean_tokens": false, "pooling_mode_cls_token": true}), [1., 1., -1., -1.]),
        (json!({"pooling_mode": "max"}), [1., 1., 1., -1.]),
    ] {
        let vector = toy(&[("1_Pooling/config.json", pooling)]).unwrap().encode(&["a b"]).unwrap().remove(0);
        assert!(cosine(&vector, &direction) > 0.9999, "{vector:?}");
    }
}

#[test]
fn an_encoder_that_would_be_run_wrongly_is_refused_by_name() {
    for (file, json, cause) in [
        ("config.json", json!({"model_type": "xlm-roberta"}), "xlm-roberta"),
        ("1_Pooling/config.json", json!({"pooling_mode_lasttoken": true}), "lasttoken"),
        ("modules.json", json!([{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}]), "Dense"),
        ("config_sentence_transformers.json", json!({"default_prompt_name": "query"}), "query"),
    ] {
        let error = toy(&[(file, json)]).err().unwrap();
        assert!(matches!(error, Error::BadModel { .. }) && error.to_string().contains(cause), "{error}");
    }
}

/// MiniLM with one more dimension, which holds four fifths of every vector.
struct Narrow;

impl TextEncoder for Narrow {
    fn dim(&self) -> usize {
        ENCODER.dim() + 1
    }

    fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        let narrow = |vector: Vec<f32>| vector.iter().map(|x| x * 0.2f32.sqrt()).chain([0.8f32.sqrt()]).collect();
        Ok(ENCODER.encode(texts)?.into_iter().map(narrow).collect())
    }
}

#[test]
fn one_threshold_suits_an_encoder_that_finds_all_texts_alike() {
    let captions = ["ring the bell", "boil an egg", "no operation"].map(String::from);
    let mut vocabulary = Vocabulary::new(&captions, &Narrow, true).unwrap();
    vocabulary = serde_json::from_value(serde_json::to_value(&vocabulary).unwrap()).unwrap();
    let goal = vocabulary.intern("boil some eggs", &Narrow).unwrap();
    assert_eq!([0, 1, 2].map(|caption| vocabulary.reward(goal, caption, 0.6) > 0.0), [false, true, false]);
    let [other, own, _] = cosines(&Narrow, &["boil some eggs"], &captions).unwrap()[0][..] else { panic!() };
    assert!(other < 0.2 && own > 0.6, "{other}, {own}");
}

#[test]
fn minilm_is_not_centred_even_if_its_captions_are_alike() {
    let captions = ["press button 1", "press button 2"];
    let vocabulary = Vocabulary::new(&captions.map(String::from), &*ENCODER, false).unwrap();
    assert_eq!(vocabulary.embeddings(), ENCODER.encode(&captions).unwrap());
}
