//! What a model is told, and the transcript of it.

use candle_core::Device;
use lang_guide::Conversation;
use lang_guide::guide::{Guide, GuideBuilder, GuideConfig, GuideKind, Scene};
use plan_verify::{Domain, Verifier};
use serde_json::json;

use crate::mock::{Mock, Response};
use crate::planners::{dungeon, scene};

pub fn served(server: &Mock, change: impl FnOnce(&mut GuideConfig)) -> Box<dyn Guide> {
    let mut config = GuideConfig {
        kind: GuideKind::OpenAi,
        model: Some("tiny".into()),
        url: Some(server.url.clone()),
        concurrency: 1,
        ..GuideConfig::default()
    };
    change(&mut config);
    GuideBuilder::new(dungeon()).build(&config, 0, &Device::Cpu).unwrap()
}

fn text(conversation: &Conversation) -> String {
    conversation.messages().map(|message| format!("{}\n", message.content)).collect()
}

fn preview(config: &GuideConfig, scene: &Scene) -> Vec<String> {
    GuideBuilder::new(dungeon()).preview(config, scene).unwrap().iter().map(text).collect()
}

#[test]
fn the_defaults_speak_of_health_and_status_only_where_there_are_such() {
    let mut scene = scene(0, &[("key", 2)], &[]);
    let plain = preview(&GuideConfig::default(), &scene).concat();
    assert!(!plain.contains("health") && !plain.contains("Status") && !plain.contains("ission"), "{plain}");
    assert!(plain.contains("You cannot open chest: ") && plain.contains("Possible goals: take key\n"), "{plain}");
    scene.vitals = vec![("health".into(), 2)];
    let mortal = preview(&GuideConfig::default(), &scene).remove(0);
    assert!(mortal.contains("stay healthy") && mortal.contains("Status: low health\n"), "{mortal}");
}

#[test]
fn a_vital_is_low_at_the_domains_bound() {
    let domain = Domain::from_toml("vitals = { fuel = 30 }\ngoals = [{ name = 'pump fuel', gives = { fuel = 9 } }]");
    let mut scene = Scene::default();
    scene.vitals = vec![("fuel".into(), 20)];
    let asked = GuideBuilder::new(Verifier::new(domain.unwrap())).preview(&GuideConfig::default(), &scene).unwrap();
    assert!(text(&asked[0]).contains("Status: low fuel\n"));
}

#[test]
fn exact_scenes_show_every_number_and_do_not_share_answers() {
    let server = Mock::script(vec![Response::answer("take key")]);
    let mut near = scene(7, &[("key", 2), ("bat", 4)], &[]);
    near.vitals = vec![("health".into(), 8)];
    let mut far = near.clone();
    far.nearby[0].1 = 3;
    served(&server, |config| config.exact = true).advise(&[near.clone(), far, near]).unwrap();
    let requests = server.requests();
    assert_eq!(requests.len(), 2);
    assert!(
        requests[0].question().ends_with("health 8\nInventory: 7 key\nNearby: key at distance 2, bat at distance 4")
    );
}

#[test]
fn each_mission_gets_its_own_answer_and_stays_text() {
    let server = Mock::start(|request| {
        Response::answer(if request.question().contains("noise") { "ring bell" } else { "take key" })
    });
    let mut guide = served(&server, |_| {});
    for (mission, goal) in
        [("Make {{ noise }}", "ring bell"), ("Get out", "take key"), ("Make {{ noise }}", "ring bell")]
    {
        let mut scene = scene(0, &[("key", 2), ("bell", 2)], &[]);
        scene.mission = mission.into();
        assert_eq!(guide.advise(&[scene]).unwrap(), [[goal]]);
    }
    assert_eq!(server.requests().len(), 2);
    assert!(server.requests()[0].question().starts_with("Mission: Make {{ noise }}\n"));
}

#[test]
fn own_templates_replace_the_defaults() {
    let mut config = GuideConfig::default();
    config.prompts.system = Some("{# none #}".into());
    config.prompts.question = Some("{{ goals | length }} goals; you see {{ nearby | first }}".into());
    config.prompts.correction =
        Some("{% for r in rejected %}Not {{ r.goal }}{% endfor %}; try {{ offered[0] }}".into());
    assert_eq!(
        preview(&config, &scene(0, &[("key", 2)], &[])),
        ["5 goals; you see key\n", "Not open chest; try take key\n"]
    );
}

#[test]
fn a_templates_line_ends_make_no_difference() {
    let with = |end: &str| {
        let mut config = GuideConfig::default();
        config.prompts.question = Some(format!("Choose.{end}Be brief."));
        preview(&config, &Scene::default())
    };
    assert_eq!(with("\r\n"), with("\n"));
}

#[test]
fn a_templates_error_names_its_line() {
    for (template, cause) in [
        ("one\n{% if %}", "question, line 2: syntax error"),
        ("one\ninventry\n{% if false %}{{ inventry }}{% endif %}", "question, line 3: there is no variable `inventry`"),
        ("{{ rejected }}", "question, line 1: there is no variable `rejected`"),
        ("one\n{{ nearby | shout }}", "question, line 2: unknown filter"),
    ] {
        let mut config = GuideConfig::default();
        config.prompts.question = Some(template.into());
        let error = GuideBuilder::new(dungeon()).preview(&config, &Scene::default()).unwrap_err();
        assert!(error.is_input() && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_changed_prompt_gets_no_old_answer_from_the_file_or_from_a_saved_state() {
    let folder = tempfile::tempdir().unwrap();
    let server = Mock::script(vec![Response::answer("take key"), Response::answer("ring bell")]);
    let guide = |question: Option<&str>| {
        served(&server, |config| {
            config.cache = Some(folder.path().join("answers.jsonl"));
            config.prompts.question = question.map(Into::into);
        })
    };
    let scenes = [scene(0, &[("key", 2), ("bell", 2)], &[])];
    let mut first = guide(None);
    assert_eq!(first.advise(&scenes).unwrap(), [["take key"]]);
    for (question, goal, budget_used) in [(None, "take key", 1.0), (Some("Well?"), "ring bell", 2.0)] {
        let mut next = guide(question);
        next.restore(&first.save()).unwrap();
        assert_eq!(next.advise(&scenes).unwrap(), [[goal]]);
        assert_eq!(next.counts()["budget_used"], budget_used);
    }
}

#[test]
fn structured_output_holds_the_server_to_the_domains_goals() {
    let server = Mock::script(vec![Response::answer(r#"{"goals": ["take key"]}"#)]);
    let advice = served(&server, |config| config.structured = true).advise(&[scene(0, &[("key", 2)], &[])]);
    assert_eq!(advice.unwrap(), [["take key"]]);
    let body = &server.requests()[0].body;
    let goals = &body["response_format"]["json_schema"]["schema"]["properties"]["goals"];
    assert_eq!(goals["items"]["enum"], json!(["open chest", "open door", "take key", "ring bell", "make wish"]));
    assert!(body["messages"][0]["content"].as_str().unwrap().contains("JSON"));
}

#[test]
fn the_transcript_holds_each_round_and_loses_what_is_rewound() {
    let server = Mock::script(vec![Response::answer("open door"), Response::answer("Goal: take key")]);
    let mut guide = served(&server, |_| {});
    guide.set_step(40);
    guide.advise(&[scene(0, &[("key", 2)], &[]), scene(0, &[("key", 5)], &[])]).unwrap();
    let saved = guide.save();
    guide.advise(&[scene(1, &[("key", 2)], &[])]).unwrap();
    guide.restore(&saved).unwrap();

    let [exchange] = &guide.take_exchanges()[..] else { panic!("not one exchange") };
    assert_eq!((exchange.step, exchange.requests, &*exchange.source), (Some(40), 2, "model"));
    assert_eq!(exchange.followed, ["take key"]);
    let rounds = exchange.rounds.iter().map(|round| (&*round.reply, round.verdicts[0].feasible));
    assert_eq!(rounds.collect::<Vec<_>>(), [("open door", false), ("Goal: take key", true)]);
    assert_eq!(json!(exchange.rounds[1].messages), server.requests()[1].body["messages"]);
    assert!(guide.take_exchanges().is_empty());
}

fn with_question(template: &str) -> Result<String, String> {
    let mut config = GuideConfig::default();
    config.prompts.question = Some(template.into());
    let asked = GuideBuilder::new(dungeon()).preview(&config, &Scene::default()).map_err(|error| error.to_string())?;
    Ok(asked[0].messages().last().unwrap().content.clone())
}

#[test]
fn a_template_that_would_never_end_or_fill_the_memory_is_refused_with_the_limit() {
    let in_loop = |body: &str| {
        format!("{{% set n = namespace(s='ab') %}}{{% for i in range(9999) %}}{body}{{% endfor %}}{{{{ n }}}}")
    };
    for (body, limit) in [
        ("{% for j in range(9999) %}{% endfor %}", "limit of 2000000 operations"),
        ("{{ 'y' * 999999 }}", "limit of 2000000 operations"),
        ("{% set n.s = n.s ~ n.s %}", "limit of 2000000 operations"),
        ("{{ 'y' * 99 }}", "more than 262144 bytes"),
        ("{%- set n.s = {'own': n} -%}", "cannot be given a namespace"),
        ("{% set n.s = [n.s] %}", "more than 32 deep"),
    ] {
        let error = with_question(&in_loop(body)).unwrap_err();
        assert!(error.starts_with("guide.prompts.question") && error.contains(limit), "{body}: {error}");
    }
}

#[test]
fn a_fault_in_a_branch_is_refused_before_any_scene_takes_it() {
    for (code, problem) in [
        ("{% if mission == 'rare' %}{{ nearby|joim }}{% endif %}", "line 2: unknown filter: filter joim"),
        ("{% if mission == 'rare' and count is not od %}{% endif %}", "line 2: unknown test: test od"),
        ("{% if inventory %}{{ inventory[0].uper() }}{% endif %}", "line 2: unknown method"),
    ] {
        let error = with_question(&format!("Choose.\n{code}")).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn text_that_only_looks_like_code_is_left_alone() {
    let template = "a | b is c {# | d #}{% set n = namespace() %}{% set n.s = 'é | f is %} \\' g' | upper -%} {{ n.s }} \
        {% raw %}{% set x.y = z | h %}{% endraw %}";
    assert_eq!(with_question(template).unwrap(), "a | b is c É | F IS %} ' G {% set x.y = z | h %}");
}

#[test]
fn a_withheld_goal_is_shown_neither_as_achieved_nor_as_unreached() {
    let mut config = GuideConfig::default();
    config.prompts.question = Some("<{{ achieved | join(', ') }}|{{ unreached | join(', ') }}>".into());
    let mut scene = scene(0, &[("key", 2)], &[]);
    let lists = |scene: &Scene| preview(&config, scene).remove(0).rsplit('<').next().unwrap().to_owned();
    assert!(lists(&scene).contains("open chest"));
    scene.withheld = vec!["open chest".into()];
    assert!(lists(&scene).starts_with('|') && !lists(&scene).contains("open chest"), "{}", lists(&scene));
}
