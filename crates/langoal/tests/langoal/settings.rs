//! From what users type to a config.

use langoal::*;
use proptest::prelude::*;

fn from_file(text: &str) -> Result<Settings> {
    let file = tempfile::NamedTempFile::new().expect("a file");
    std::fs::write(&file, text).expect("a file");
    Settings::new().with_file(&file)
}

#[test]
fn a_written_config_reads_back_and_does_not_undo_another_agent_or_preset() -> Result<()> {
    for preset in [Preset::Quick, Preset::Cpu, Preset::Paper] {
        let mut config = Config::new(preset, AgentKind::Langoal);
        config.seed = 7;
        config.policy.discount = 0.9;
        let settings = from_file(&config.to_toml()?)?;
        assert_eq!(settings.config()?, config);
        let mut other = Config::new(Preset::Cpu, AgentKind::Ellm);
        other.seed = 7;
        other.policy.discount = 0.9;
        assert_eq!(settings.with("agent", "ellm").with("preset", "cpu").config()?, other);
    }
    Ok(())
}

#[test]
fn loose_spellings_mean_the_same() -> Result<()> {
    let plain =
        from_file("agent = 'langoal-flat'\nsteps = 1000000\nfused = false\n[guide]\nkind = 'openai'\nmodel = '3'")?;
    let loose =
        "\u{feff}Agent = 'LanGoal_Flat'\r\nsteps = 1e6\r\nfused = 'False'\r\nguide.kind = 'OpenAI'\r\nguide.model = 3";
    assert_eq!(from_file(loose)?.config()?, plain.config()?);
    assert_eq!(plain.clone().with("steps", "1_000_000").with("guide.temperature", "").config()?, plain.config()?);
    Ok(())
}

#[test]
fn crafter_s_keys_have_a_table_and_keep_their_old_places() -> Result<()> {
    let config = from_file("[crafter]\nobs = 'symbolic'\nearly_sleep = false")?.config()?;
    assert_eq!((config.obs, config.early_sleep), (Obs::Symbolic, false));
    assert_eq!(from_file("obs = 'symbolic'\nearly_sleep = false")?.config()?, config);
    assert!(Settings::new().with("crafter.seed", 1).config().is_err());
    Ok(())
}

#[test]
fn an_own_task_gets_the_general_preset_unless_another_is_named() -> Result<()> {
    assert_eq!(Settings::new().for_own_task(false).config()?, Config::new(Preset::General, AgentKind::Ppo));
    assert_eq!(Settings::new().for_own_task(true).config()?, Config::new(Preset::General, AgentKind::Langoal));
    let director = Settings::new().with("agent", "director").for_own_task(false);
    assert_eq!(director.config()?, Config::new(Preset::Dreamer, AgentKind::Director));
    let named = Settings::new().with("preset", "cpu").with("agent", "ellm").for_own_task(false);
    assert_eq!(named.config()?, Config::new(Preset::Cpu, AgentKind::Ellm));
    Ok(())
}

#[test]
fn a_wrong_setting_is_named() {
    let cases = [
        ("ratio", "2", "did you mean `train.ratio`?"),
        ("eval", "2", "a table with the keys eval.episodes"),
        ("steps", "-1", "steps cannot be \"-1\": it must be a whole number"),
        ("train.ratio", "nan", "train.ratio cannot be"),
        ("train.length", "7", "train.rollout (32) must be a multiple of train.length (7)"),
        ("agent", "dremer", "is not one of: langoal, langoal-flat, dreamer"),
        ("guide.kind", "openai", "--llm-model"),
        ("version", "2", "reads version 1"),
        ("model.bins", "0", "model.bins (0)"),
        ("model.unimix", "1", "model.unimix (1)"),
        ("replay.recent_share", "1", "replay.recent_share (1), deed_share"),
        ("policy.worker.optimizer.rate", "-1", "policy.worker.optimizer.rate (-1)"),
        ("policy.manager.bin_range", "0", "policy.manager.bin_range (0)"),
        ("train.optimizer.clip", "0", "train.optimizer.clip (0)"),
    ];
    for (key, value, expected) in cases {
        let error = Settings::new().with(key, value).config().expect_err("a refusal");
        assert!(error.is_input() && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_setting_without_effect_is_warned_of_and_no_preset_has_one() -> Result<()> {
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[("train.ratio", "0"), ("train.worker_real", "false")], "the agent never learns"),
        (&[("guide.model", "m")], "guide.model will have no effect: the guide is not a language model"),
        (&[("model.fresh_blocks", "9")], "model.fresh_blocks (9) is above model.blocks (8)"),
        (&[("model.reached_span", "2")], "language.recall has no effect"),
        (&[("agent", "ppo"), ("model.deter", "64"), ("model.conv_depth", "4")], "model.deter will have no effect"),
    ];
    for (keys, expected) in cases {
        let warnings = keys.iter().fold(Settings::new(), |all, (key, value)| all.with(key, value)).config()?.warnings();
        assert!(warnings.len() == 1 && warnings[0].contains(expected), "{warnings:?}");
    }
    for preset in ["quick", "cpu", "paper", "general", "dreamer"] {
        for agent in
            ["langoal", "langoal-skills", "langoal-flat", "dreamer", "director", "llmv-age", "ellm", "ppo", "random"]
        {
            assert_eq!(Settings::new().with("preset", preset).with("agent", agent).config()?.warnings(), [""; 0]);
        }
    }
    Ok(())
}

#[test]
fn a_key_that_a_runs_config_lacks_keeps_its_old_meaning() -> Result<()> {
    let stored = from_file("version = 1")?.config()?;
    assert_eq!((stored.grounding, stored.language.repeat_share), (GroundingConfig::default(), 0.0));
    assert_eq!(from_file("seed = 0")?.config()?, Config::default());
    Ok(())
}

#[test]
fn a_key_in_a_url_is_never_written() -> Result<()> {
    let config = Settings::new().with("guide.url", "http://me:secret@localhost:1/v1?key=secret").config()?;
    assert!(config.to_toml()?.contains("url = \"http://localhost:1/v1\"\n"));
    Ok(())
}

#[test]
fn a_syntax_error_names_its_line_but_no_secret() {
    let error = |text| from_file(text).expect_err("a refusal").to_string();
    let unseen = error("seed = 1\nsteps =\u{a0}100");
    assert!(unseen.contains("line 2") && unseen.contains("column 8"), "{unseen}");
    let unquoted = error("[guide]\nurl = http://localhost/v1?key=hunter2");
    assert!(unquoted.contains("line 2") && !unquoted.contains("hunter2"), "{unquoted}");
}

#[test]
fn extra_fields_and_templates_keep_their_spelling_through_a_written_config() -> Result<()> {
    let file = "[guide]\nprompts.question = \"\\\"{{ nearby }}\\\"\"\nextra = { topK = 4, gone = 1 }";
    let settings = from_file(file)?.with("guide.extra.chat_template_kwargs.enable_thinking", false);
    let config = settings.with("guide.extra.reasoning-effort", "low").with("guide.extra.gone", "").config()?;
    let extra = r#"{"chat_template_kwargs":{"enable_thinking":false},"reasoning-effort":"low","topK":4}"#;
    assert_eq!(serde_json::Value::from(config.guide.extra.clone()), extra.parse::<serde_json::Value>().expect("JSON"));
    assert_eq!(config.guide.prompts.question.as_deref(), Some("\"{{ nearby }}\""));
    assert_eq!(from_file(&config.to_toml()?)?.config()?, config);
    Ok(())
}

fn keys() -> Vec<String> {
    let text = Config::default().to_toml().expect("TOML");
    let mut table = String::new();
    let key = |line: &str| {
        table = line.strip_prefix('[').map_or(table.clone(), |name| name.replace(']', "."));
        line.split_once(" = ").map(|(name, _)| format!("{table}{name}"))
    };
    text.lines().filter_map(key).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    /// Whatever is accepted must train, and whatever is refused must be blamed on the input.
    #[test]
    fn no_value_of_any_key_panics(
        key in proptest::sample::select(keys()),
        value in proptest::sample::select(&["0", "1", "3", "0.5", "-1", "1e14", "1e40", "true", "false", "", "x"][..]),
    ) {
        let outcome = from_file(&crate::toys::tiny(AgentKind::Langoal).to_toml()?)?.with(&key, value).config();
        match outcome.and_then(|config| Trainer::new(&crate::toys::corridor(1.0, 0), &config)?.iterate()) {
            Ok(iteration) => prop_assert!(iteration.step > 0),
            Err(error) => prop_assert!(error.is_input() || matches!(error, Error::Diverged(_)), "{}", error),
        }
    }
}
