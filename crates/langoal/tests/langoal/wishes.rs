//! A language model that chooses among the verifier's options, and reads missions.

use std::sync::{Arc, Mutex};

use lang_guide::{ChatModel, Conversation, Error, Ranking, Reply, Usage};
use langoal::guide::{FreeFormGoal, Guide, GuideBuilder, GuideConfig, GuideKind, ModelGuide};
use langoal::{Device, Scene, Settings};
use plan_verify::{Domain, Verifier};

const GOALS: [&str; 3] = [
    r#"{ name = "chop tree", near = ["tree"], gives = { log = 1 } }"#,
    r#"{ name = "draw water", near = ["well"], gives = { water = 1 } }"#,
    r#"{ name = "build chair", uses = { log = 2 } }"#,
];

fn verifier(order: [usize; 3]) -> Verifier {
    let goals = order.map(|goal| GOALS[goal]).join(", ");
    Verifier::new(Domain::from_toml(&format!("stations = ['tree', 'well']\ngoals = [{goals}]")).unwrap())
}

fn scene(logs: u32, mission: &str) -> Scene {
    let mut scene = Scene::default();
    scene.inventory = vec![("log".into(), logs)];
    scene.nearby = vec![("tree".into(), 1), ("well".into(), 2)];
    scene.mission = mission.into();
    scene
}

/// Much prefers "chop tree" whatever it is asked, and leans a little to a goal that a word of the question calls for.
/// As a server it answers with the last choice.
#[derive(Clone, Default)]
struct Biased(Arc<Mutex<Vec<Conversation>>>);

impl ChatModel for Biased {
    fn identity(&self) -> String {
        "biased".into()
    }

    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply, Error>> {
        self.0.lock().unwrap().extend_from_slice(conversations);
        let last = |asked: &Conversation| format!(r#"{{"goal": "{}"}}"#, asked.choices.last().unwrap());
        conversations.iter().map(|asked| Ok(Reply::new(last(asked), Usage::call(1, 1)))).collect()
    }

    fn rank(&mut self, conversation: &Conversation, options: &[&str]) -> Result<Ranking, Error> {
        let question = &conversation.turns.last().unwrap().content;
        let score = |option: &&str| match *option {
            "chop tree" => -1.0,
            "draw water" if question.contains("well") => -25.0,
            "build chair" if question.contains("sit") => -10.0,
            _ => -30.0,
        };
        Ok(Ranking::new(options.iter().map(score).collect(), Usage::call(1, 1)))
    }
}

fn choosing(kind: GuideKind, order: [usize; 3], budget: u64) -> (ModelGuide, Biased) {
    let config =
        GuideConfig { kind, model: Some("biased".into()), choose: true, exact: true, budget, ..GuideConfig::default() };
    let model = Biased::default();
    (ModelGuide::with_model(verifier(order), "", &config, Box::new(model.clone())).unwrap(), model)
}

#[test]
fn a_local_model_s_choice_is_rid_of_its_bias_and_of_the_options_order() {
    for order in [[0, 1, 2], [2, 1, 0], [1, 0, 2]] {
        let (mut guide, _) = choosing(GuideKind::Local, order, 100);
        assert_eq!(guide.advise(&[scene(2, "")]).unwrap(), [["draw water"]]);
    }
}

#[test]
fn a_server_is_held_to_the_useful_goals_and_may_refuse_a_wish() {
    let (mut guide, model) = choosing(GuideKind::OpenAi, [0, 1, 2], 100);
    assert_eq!(guide.advise(&[scene(0, "")]).unwrap(), [["draw water"]]);
    assert_eq!(model.0.lock().unwrap()[0].choices, ["chop tree", "draw water"]);
    let goals = ["chop tree".to_owned(), "build chair".to_owned()];
    let mut wish = FreeFormGoal::new("Let me fly.", &goals);
    assert_eq!(guide.read(wish).unwrap(), None);
    wish.text = "Let me sit.";
    wish.may_be_refused = false;
    assert_eq!(guide.read(wish).unwrap(), Some(1));
}

#[test]
fn a_mission_in_other_words_is_read_once_and_the_way_there_is_planned() {
    let (mut guide, _) = choosing(GuideKind::Local, [0, 1, 2], 100);
    let scenes = [0, 1, 2].map(|logs| scene(logs, "I want to sit down."));
    assert_eq!(guide.advise(&scenes).unwrap(), [["chop tree"], ["chop tree"], ["build chair"]]);
    assert_eq!(guide.counts()["budget_used"], 1.0);
}

#[test]
fn the_nearest_guide_follows_a_mission_in_the_domain_s_words_in_its_order() {
    let config = GuideConfig { kind: GuideKind::Nearest, ..GuideConfig::default() };
    let mut guide = GuideBuilder::new(verifier([0, 1, 2])).build(&config, 0, &Device::Cpu).unwrap();
    let mut later = scene(2, "Build a chair after you draw water.");
    let first = later.clone();
    later.achieved.push("draw water".into());
    assert_eq!(guide.advise(&[first, later]).unwrap(), [["draw water"], ["build chair"]]);
}

#[test]
fn a_local_model_chooses_unless_the_paper_s_correction_is_asked_for() -> langoal::Result<()> {
    let chooses = |key, value| {
        Ok::<_, langoal::Error>(Settings::new().with("guide.kind", "local").with(key, value).config()?.guide.choose)
    };
    assert!(chooses("agent", "langoal")?);
    assert!(!chooses("agent", "llmv-age")? && !chooses("guide.cues", "reasons")? && !chooses("guide.choose", "false")?);
    Ok(())
}

#[test]
fn hints_are_asked_for_by_each_goal_s_name_and_never_show_its_rules() {
    let folder = tempfile::tempdir().unwrap();
    let config =
        GuideConfig { cache: Some(folder.path().join("answers.jsonl")), replay_only: true, ..GuideConfig::default() };
    let mut local = lang_guide::LocalConfig::new(GuideConfig::DEFAULT_LOCAL_MODEL);
    local.max_tokens = 40;
    let line =
        |question: &str| Conversation::new(vec![lang_guide::Message::system("Answer with a short list.")], question);
    let questions = ["chop tree", "draw water", "build chair"]
        .map(|goal| line(&format!("Which materials, tools and places are needed to {goal}?")));
    let cache = lang_guide::AnswerCache::open(folder.path().join("answers.jsonl")).unwrap();
    lang_guide::Cached::new(Box::new(Echo(local.identity())), cache).complete(&questions);
    let hints = GuideBuilder::new(verifier([2, 0, 1])).hints(&config, &Device::Cpu).unwrap();
    assert!(hints[0].ends_with("build chair?") && hints[2].ends_with("draw water?"), "{hints:?}");
}

/// Repeats the question, under the identity that it is given.
struct Echo(String);

impl ChatModel for Echo {
    fn identity(&self) -> String {
        self.0.clone()
    }

    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply, Error>> {
        conversations.iter().map(|asked| Ok(Reply::new(&asked.turns[0].content, Usage::default()))).collect()
    }
}
