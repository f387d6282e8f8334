//! Questions that a server declines or cuts short.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lang_guide::guide::{Fallback, GuideConfig, GuideKind, Scene};
use serde_json::json;

use crate::mock::{Mock, Response};
use crate::planners::scene;
use crate::prompts::served;

fn missions(names: impl IntoIterator<Item: ToString>) -> Vec<Scene> {
    let with_mission = |name: String| {
        let mut scene = scene(0, &[("key", 2)], &[]);
        scene.mission = name;
        scene
    };
    names.into_iter().map(|name| with_mission(name.to_string())).collect()
}

fn cut_short() -> Response {
    Response::json(200, json!({"choices": [{"message": {"content": "<think>"}, "finish_reason": "length"}]}))
}

fn objection(message: &str) -> Response {
    Response::json(400, json!({"error": {"message": message}}))
}

#[test]
fn one_bad_question_is_counted_and_asked_once() {
    for failure in [cut_short(), objection("content_filter"), objection("in words that nobody knows")] {
        let server = Mock::script(vec![failure, Response::answer("take key")]);
        let mut guide = served(&server, |_| {});
        for _ in 0..2 {
            assert_eq!(guide.advise(&missions(["bad", "good"])).unwrap(), [&[][..], &["take key"]]);
        }
        assert_eq!(["unanswered", "budget_used", "source_none"].map(|name| guide.counts()[name]), [1.0, 2.0, 2.0]);
        assert!(guide.take_exchanges()[0].rounds[0].error.is_some());
    }
}

#[test]
fn a_setting_that_fails_every_question_is_an_error() {
    for (failure, advice) in [(cut_short(), "raise max_tokens"), (objection("unknown field"), "unknown field")] {
        let error = served(&Mock::script(vec![failure]), |_| {}).advise(&missions(0..8)).unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
    let turned = Mock::script(vec![Response::answer("take key"), objection("unknown field")]);
    assert!(served(&turned, |_| {}).advise(&missions(0..65)).is_err());
    let filtering = Mock::script(vec![Response::answer("take key"), objection("content_filter")]);
    assert!(served(&filtering, |_| {}).advise(&missions(0..65)).is_ok());
}

#[test]
fn a_fallback_that_stands_in_is_warned_of_at_once_and_named() {
    let config = GuideConfig { kind: GuideKind::OpenAi, model: Some("tiny".into()), ..GuideConfig::default() };
    let with_fallback = |config: &mut GuideConfig| {
        config.fallback = Fallback::Rules;
        config.retries = 0;
    };
    for failure in [objection("content_filter"), cut_short(), Response::status(503, "down")] {
        let mut guide = served(&Mock::script(vec![failure]), with_fallback);
        assert_eq!(guide.advise(&missions(0..3)).unwrap(), [["take key"]; 3]);
        assert!(matches!(&guide.warnings()[..], [warning] if warning.contains("the fallback stands in")));
        assert!(config.describe_given(&guide.counts()).starts_with("rules (a planner"));
    }
    let mut guide = served(&Mock::script(vec![Response::answer("take key"), cut_short()]), with_fallback);
    guide.advise(&missions([0])).unwrap();
    assert_eq!((guide.warnings().len(), config.describe_given(&guide.counts())), (0, config.describe()));
    guide.advise(&missions(1..3)).unwrap();
    let label = config.describe_given(&guide.counts());
    assert_eq!(label, "openai (tiny, verified), with the rules fallback for 2 of 3 answers");
}

#[test]
fn requests_that_fill_the_servers_context_together_are_sent_again_fewer_at_a_time() {
    let full =
        Response::json(500, json!({"error": {"message": "Context size has been exceeded.", "type": "server_error"}}));
    let in_flight = AtomicUsize::new(0);
    let server = Mock::start(move |_| {
        let others = in_flight.fetch_add(1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        in_flight.fetch_sub(1, Ordering::SeqCst);
        if others > 0 { full.clone() } else { Response::answer("take key") }
    });
    let mut guide = served(&server, |config| {
        config.concurrency = 8;
        config.retries = 0;
    });
    assert_eq!(guide.advise(&missions(0..16)).unwrap(), [["take key"]; 16]);
    assert!(server.requests().len() > 16 && guide.warnings().is_empty());

    let error =
        json!({"message": "the request exceeds the available context size", "type": "exceed_context_size_error"});
    let server = Mock::script(vec![Response::json(500, json!({"error": error})), Response::answer("take key")]);
    assert_eq!(served(&server, |_| {}).advise(&missions(0..2)).unwrap(), [&[][..], &["take key"]]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn with_more_tokens_a_question_that_was_cut_short_is_asked_again() {
    let server = Mock::script(vec![cut_short(), Response::answer("take key")]);
    let mut short = served(&server, |_| {});
    short.advise(&missions(["hard", "easy"])).unwrap();
    let mut long = served(&server, |config| config.max_tokens = Some(9000));
    long.restore(&short.save()).unwrap();
    assert_eq!(long.advise(&missions(["hard", "easy"])).unwrap(), [["take key"]; 2]);
    assert_eq!(server.requests().len(), 3);
}
