//! Questions that a server declines or cuts short.

use lang_guide::guide::Scene;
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
fn with_more_tokens_a_question_that_was_cut_short_is_asked_again() {
    let server = Mock::script(vec![cut_short(), Response::answer("take key")]);
    let mut short = served(&server, |_| {});
    short.advise(&missions(["hard", "easy"])).unwrap();
    let mut long = served(&server, |config| config.max_tokens = Some(9000));
    long.restore(&short.save()).unwrap();
    assert_eq!(long.advise(&missions(["hard", "easy"])).unwrap(), [["take key"]; 2]);
    assert_eq!(server.requests().len(), 3);
}
