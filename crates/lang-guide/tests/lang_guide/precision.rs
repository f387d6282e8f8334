//! Local models in fewer bits, and from GGUF files.

use std::fs::{self, File};
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use lang_guide::{ChatModel, Conversation, LocalConfig, LocalModel};
use serde_json::json;

use crate::local::tiny;

/// The log-likelihoods of two answers.
fn scores(model: &Path, bits: u8, [question, first, second]: [&str; 3]) -> lang_guide::Result<Vec<f64>> {
    let mut config = LocalConfig::new(model.to_str().unwrap());
    config.bits = bits;
    Ok(LocalModel::load(config, &Device::Cpu)?.rank(&Conversation::new(vec![], question), &[first, second])?.scores)
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn fewer_bits_round_the_likelihoods_and_keep_their_answers_apart() {
    let folder = tiny(json!({}));
    let [full, half, byte] =
        [32, 16, 8].map(|bits| scores(folder.path(), bits, ["w20 w21", "w50 w51", "w60"]).unwrap());
    let [half, byte] = [half, byte].map(|scores| distance(&scores, &full));
    assert!(0.0 < half && half < 0.01 && half < byte && byte < 0.3, "{half}, {byte}");
    let mut config = LocalConfig::new("some/model");
    let identity = config.identity();
    config.bits = 8;
    assert_ne!(config.identity(), identity);
    assert!(scores(folder.path(), 4, ["w1"; 3]).unwrap_err().to_string().contains("32, 16 or 8"));
}

/// Writes the model in `folder` as llama.cpp's converter does, and gives both a tokenizer of single letters.
fn convert(folder: &Path, file: &Path, dtype: GgmlDType, changes: &[(&str, Value)]) {
    let tokens: Vec<String> = ('!'..='~').chain(['Ġ', 'Ċ']).map(String::from).collect();
    let template = "{% for m in messages %}{{ m.content }}{% endfor %}";
    let vocab: serde_json::Map<_, _> = tokens.iter().cloned().zip((0..).map(|id: u32| id.into())).collect();
    let level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    let tokenizer = json!({"pre_tokenizer": level, "model": {"type": "BPE", "vocab": vocab, "merges": []}});
    fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    fs::write(folder.join("tokenizer_config.json"), json!({"chat_template": template}).to_string()).unwrap();

    let text = |text: &str| Value::String(text.into());
    let metadata = [
        ("general.architecture", text("llama")),
        ("llama.embedding_length", Value::U32(64)),
        ("llama.feed_forward_length", Value::U32(80)),
        ("llama.block_count", Value::U32(2)),
        ("llama.attention.head_count", Value::U32(4)),
        ("llama.attention.head_count_kv", Value::U32(2)),
        ("llama.context_length", Value::U32(64)),
        ("llama.attention.layer_norm_rms_epsilon", Value::F32(1e-5)),
        ("llama.rope.freq_base", Value::F32(100.0)),
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.pre", text("smollm")),
        ("tokenizer.ggml.tokens", Value::Array(tokens.iter().map(|token| text(token)).collect())),
        ("tokenizer.ggml.merges", Value::Array(Vec::new())),
        ("tokenizer.chat_template", text(template)),
    ];
    let names = [
        ("model.embed_tokens", "token_embd"),
        ("model.norm", "output_norm"),
        ("lm_head", "output"),
        ("model.layers", "blk"),
        ("input_layernorm", "attn_norm"),
        ("post_attention_layernorm", "ffn_norm"),
        ("self_attn.o", "attn_output"),
        ("self_attn.", "attn_"),
        ("mlp.", "ffn_"),
        ("_proj", ""),
    ];
    let converted = |(name, mut weight): (String, Tensor)| {
        if name.contains("q_proj") || name.contains("k_proj") {
            weight = weight.reshape(((), 2, 8, 64)).unwrap().transpose(1, 2).unwrap().reshape(((), 64)).unwrap();
        }
        let dtype = if weight.dims().get(1) == Some(&64) { dtype } else { GgmlDType::F32 };
        (names.iter().fold(name, |name, (old, new)| name.replace(old, new)), QTensor::quantize(&weight, dtype).unwrap())
    };
    let weights = candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu).unwrap();
    let weights: Vec<_> = weights.into_iter().map(converted).collect();
    let metadata: Vec<_> = metadata.iter().chain(changes).map(|(key, value)| (*key, value)).collect();
    let weights: Vec<_> = weights.iter().map(|(name, weight)| (name.as_str(), weight)).collect();
    gguf_file::write(&mut File::create(file).unwrap(), &metadata, &weights).unwrap();
}

#[test]
fn a_gguf_file_gives_the_likelihoods_of_the_model_that_it_was_made_from() {
    let folder = tiny(json!({}));
    let file = folder.path().join("model.gguf");
    let texts = ["Is it 42?", "Yes it is", "No"];
    for (dtype, tolerance) in [(GgmlDType::F32, 1e-3), (GgmlDType::Q8_0, 0.5)] {
        convert(folder.path(), &file, dtype, &[]);
        let [own, original] = [&file, folder.path()].map(|model| scores(model, 32, texts).unwrap());
        assert!(distance(&own, &original) < tolerance, "{own:?} against {original:?}");
    }
    let whole = fs::read(&file).unwrap();
    for length in [3, 200, whole.len() - 100] {
        fs::write(&file, &whole[..length]).unwrap();
        let error = scores(&file, 32, texts).unwrap_err();
        assert!(error.is_input() && error.to_string().contains("model.gguf"), "{error}");
    }
}

#[test]
fn a_gguf_tokenizer_splits_a_text_as_its_model_s_own_does() {
    let folder = tiny(json!({}));
    let file = folder.path().join("model.gguf");
    let texts = |texts: &[&str]| Value::Array(texts.iter().map(|&text| Value::String(text.into())).collect());
    let tokens_of = |text: &str, changes: &[(&str, Value)]| {
        convert(folder.path(), &file, GgmlDType::F32, changes);
        let mut model = LocalModel::load(LocalConfig::new(file.to_str().unwrap()), &Device::Cpu).unwrap();
        model.rank(&Conversation::new(vec![], text), &["a"]).unwrap().usage.prompt_tokens
    };
    let pieces = |bc: f32| {
        [
            ("tokenizer.ggml.model", Value::String("llama".into())),
            ("tokenizer.ggml.tokens", texts(&["<0xC3>", "<0xA9>", "▁", "a", "b", "c", "ab", "bc", "▁a", "▁abc"])),
            ("tokenizer.ggml.scores", Value::Array([0., 0., 0., 0., 0., 0., -2., bc, -4., -5.].map(Value::F32).into())),
        ]
    };
    // The better of `ab` and `bc` is joined first, and only `bc` leads to the whole word.
    assert_eq!([-1.0, -3.0].map(|bc| tokens_of("abc abc", &pieces(bc))), [2, 6]);
    assert_eq!(tokens_of("aé", &pieces(-1.0)), 3);

    let unmerged = |kind: &str| {
        [("tokenizer.ggml.pre", Value::String(kind.into())), ("tokenizer.ggml.tokens", texts(&["a", "b", "c", "abc"]))]
    };
    assert_eq!(["llama-bpe", "qwen2"].map(|kind| tokens_of("abc", &unmerged(kind))), [1, 3]);
}

#[test]
fn a_file_that_cannot_be_run_is_refused_by_its_cause() {
    let folder = tiny(json!({}));
    let [file, weights] = ["model.gguf", "model.safetensors"].map(|name| folder.path().join(name));
    let refuses = |model: &Path, cause: &str| {
        let error = scores(model, 32, ["a"; 3]).unwrap_err();
        assert!(error.is_input() && error.to_string().contains(cause), "{error}");
    };
    convert(folder.path(), &file, GgmlDType::F32, &[("general.alignment", Value::U32(0))]);
    refuses(&file, "general.alignment");

    convert(folder.path(), &file, GgmlDType::F32, &[]);
    let mut bytes = fs::read(&file).unwrap();
    // The type follows the name, the number of axes and the length of each.
    let name = b"output_norm.weight";
    let at = bytes.windows(name.len()).position(|window| window == name).unwrap();
    bytes[at + name.len() + 4 + 8] = 20;
    fs::write(&file, bytes).unwrap();
    refuses(&file, "IQ");

    let mut tensors = candle_core::safetensors::load(&weights, &Device::Cpu).unwrap();
    tensors.entry("lm_head.weight".into()).and_modify(|head| *head = head.log().unwrap());
    candle_core::safetensors::save(&tensors, &weights).unwrap();
    convert(folder.path(), &file, GgmlDType::F16, &[]);
    for model in [&file, folder.path()] {
        refuses(model, "lm_head.weight holds NaN");
    }
    for (pointer, model) in [(&file, file.as_path()), (&weights, folder.path())] {
        fs::write(pointer, "version https://git-lfs.github.com/spec/v1\nsize 12\n").unwrap();
        refuses(model, "Git LFS pointer");
    }
}
