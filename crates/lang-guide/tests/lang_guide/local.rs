use std::collections::HashMap;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::{DType, Device, Tensor};
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};
use candle_transformers::models::qwen3;
use lang_guide::{ChatModel, Conversation, Error, LocalConfig, LocalModel, Message};
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use tempfile::TempDir;

const VOCABULARY: usize = 96;
const TEMPLATE: &str = "{% for m in messages %}{{ {'system': 'w1', 'user': 'w2', 'assistant': 'w3'}[m.role] }} \
    {{ m['content'].strip() }} {{ eos_token }} {% endfor %}{% if add_generation_prompt %}w3 {% endif %}";

/// A two-layer Llama with random weights, whose token `n` is the word `wn`.
pub fn tiny(changes: Value) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, value: Value| fs::write(folder.path().join(name), value.to_string()).unwrap();
    let mut config = json!({
        "model_type": "llama", "vocab_size": VOCABULARY, "hidden_size": 64, "intermediate_size": 80, "eos_token_id": 0,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 64, "rope_theta": 100.0, "tie_word_embeddings": false,
    });
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    write("config.json", config);
    write("tokenizer_config.json", json!({"chat_template": TEMPLATE, "eos_token": {"content": "w0"}}));
    let vocab: HashMap<String, usize> = (0..VOCABULARY).map(|n| (format!("w{n}"), n)).collect();
    let model = json!({"type": "WordLevel", "vocab": vocab, "unk_token": "w4"});
    write("tokenizer.json", json!({"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}));

    let mut shapes = vec![("model.norm".to_owned(), vec![64])];
    shapes.extend(["model.embed_tokens", "lm_head"].map(|name| (name.into(), vec![VOCABULARY, 64])));
    for layer in 0..2 {
        let matrices =
            [("self_attn.q", 64, 64), ("self_attn.k", 32, 64), ("self_attn.v", 32, 64), ("self_attn.o", 64, 64)];
        let matrices = matrices.into_iter().chain([("mlp.gate", 80, 64), ("mlp.up", 80, 64), ("mlp.down", 64, 80)]);
        shapes.extend(
            matrices.map(|(name, rows, columns)| (format!("model.layers.{layer}.{name}_proj"), vec![rows, columns])),
        );
        shapes.extend(
            ["input", "post_attention"].map(|name| (format!("model.layers.{layer}.{name}_layernorm"), vec![64])),
        );
    }
    for layer in (0..2).filter(|_| changes["model_type"] == "qwen3") {
        shapes.extend(["q", "k"].map(|name| (format!("model.layers.{layer}.self_attn.{name}_norm"), vec![16])));
    }
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    let random = |(name, shape): (String, Vec<usize>)| {
        let mean = if shape.len() == 1 { 1.0 } else { 0.0 };
        let values = (0..shape.iter().product()).map(|_: usize| mean + rng.random_range(-0.3..0.3f32)).collect();
        (name + ".weight", Tensor::from_vec(values, shape, &Device::Cpu).unwrap())
    };
    let weights: HashMap<String, Tensor> = shapes.into_iter().map(random).collect();
    candle_core::safetensors::save(&weights, folder.path().join("model.safetensors")).unwrap();
    folder
}

fn try_load(folder: &TempDir, temperature: f64, seed: u64) -> Result<LocalModel, Error> {
    let mut config = LocalConfig::new(folder.path().to_str().unwrap());
    config.max_tokens = 6;
    config.temperature = temperature;
    config.seed = seed;
    LocalModel::load(config, &Device::Cpu)
}

fn load(folder: &TempDir) -> LocalModel {
    try_load(folder, 0.0, 0).unwrap()
}

/// The log-probabilities of the next token, by candle-transformers' Llama with no cache.
fn reference(folder: &TempDir, tokens: &[u32]) -> Vec<f32> {
    let config: LlamaConfig = serde_json::from_slice(&fs::read(folder.path().join("config.json")).unwrap()).unwrap();
    let config = config.into_config(false);
    let weights = candle_core::safetensors::load(folder.path().join("model.safetensors"), &Device::Cpu).unwrap();
    let model = Llama::load(candle_nn::VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu), &config).unwrap();
    let mut cache = Cache::new(false, DType::F32, &config, &Device::Cpu).unwrap();
    let logits =
        model.forward(&Tensor::new(tokens, &Device::Cpu).unwrap().unsqueeze(0).unwrap(), 0, &mut cache).unwrap();
    candle_nn::ops::log_softmax(&logits, 1).unwrap().to_vec2().unwrap().remove(0)
}

fn ask(question: &str) -> Conversation {
    Conversation::new(vec![Message::system("w10 w11 w12")], question)
}

/// A conversation with a follow-up, and its tokens.
fn followed_up() -> (Conversation, Vec<u32>) {
    let mut conversation = ask("w20 w21");
    conversation.turns.extend([Message::assistant("w30"), Message::user(" w40 w41 ")]);
    (conversation, vec![1, 10, 11, 12, 0, 2, 20, 21, 0, 3, 30, 0, 2, 40, 41, 0, 3])
}

#[test]
fn greedy_replies_agree_with_the_reference_model() {
    let folder = tiny(json!({}));
    let (conversation, mut tokens) = followed_up();
    let reply = load(&folder).complete(&[conversation]).remove(0).unwrap();
    assert_eq!((reply.usage.prompt_tokens, reply.usage.completion_tokens), (17, 6));
    for word in reply.text.split(' ') {
        let next = reference(&folder, &tokens);
        tokens.push((0..VOCABULARY).max_by(|&a, &b| next[a].total_cmp(&next[b])).unwrap() as u32);
        assert_eq!(word, format!("w{}", tokens.last().unwrap()));
    }
}

#[test]
fn likelihoods_agree_with_the_reference_model() {
    let llama3 = json!({"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 32});
    for folder in [tiny(json!({})), tiny(json!({"rope_scaling": llama3}))] {
        let (conversation, tokens) = followed_up();
        let first = reference(&folder, &tokens);
        let expected = [first[50] + reference(&folder, &[&tokens[..], &[50]].concat())[51], first[60]];
        let ranking = load(&folder).rank(&conversation, &["w50 w51", "w60"]).unwrap();
        for (score, expected) in ranking.scores.iter().zip(expected) {
            assert!((score - f64::from(expected)).abs() < 1e-3, "{score} is not {expected}");
        }
    }
}

#[test]
fn qwen3_agrees_with_the_reference_model() {
    let folder = tiny(json!({"model_type": "qwen3", "head_dim": 16, "attention_bias": false, "hidden_act": "silu",
        "max_window_layers": 2, "use_sliding_window": false}));
    let config = serde_json::from_slice(&fs::read(folder.path().join("config.json")).unwrap()).unwrap();
    let weights = candle_core::safetensors::load(folder.path().join("model.safetensors"), &Device::Cpu).unwrap();
    let weights = candle_nn::VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu);
    let (conversation, tokens) = followed_up();
    let tokens = Tensor::new(tokens, &Device::Cpu).unwrap().unsqueeze(0).unwrap();
    let logits = qwen3::ModelForCausalLM::new(&config, weights).unwrap().forward(&tokens, 0).unwrap();
    let expected: Vec<f32> = candle_nn::ops::log_softmax(&logits.flatten_all().unwrap(), 0).unwrap().to_vec1().unwrap();
    let score = load(&folder).rank(&conversation, &["w50"]).unwrap().scores[0];
    assert!((score - f64::from(expected[50])).abs() < 1e-3, "{score} is not {}", expected[50]);
}

#[test]
fn smollm3_leaves_out_rope_in_the_layers_that_it_lists() {
    let score = |changes: Value| load(&tiny(changes)).rank(&ask("w20"), &["w50"]).unwrap().scores[0];
    let smol = |layers: [u8; 2], theta: f64| {
        score(json!({"model_type": "smollm3", "no_rope_layers": layers, "rope_theta": theta}))
    };
    assert_eq!(smol([1, 1], 100.0), score(json!({})));
    assert_eq!(smol([0, 0], 100.0), smol([0, 0], 7.0));
    assert_ne!(smol([1, 0], 100.0), smol([0, 1], 100.0));
    assert_eq!(smol([1, 0], 100.0), score(json!({"model_type": "smollm3", "no_rope_layer_interval": 2})));
}

#[test]
fn neither_the_batch_nor_earlier_calls_change_a_bit() {
    let folder = tiny(json!({}));
    let (conversation, _) = followed_up();
    let mut fresh = load(&folder);
    let alone = fresh.rank(&conversation, &["w50 w51"]).unwrap().scores[0];
    let reply = fresh.complete(std::slice::from_ref(&conversation)).remove(0).unwrap();

    let mut busy = load(&folder);
    let other_preamble = Conversation::new(vec![], "w70");
    busy.complete(&[ask("w60 w61 w62 w63 w64"), ask("w20 w21"), other_preamble.clone()]);
    assert_eq!(busy.complete(&[other_preamble, conversation.clone(), ask("w9")]).remove(1).unwrap(), reply);
    assert_eq!(busy.rank(&conversation, &["w7 w8 w9 w5 w6 w7 w8 w9", "w50 w51"]).unwrap().scores[1], alone);
}

#[test]
fn sampling_follows_the_seed() {
    let folder = tiny(json!({}));
    let sample = |seed, before: &[Conversation]| {
        let replies = try_load(&folder, 1.5, seed).unwrap().complete(&[before, &[ask("w20")]].concat());
        replies.last().unwrap().clone().unwrap().text
    };
    assert_eq!(sample(1, &[]), sample(1, &[ask("w21")]));
    assert_ne!(sample(1, &[]), sample(2, &[]));
}

#[test]
fn a_prompt_beyond_the_context_fails_alone() {
    let replies = load(&tiny(json!({}))).complete(&[ask(&"w20 ".repeat(60)), ask("w20")]);
    assert!(replies[0].as_ref().unwrap_err().to_string().contains("exceed the 64") && replies[1].is_ok());
}

#[test]
fn a_stop_ends_reading_and_leaves_the_model_whole() {
    let folder = tiny(json!({}));
    let flag = Arc::new(AtomicBool::new(true));
    let mut model = load(&folder);
    model.stop_on(flag.clone());
    assert!(matches!(model.complete(&[ask("w20")])[..], [Err(Error::Stopped)]));
    assert!(matches!(model.rank(&ask("w20"), &["w50"]), Err(Error::Stopped)));
    flag.store(false, Ordering::Relaxed);
    let reply = |model: &mut LocalModel| model.complete(&[ask("w20")]).remove(0).unwrap();
    assert_eq!(reply(&mut model), reply(&mut load(&folder)));
}

#[test]
fn shards_load_like_one_file() {
    let folder = tiny(json!({}));
    let whole = load(&folder).complete(&[ask("w20")]).remove(0).unwrap();
    let path = folder.path().join("model.safetensors");
    let mut index = HashMap::new();
    for (name, tensor) in candle_core::safetensors::load(&path, &Device::Cpu).unwrap() {
        tensor.save_safetensors(&name, folder.path().join(&name)).unwrap();
        index.insert(name.clone(), name);
    }
    fs::remove_file(path).unwrap();
    fs::write(folder.path().join("model.safetensors.index.json"), json!({"weight_map": index}).to_string()).unwrap();
    assert_eq!(load(&folder).complete(&[ask("w20")]).remove(0).unwrap(), whole);
}

#[test]
fn an_unusable_model_is_an_error_that_says_why() {
    let overwritten = |file: &str, text: &str| {
        let folder = tiny(json!({}));
        fs::write(folder.path().join(file), text).unwrap();
        folder
    };
    for (folder, reason) in [
        (tiny(json!({"model_type": "bert"})), "model_type is \"bert\""),
        (tiny(json!({"num_attention_heads": 0})), "heads"),
        (tiny(json!({"num_hidden_layers": 3})), "lack model.layers.2"),
        (tiny(json!({"intermediate_size": 81})), "[80, 64], not [81, 64]"),
        (tiny(json!({"rope_scaling": {"type": "yarn"}})), "yarn"),
        (tiny(json!({"rope_scaling": {"type": "llama3"}})), "lacks a factor"),
        (tiny(json!({"hidden_act": "gelu"})), "hidden_act"),
        (tiny(json!({"partial_rotary_factor": 0.5})), "partial_rotary_factor"),
        (tiny(json!({"num_hidden_layers": 1})), "has the weight model.layers.1"),
        (overwritten("chat_template.jinja", "{{ raise_exception('never') }}"), "never"),
        (overwritten("tokenizer_config.json", "{}"), "no chat template"),
        (overwritten("model.safetensors", "cut short"), "model.safetensors"),
    ] {
        let error = try_load(&folder, 0.0, 0).err().unwrap();
        assert!(matches!(error, Error::BadModel { .. }) && error.to_string().contains(reason), "{error}");
    }
}

fn reply(folder: &TempDir, conversation: Conversation) -> lang_guide::Reply {
    load(folder).complete(&[conversation]).remove(0).unwrap()
}

fn with_template(template: &str) -> TempDir {
    let folder = tiny(json!({}));
    fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
    folder
}

#[test]
fn the_template_file_wins_and_may_use_what_transformers_adds() {
    let template = "w{{ strftime_now('%y') }} {% if tools is not none or tools is iterable %}w9{% endif %}\
        {%- generation %}{{ messages[-1].content }} {{ messages[0].content }}{% endgeneration -%}";
    assert_eq!(
        reply(&with_template(template), ask("w20")),
        reply(&with_template("w24 w20 w10 w11 w12 {# #}{{ messages[0].content if false }}"), ask("w20"))
    );
}

#[test]
fn instructions_join_the_question_if_the_template_refuses_or_drops_a_system_turn() {
    let folded = reply(&tiny(json!({})), Conversation::new(vec![], "w10 w11 w12 w20"));
    let refusing =
        format!("{{% if messages[0].role == 'system' %}}{{{{ raise_exception('no') }}}}{{% endif %}}{TEMPLATE}");
    let dropping = TEMPLATE.replace("in messages", "in messages if m.role != 'system'");
    for template in [refusing, dropping] {
        assert_eq!(reply(&with_template(&template), ask("w20")), folded);
    }
}

#[test]
fn settings_that_change_nothing_are_accepted_and_those_that_do_are_honoured() {
    let score = |changes: Value| load(&tiny(changes)).rank(&ask("w20"), &["w50"]).unwrap().scores[0];
    let plain = score(json!({}));
    assert_eq!(score(json!({"model_type": "qwen2", "sliding_window": 4, "use_sliding_window": false})), plain);
    let moved = score(json!({"rope_scaling": null, "rope_parameters": {"rope_type": "default", "rope_theta": 7.0}}));
    assert_eq!(moved, score(json!({"rope_theta": 7.0})));
    assert_ne!(moved, plain);
    assert_ne!(score(json!({"tie_word_embeddings": true})), plain);
}

#[test]
fn an_end_token_in_the_generation_config_ends_the_reply() {
    let folder = tiny(json!({}));
    let whole = reply(&folder, ask("w20")).text;
    let words: Vec<&str> = whole.split(' ').collect();
    let end = words.iter().position(|word| *word != words[0]).unwrap();
    let config = json!({"eos_token_id": [0, words[end][1..].parse::<u32>().unwrap()]});
    fs::write(folder.path().join("generation_config.json"), config.to_string()).unwrap();
    assert_eq!(reply(&folder, ask("w20")).text, words[..end].join(" "));
}

#[test]
fn a_real_model_stops_when_told_and_prefers_the_truth() {
    let mut config = LocalConfig::new("HuggingFaceTB/SmolLM2-135M-Instruct");
    config.max_tokens = 8;
    config.stop = vec![".".into()];
    config.reply_start = "The capital of France is".into();
    let mut model = LocalModel::load(config, &Device::Cpu).unwrap();
    let conversation = Conversation::new(vec![Message::system("Be brief.")], "What is the capital of France?");
    let reply = model.complete(std::slice::from_ref(&conversation)).remove(0).unwrap();
    assert_eq!((reply.text.as_str(), reply.usage.completion_tokens), ("The capital of France is Paris", 2));
    assert_eq!(model.rank(&conversation, &["Rome", "Paris", "a spoon"]).unwrap().order()[0], 1);
}
