//! A language model as a guide, with a scripted model in a small workshop.

use std::sync::{Arc, Mutex};

use lang_guide::{ChatModel, Conversation, Error, Ranking, Reply, Usage};
use langoal::Scene;
use langoal::guide::{Cues, Guide, GuideConfig, GuideError, GuideKind, ModelGuide};
use plan_verify::{Domain, Verifier};
use proptest::prelude::*;

const WORKSHOP: &str = r#"
    items = ["saw"]
    stations = ["tree", "well", "bench"]
    goals = [
        { name = "chop tree", verbs = ["fell"], near = ["tree"], gives = { log = 1 } },
        { name = "draw water", near = ["well"], gives = { water = 1 } },
        { name = "build chair", uses = { log = 2 }, tools = ["saw"], near = ["bench"] },
    ]"#;

fn verifier() -> Verifier {
    Verifier::new(Domain::from_toml(WORKSHOP).unwrap())
}

fn scene(logs: u32, nearby: &str) -> Scene {
    let mut scene = Scene::default();
    scene.inventory = vec![("saw".into(), 1), ("log".into(), logs)];
    scene.nearby = nearby.split_whitespace().map(|thing| (thing.into(), 1)).collect();
    scene
}

fn config(change: impl FnOnce(&mut GuideConfig)) -> GuideConfig {
    let mut config = GuideConfig {
        kind: GuideKind::OpenAi,
        model: Some("scripted".into()),
        ration: false,
        ..GuideConfig::default()
    };
    change(&mut config);
    config
}

/// The conversations of each call of `complete`.
type Calls = Arc<Mutex<Vec<Vec<Conversation>>>>;

/// Answers by the last message, at 10 prompt tokens and 2 more, and ranks the last option first.
struct Scripted<F>(F, Calls);

impl<F: FnMut(&str) -> Result<String, Error> + Send> ChatModel for Scripted<F> {
    fn identity(&self) -> String {
        "scripted".into()
    }

    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply, Error>> {
        self.1.lock().unwrap().push(conversations.to_vec());
        conversations.iter().map(|asked| Ok(Reply::new((self.0)(last(asked))?, Usage::call(10, 2)))).collect()
    }

    fn rank(&mut self, _: &Conversation, options: &[&str]) -> Result<Ranking, Error> {
        Ok(Ranking::new((0..options.len()).map(|i| i as f64).collect(), Usage::call(10, 2)))
    }
}

fn last(conversation: &Conversation) -> &str {
    &conversation.turns.last().unwrap().content
}

fn guide(
    config: &GuideConfig,
    model: impl FnMut(&str) -> Result<String, Error> + Send + 'static,
) -> (ModelGuide, Calls) {
    let calls = Calls::default();
    (ModelGuide::with_model(verifier(), "", config, Box::new(Scripted(model, calls.clone()))).unwrap(), calls)
}

/// A model that gives these replies in turn, over and over.
fn says<S: ToString + Send>(replies: impl Into<Vec<S>>) -> impl FnMut(&str) -> Result<String, Error> + Send {
    let replies = replies.into();
    let mut given = 0;
    move |_| {
        given += 1;
        Ok(replies[(given - 1) % replies.len()].to_string())
    }
}

fn outage() -> Error {
    Error::Unavailable { url: "the server".into(), attempts: 7, reason: "it is down".into() }
}

/// A fallback that proposes the same whatever the scene.
struct Always(&'static str);

impl Guide for Always {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(vec![self.0.split(", ").map(str::to_owned).collect(); scenes.len()])
    }
}

#[track_caller]
fn assert_counts(guide: &impl Guide, expected: &[(&str, u32)]) {
    let counts = guide.counts();
    let found: Vec<_> = expected.iter().map(|&(name, _)| (name, counts[name] as u32)).collect();
    assert_eq!(found, expected);
}

fn batch_sizes(calls: &Calls) -> Vec<usize> {
    calls.lock().unwrap().iter().map(Vec::len).collect()
}

#[test]
fn scenes_that_no_recipe_tells_apart_are_asked_about_once() {
    let (mut guide, calls) = guide(&config(|_| {}), says(["Goal: fell the tree."]));
    let mut farther = scene(7, "tree cloud");
    farther.nearby[0].1 = 5;
    assert_eq!(guide.advise(&[scene(2, "tree"), farther, scene(1, "tree")]).unwrap(), [["chop tree"]; 3]);
    assert_eq!(guide.advise(&[scene(3, "tree")]).unwrap(), [["chop tree"]]);
    assert_eq!(batch_sizes(&calls), [2]);
    assert_counts(&guide, &[("questions", 4), ("source_model", 2), ("source_cache", 2), ("budget_used", 2)]);
    assert_counts(&guide, &[("calls", 2), ("prompt_tokens", 20), ("completion_tokens", 4)]);
}

#[test]
fn rejected_goals_go_back_together_with_the_feasible_ones() {
    let (mut guide, calls) =
        guide(&config(|_| {}), says(["build chair", "chop tree", "eat bench", "draw water", "chop tree"]));
    let advice = guide.advise(&[scene(1, "well bench"), scene(0, "tree"), scene(1, "tree")]).unwrap();
    assert_eq!(advice, [["draw water"], ["chop tree"], ["chop tree"]]);
    assert_eq!(batch_sizes(&calls), [3, 2]);
    let cue = last(&calls.lock().unwrap()[1][0]).to_owned();
    assert!(cue.contains("need 2 log, have 1") && cue.contains("draw water") && !cue.contains("chop tree"), "{cue}");
    assert_counts(&guide, &[("proposed", 3), ("valid", 2), ("feasible", 1), ("final_feasible", 3), ("corrected", 2)]);
}

#[test]
fn reasons_name_the_missing_goals_and_not_the_feasible_ones() {
    let (mut guide, calls) = guide(&config(|config| config.cues = Cues::Reasons), says(["build chair", "draw water"]));
    assert_eq!(guide.advise(&[scene(1, "well bench")]).unwrap(), [["draw water"]]);
    let cue = last(&calls.lock().unwrap()[1][0]).to_owned();
    assert!(cue.contains("need 2 log, have 1") && cue.contains("chop tree") && !cue.contains("water"), "{cue}");
}

#[test]
fn a_stubborn_model_gives_no_goal_unless_it_can_rank_and_ranking_is_no_correction() {
    let (mut server, calls) = guide(&config(|config| config.cues = Cues::Reasons), says(["eat bench"]));
    assert!(server.advise(&[scene(0, "tree well")]).unwrap()[0].is_empty());
    assert_eq!(batch_sizes(&calls), [1, 1, 1]);
    assert_counts(&server, &[("source_none", 1), ("budget_used", 3)]);

    let (mut local, _) = guide(&config(|config| config.kind = GuideKind::Local), says(["eat bench"]));
    assert_eq!(local.advise(&[scene(0, "tree well")]).unwrap(), [["draw water"]]);
    assert_counts(&local, &[("source_ranked", 1), ("corrected", 0), ("final_feasible", 0), ("budget_used", 4)]);
}

#[test]
fn unverified_goals_arrive_as_written_and_are_still_judged() {
    let unverified = config(|config| (config.verify, config.goals) = (false, 2));
    let (mut guide, calls) = guide(&unverified, says(["Goals: eat bench, Build a chair, chop tree"]));
    assert_eq!(guide.advise(&[scene(0, "tree")]).unwrap(), [["eat bench", "Build a chair"]]);
    assert_eq!(batch_sizes(&calls), [1]);
    assert_counts(&guide, &[("proposed", 2), ("valid", 1), ("feasible", 0)]);
}

#[test]
fn nothing_is_asked_where_nothing_is_feasible() {
    let (mut guide, calls) = guide(&config(|_| {}), says(["chop tree"]));
    assert!(guide.advise(&[scene(0, "")]).unwrap()[0].is_empty());
    assert!(batch_sizes(&calls).is_empty());
}

#[test]
fn past_the_budget_the_student_repeats_only_feasible_goals_that_the_model_has_given() {
    let (mut guide, calls) = guide(&config(|config| config.budget = 2), says(["build chair", "chop tree"]));
    guide.advise(&[scene(2, "tree bench"), scene(0, "tree")]).unwrap();
    let advice = guide.advise(&[scene(2, "bench well"), scene(2, "tree"), scene(0, "well")]).unwrap();
    assert_eq!(advice, [&["build chair"][..], &["chop tree"], &[]]);
    assert_eq!(batch_sizes(&calls), [2]);
    assert_counts(&guide, &[("source_student", 2), ("source_none", 1), ("budget_used", 2)]);
}

#[test]
fn a_replay_repeats_a_run_with_no_model_and_refuses_new_questions() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = config(|config| {
        config.kind = GuideKind::Local;
        config.cache = Some(folder.path().join("answers.jsonl"));
    });
    let scenes = [scene(0, "tree well"), scene(2, "tree bench"), scene(1, "well")];
    let (mut first, _) = guide(&config, says(["eat bench", "build chair", "chop tree", "chop tree", "draw water"]));
    let advice = first.advise(&scenes).unwrap();

    config.replay_only = true;
    let (mut replay, calls) = guide(&config, |_| Err(outage()));
    assert_eq!(replay.advise(&scenes).unwrap(), advice);
    assert_eq!(replay.counts()["budget_used"], first.counts()["budget_used"]);
    assert_counts(&replay, &[("calls", 0), ("source_model", 0)]);

    let error = replay.with_fallback(Box::new(Always("chop tree"))).advise(&[scene(1, "tree")]).unwrap_err();
    assert!(error.is_input() && matches!(error, GuideError::Model(Error::NotCached { .. })), "{error}");
    assert!(batch_sizes(&calls).is_empty());
}

#[test]
fn after_an_outage_a_saved_guide_carries_on_as_if_there_had_been_none() {
    let early = [scene(0, "tree")];
    let late = [scene(0, "tree"), scene(1, "tree"), scene(2, "tree")];
    let config = config(|config| config.budget = 2);
    let (mut unbroken, _) = guide(&config, says(["chop tree"]));
    unbroken.advise(&early).unwrap();

    let mut up = true;
    let (mut broken, _) =
        guide(&config, move |_| std::mem::take(&mut up).then(|| "chop tree".into()).ok_or_else(outage));
    broken.advise(&early).unwrap();
    let error = broken.advise(&late).unwrap_err();
    assert!(!error.is_input() && error.to_string().contains("it is down"), "{error}");

    let (mut resumed, _) = guide(&config, says(["chop tree"]));
    resumed.restore(&broken.save()).unwrap();
    assert_eq!(resumed.advise(&late).unwrap(), unbroken.advise(&late).unwrap());
    assert_eq!(resumed.counts(), unbroken.counts());
}

#[test]
fn a_fallback_covers_an_outage_and_the_model_is_tried_again_after_a_rest() {
    let mut down = true;
    let model = move |_: &str| if std::mem::take(&mut down) { Err(outage()) } else { Ok("chop tree".into()) };
    let (guide, calls) = guide(&config(|_| {}), model);
    let mut guide = guide.with_fallback(Box::new(Always("build chair, draw water")));
    let advice: Vec<_> = (0..18).map(|_| guide.advise(&[scene(0, "tree well")]).unwrap().concat().concat()).collect();
    assert_eq!(advice, [&["draw water"; 17][..], &["chop tree"]].concat());
    assert_eq!(batch_sizes(&calls), [1, 1]);
    assert_counts(&guide, &[("source_fallback", 17), ("source_model", 1), ("proposed", 1)]);
}

#[test]
fn a_fallback_does_not_hide_a_wrong_key() {
    let refusal = |_: &str| Err(Error::Refused { url: "the server".into(), status: 401, message: "bad key".into() });
    let mut guide = guide(&config(|_| {}), refusal).0.with_fallback(Box::new(Always("chop tree")));
    assert!(guide.advise(&[scene(0, "tree")]).unwrap_err().is_input());
}

#[test]
fn a_damaged_state_is_refused_and_changes_nothing() {
    let (mut guide, _) = guide(&config(|_| {}), says(["chop tree"]));
    guide.advise(&[scene(0, "tree")]).unwrap();
    let saved = guide.save();
    for cut in 0..saved.len() {
        assert!(matches!(guide.restore(&saved[..cut]), Err(GuideError::State(_))), "cut at {cut}");
    }
    assert_eq!(guide.save(), saved);
}

#[test]
fn a_bad_setting_is_named() {
    for (table, cause) in [
        ("goals = 0", "guide.goals (0)"),
        ("temperature = nan", "guide.temperature"),
        ("kind = ' OpenAI'\nmodel = ' '", "--llm-model"),
        ("kind = 'local'\nreplay_only = true", "guide.cache"),
    ] {
        let error = toml::from_str::<GuideConfig>(table).unwrap().validate().unwrap_err();
        assert!(error.is_input() && error.to_string().contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn whatever_the_model_says_a_verified_agent_gets_only_feasible_goals_within_the_budget(
        replies in prop::collection::vec("((chop|draw|build|eat|do not chop) (tree|water|chair), ){0,3}|.{0,20}", 1..8),
        steps in prop::collection::vec(prop::collection::vec((0..4u32, "(tree )?(well )?(bench)?"), 0..4), 1..8),
        (goals, budget, ration, local, fallback) in (1..4usize, 0..12u64, any::<bool>(), any::<bool>(), any::<bool>()),
    ) {
        let config = config(|config| {
            config.goals = goals;
            config.budget = budget;
            config.ration = ration;
            config.kind = if local { GuideKind::Local } else { GuideKind::OpenAi };
        });
        let (mut guide, _) = guide(&config, says(replies));
        if fallback {
            guide = guide.with_fallback(Box::new(Always("eat bench, build chair, fell a tree")));
        }
        let verifier = verifier();
        for step in &steps {
            let scenes: Vec<Scene> = step.iter().map(|(logs, nearby)| scene(*logs, nearby)).collect();
            for (scene, advice) in scenes.iter().zip(guide.advise(&scenes).unwrap()) {
                let feasible: Vec<_> = verifier.domain().feasible(&scene.state()).iter().map(|goal| goal.phrase()).collect();
                prop_assert!(advice.len() <= goals && advice.iter().all(|goal| feasible.contains(goal)), "{advice:?}");
            }
        }
        let counts = guide.counts();
        let sourced: f64 = counts.iter().filter(|(name, _)| name.starts_with("source_")).map(|(_, count)| count).sum();
        prop_assert_eq!(sourced, steps.concat().len() as f64);
        prop_assert!(counts["calls"] <= counts["budget_used"] && counts["budget_used"] <= budget as f64);
    }
}
