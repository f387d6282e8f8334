//! The student that stands in for a model where that is not asked.

use candle_core::Device;
use lang_guide::guide::{Guide, GuideBuilder, GuideConfig, GuideKind, Scene};
use plan_verify::{Domain, Verifier};
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::mock::{Mock, Response};

const YARD: &str = r#"
    items = ["key", "rope"]
    stations = ["tree", "well", "hive"]
    goals = [
        { name = "chop tree", near = ["tree"], gives = { log = 1 } },
        { name = "draw water", near = ["well"], gives = { water = 1 } },
        { name = "take honey", near = ["hive"], gives = { honey = 1 } },
    ]"#;

/// Distances vary, so scenes hardly recur.
fn scenes(count: usize) -> Vec<Scene> {
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(0);
    let scene = |_| {
        let mut scene = Scene::default();
        scene.inventory = ["key", "rope"].map(|item| (item.into(), rng.random_range(0..2))).into();
        scene.nearby = ["tree", "well", "hive"].map(|thing| (thing.into(), rng.random_range(1..30))).into();
        scene
    };
    (0..count).map(scene).collect()
}

/// A taste that nothing in the domain gives away.
fn taste(holds: impl Fn(&str) -> bool) -> &'static str {
    match (holds("key"), holds("rope")) {
        (true, _) => "take honey",
        (false, true) => "draw water",
        (false, false) => "chop tree",
    }
}

fn adviser() -> Mock {
    Mock::start(|request| {
        let goal = taste(|item| request.question().contains(&format!("1 {item}")));
        Response::answer(&json!({ "goal": goal }).to_string())
    })
}

fn guide(server: &Mock, budget: u64) -> Box<dyn Guide> {
    let config = GuideConfig {
        kind: GuideKind::OpenAi,
        model: Some("tiny".into()),
        url: Some(server.url.clone()),
        choose: true,
        exact: true,
        budget,
        ..GuideConfig::default()
    };
    GuideBuilder::new(Verifier::new(Domain::from_toml(YARD).unwrap())).build(&config, 0, &Device::Cpu).unwrap()
}

fn advice(guide: &mut dyn Guide, scenes: &[Scene]) -> Vec<String> {
    scenes.chunks(4).flat_map(|scenes| guide.advise(scenes).unwrap().concat()).collect()
}

#[test]
fn a_few_answers_reach_scenes_that_were_never_asked_about_and_the_budget_lasts() {
    let server = adviser();
    let mut guide = guide(&server, 60);
    let scenes = scenes(2000);
    advice(&mut *guide, &scenes[..1000]);
    let early = server.requests().len();
    let is_right = |(goal, scene): &(String, &Scene)| goal == taste(|item| scene.state().count(item) > 0);
    let right = advice(&mut *guide, &scenes[1000..]).into_iter().zip(&scenes[1000..]).filter(is_right).count();
    assert!(right >= 900, "{right} of 1000");

    let requests = server.requests().len();
    assert!(early < requests && requests <= 60, "{early}, then {requests}");
    let counts = guide.counts();
    assert_eq!([counts["budget_used"], counts["budget_prompt_tokens"]], [requests as f64, 11.0 * requests as f64]);
    assert!(counts["source_student"] > 1900.0 && counts["student_agreed"] > 0.5 * counts["spot_checks"], "{counts:?}");
}

#[test]
fn a_restored_student_goes_on_exactly() {
    let server = adviser();
    let scenes = scenes(400);
    let [mut unbroken, mut resumed] = [(); 2].map(|()| guide(&server, 30));
    advice(&mut *unbroken, &scenes[..100]);
    resumed.restore(&unbroken.save()).unwrap();
    assert_eq!(advice(&mut *resumed, &scenes[100..]), advice(&mut *unbroken, &scenes[100..]));
    assert_eq!(resumed.save(), unbroken.save());
}

#[test]
fn a_request_has_one_instruction_and_a_choice_and_its_transcript_has_the_options() {
    let server = adviser();
    let mut guide = guide(&server, 60);
    let mut lone = Scene::default();
    lone.nearby = vec![("well".into(), 1)];
    assert_eq!(advice(&mut *guide, &[lone]), ["draw water"]);
    assert!(server.requests().is_empty());

    advice(&mut *guide, &scenes(1));
    let prompt = server.requests()[0].body["messages"].to_string();
    assert!(prompt.contains("JSON") && !prompt.contains("Goal:"), "{prompt}");
    let options = guide.take_exchanges().remove(0).options;
    assert_eq!(options.len(), 3);
    assert!(options.iter().all(|option| (option.student - 1.0 / 3.0).abs() < 1e-6));
}
