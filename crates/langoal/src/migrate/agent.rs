//! `agent.json`.

use serde_json::{Value, json};

/// The captions that followed the deeds.
const OTHER_CAPTIONS: usize = 5;

/// Today's `agent.json` from one of any release.
pub fn agent(stored: Value) -> Value {
    let mut stored = if stored["version"] == 1 { from_format_1(&stored) } else { stored };
    stored.get_mut("config").into_iter().for_each(super::config);
    stored
}

/// In format 1, the architecture followed from the config by the rules below.
fn from_format_1(stored: &Value) -> Value {
    let config = &stored["config"];
    let is_any = |agents: &[&str]| agents.iter().any(|agent| config["agent"] == *agent);
    let deeds = stored["spec"]["deeds"].as_array().map_or(0, Vec::len);
    let reads_latents = is_any(&["langoal", "langoal-flat", "dreamer"]) && config["model"]["copy"] == false;
    let recall = is_any(&["langoal", "langoal-flat"])
        && config["language"]["recall"] == true
        && config["model"]["reached_span"] == 1
        && config["model"]["regress_language"] == false
        && deeds > 0;
    let mut vocabulary = stored["senses"]["words"].clone();
    if vocabulary.is_object() {
        vocabulary["captions"] = json!(deeds + OTHER_CAPTIONS);
    }
    json!({
        "version": 2,
        "config": config,
        "spec": stored["spec"],
        "architecture": {
            "policy_input": if reads_latents { "latents" } else { "observation" },
            "manager": if is_any(&["langoal"]) { "latent" } else { "none" },
            "recall": recall,
        },
        "codebook": stored["senses"]["codebook"],
        "vocabulary": vocabulary,
        "meanings": [],
    })
}
