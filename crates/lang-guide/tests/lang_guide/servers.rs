//! The ways in which real servers depart from the plain protocol.

use std::time::{Duration, Instant};

use lang_guide::{AnswerCache, Cached, ChatModel, Error, OpenAi, Reply, Result};
use serde_json::json;

use crate::mock::{Mock, Response};
use crate::openai::{config, question};

fn ask(server: &Mock, questions: &[&str]) -> Vec<Result<Reply>> {
    let mut config = config(&server.url);
    config.concurrency = 1;
    OpenAi::with_key(config, None).unwrap().complete(&questions.iter().map(|text| question(text)).collect::<Vec<_>>())
}

fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, json!({"error": {"message": message}}))
}

fn cut_short(content: &str) -> Response {
    Response::json(200, json!({"choices": [{"message": {"content": content}, "finish_reason": "length"}]}))
}

#[test]
fn a_server_that_streams_unasked_is_read() {
    let piece = |text: &str| format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}}]}));
    let whole = json!({"choices": [{"message": {"content": "boil egg"}}]});
    for body in [format!("{}{}data: [DONE]\n\n", piece("boil"), piece(" egg")), format!("{whole}data: [DONE]")] {
        let server = Mock::script(vec![Response::status(200, body)]);
        assert_eq!(ask(&server, &["a"]).remove(0).unwrap().text, "boil egg");
    }
    let broken_off = Mock::script(vec![Response::status(200, piece("boil"))]);
    assert!(matches!(ask(&broken_off, &["a"])[..], [Err(Error::Unavailable { .. })]));
}

#[test]
fn a_refused_system_turn_joins_the_question_from_then_on() {
    for (status, message) in [
        (400, "roles must alternate between user and assistant"),
        (500, "Jinja Exception: System role not supported"),
        (400, "Developer instruction is not enabled for this model"),
    ] {
        let server = Mock::start(move |request| match request.body["messages"][0]["role"].as_str() {
            Some("system") => refusal(status, message),
            _ => Response::answer(request.question()),
        });
        let texts: Vec<String> = ask(&server, &["a", "b"]).into_iter().map(|reply| reply.unwrap().text).collect();
        assert_eq!(texts, ["Be brief.\n\na", "Be brief.\n\nb"]);
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn an_objection_to_one_question_spares_the_others() {
    let first_of = |objection: Response| {
        let server = Mock::script(vec![objection, Response::answer("go")]);
        let mut replies = ask(&server, &["a", "b"]);
        assert!(replies[1].is_ok() && server.requests().iter().all(|request| request.body["max_tokens"] == 2048));
        replies.remove(0).unwrap_err()
    };
    let filtered = Response::json(400, json!({"error": {"code": "content_filter", "message": "no"}}));
    assert!(matches!(first_of(filtered), Error::Declined(_)));
    assert!(matches!(first_of(refusal(400, "max_tokens exceeds the context length")), Error::Declined(_)));
    assert!(matches!(first_of(refusal(400, "max_tokens or output limit was reached")), Error::Truncated { .. }));
    assert!(matches!(first_of(refusal(400, "not that")), Error::Refused { .. }));
}

#[test]
fn reasoning_that_is_cut_short_is_no_answer_even_without_its_tag_and_is_not_cached() {
    for reasoning in [
        "Okay, the goal is to boil egg. Let me see whether the pot",
        "We need a goal.\nGoal: boil egg might do, if",
        "Goal: boil egg. Wait, the pot is",
        "1. Analyze the kitchen\n2. Goal: boil",
    ] {
        let server = Mock::script(vec![cut_short(reasoning), Response::answer("toast bread")]);
        let client = OpenAi::with_key(config(&server.url), None).unwrap();
        let mut model = Cached::new(Box::new(client), AnswerCache::in_memory());
        assert!(matches!(model.complete(&[question("a")])[..], [Err(Error::Truncated { .. })]), "{reasoning}");
        assert_eq!(model.complete(&[question("a")]).remove(0).unwrap().text, "toast bread");
    }
}

#[test]
fn an_answer_that_comes_before_the_cut_counts() {
    for reply in
        ["Goal: boil egg\n\nThe cook is hungry. Goal: toast", "Boil egg. The cook has", "Hm.</think>boil egg, and"]
    {
        let text = ask(&Mock::script(vec![cut_short(reply)]), &["a"]).remove(0).unwrap().text;
        assert_eq!(lang_guide::parse_goals(text.to_lowercase(), 2), ["boil egg"]);
    }
}

#[test]
fn a_wait_that_the_body_names_is_obeyed() {
    let started = Instant::now();
    let server = Mock::script(vec![refusal(429, "Please retry in 0.3s."), Response::answer("go")]);
    assert!(ask(&server, &["a"])[0].is_ok() && started.elapsed() >= Duration::from_millis(300));
}

#[test]
fn extra_fields_are_sent_and_change_the_identity() {
    let server = Mock::script(vec![Response::answer("go")]);
    let mut tuned = config(&server.url);
    tuned.extra.insert("reasoning".into(), json!({"effort": "low"}));
    assert_ne!(tuned.identity(), config(&server.url).identity());
    OpenAi::with_key(tuned.clone(), None).unwrap().complete(&[question("a")]);
    assert_eq!(server.requests()[0].body["reasoning"], json!({"effort": "low"}));

    tuned.extra.insert("api_key".into(), json!("hunter2"));
    assert!(OpenAi::with_key(tuned, None).err().unwrap().to_string().contains("OPENAI_API_KEY"));
}

#[test]
fn a_server_that_refuses_schemas_is_asked_without_from_then_on() {
    let server = Mock::start(|request| match request.body.get("response_format") {
        Some(_) => refusal(400, "this model does not take that"),
        None => Response::answer(r#"{"goal": "boil egg"}"#),
    });
    let mut offered = question("a");
    offered.offer(vec!["boil egg".into(), "toast bread".into()], false);
    let mut client = OpenAi::with_key(config(&server.url), None).unwrap();
    for _ in 0..2 {
        let reply = client.complete(std::slice::from_ref(&offered)).remove(0).unwrap();
        assert_eq!(lang_guide::parse_goals(reply.text, 1), ["boil egg"]);
    }
    let requests = server.requests();
    let goal = &requests[0].body["response_format"]["json_schema"]["schema"]["properties"]["goal"];
    assert_eq!(goal, &json!({"type": "string", "enum": ["boil egg", "toast bread"]}));
    assert_eq!(requests.len(), 3);
}

#[test]
fn the_reason_behind_a_gateway_s_error_is_shown() {
    let raw = json!({"error": {"message": "the oven is cold"}}).to_string();
    let body = json!({"error": {"message": "upstream failed", "metadata": {"raw": raw}}});
    let error = ask(&Mock::script(vec![Response::json(400, body)]), &["a"]).remove(0).unwrap_err();
    assert!(error.to_string().contains("upstream failed: the oven is cold"), "{error}");
}

#[test]
fn json_that_is_filed_as_reasoning_is_the_answer_and_prose_is_not() {
    for (filed, answer) in [(r#"{"goal": "boil egg"}"#, r#"{"goal": "boil egg"}"#), ("Goal: boil egg, perhaps", "")] {
        let choice = json!({"message": {"content": "", "reasoning_content": filed}, "finish_reason": "stop"});
        let server = Mock::script(vec![Response::json(200, json!({"choices": [choice]}))]);
        assert_eq!(ask(&server, &["a"]).remove(0).unwrap().text, answer);
    }
}
