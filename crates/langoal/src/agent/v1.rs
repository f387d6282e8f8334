//! `agent.json` of format 1, frozen, and its migration to today's.

use serde_json::{Value, json};

use super::Description;

/// The captions that followed the deeds.
const OTHER_CAPTIONS: usize = 5;

/// Today's description from `agent.json`, whose architecture followed from its config by the rules below.
pub fn description(stored: Value) -> serde_json::Result<Description> {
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
    serde_json::from_value(json!({
        "version": super::stored::VERSION,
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
    }))
}
