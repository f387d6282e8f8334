use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use lang_guide::{ChatModel, Conversation, Error, Message, OpenAi, OpenAiConfig, Reply, Result, Usage};
use serde_json::{Value, json};

use crate::mock::{Mock, Response};

const KEY: &str = "test-key-0123456789";

pub fn config(url: &str) -> OpenAiConfig {
    let mut config = OpenAiConfig::new("tiny");
    config.url = Some(url.into());
    config.backoff = Duration::from_millis(1);
    config.retries = 2;
    config
}

pub fn question(text: &str) -> Conversation {
    Conversation::new(vec![Message::system("Be brief.")], text)
}

fn ask(config: OpenAiConfig) -> Result<Reply> {
    OpenAi::with_key(config, Some(KEY))?.complete(&[question("What now?")]).remove(0)
}

/// The result of a question that meets these responses, and how many requests it took.
fn after(responses: Vec<Response>) -> (Result<Reply>, usize) {
    let server = Mock::script(responses);
    (ask(config(&server.url)), server.requests().len())
}

fn choice(choice: Value) -> Result<Reply> {
    after(vec![Response::json(200, json!({"choices": [choice], "usage": null}))]).0
}

#[test]
fn a_request_holds_only_what_was_configured() {
    let server = Mock::script(vec![Response::answer("eat cow")]);
    assert_eq!(ask(config(&server.url)).unwrap(), Reply::new("eat cow", Usage::call(11, 3)));
    let mut warm = config(&server.url);
    warm.temperature = Some(0.5);
    warm.stop = vec!["\n".into()];
    assert_ne!(warm.identity(), config(&server.url).identity());
    ask(warm).unwrap();

    let requests = server.requests();
    let messages = json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What now?"}]);
    assert_eq!(requests[0].body, json!({"model": "tiny", "messages": messages, "max_tokens": 2048, "stream": false}));
    assert_eq!(requests[0].authorization, Some(format!("Bearer {KEY}")));
    assert_eq!((&requests[1].body["temperature"], &requests[1].body["stop"]), (&json!(0.5), &json!(["\n"])));
}

#[test]
fn every_way_to_write_the_url_reaches_the_endpoint() {
    let server = Mock::script(vec![Response::answer("eat cow")]);
    for (written, path) in [
        ("", "/v1/chat/completions"),
        ("/ ", "/v1/chat/completions"),
        ("/v1//", "/v1/chat/completions"),
        ("/v1/chat/completions/", "/v1/chat/completions"),
        ("/chat/completions", "/chat/completions"),
        ("/api/openai?api-version=1", "/api/openai/chat/completions?api-version=1"),
    ] {
        ask(config(&format!("{}{written}", server.url))).unwrap();
        assert_eq!(server.requests().last().unwrap().path, path);
    }
}

#[test]
fn bad_settings_are_refused_before_any_request() {
    let server = Mock::script(vec![Response::answer("eat cow")]);
    let mut nameless = config(&server.url);
    nameless.model = " ".into();
    assert!(ask(nameless).unwrap_err().to_string().contains("no model is named"));
    for url in [server.url.replace("http://", ""), server.url.replace("//", "//me:hunter2@"), "a b".into()] {
        let error = ask(config(&url)).unwrap_err();
        assert!(matches!(error, Error::Config(_)) && !error.to_string().contains("hunter2"), "{error}");
    }
    let error = OpenAi::with_key(config(&server.url), Some("two\nlines")).err().unwrap();
    assert!(error.is_input() && !error.to_string().contains("lines"));
    assert_eq!(server.requests().len(), 0);
}

#[test]
#[ignore = "run by another test"]
fn ask_the_server_in_the_environment() {
    assert!(std::env::var("OPENAI_BASE_URL").is_ok_and(|url| url.starts_with("http://127.0.0.1:")));
    OpenAi::new(OpenAiConfig::new("tiny")).unwrap().complete(&[question("What now?")]).remove(0).unwrap();
}

#[test]
fn the_environment_gives_the_url_and_the_key_and_an_empty_key_is_none() {
    let server = Mock::script(vec![Response::answer("eat cow")]);
    for key in [KEY, ""] {
        let mut process = Command::new(std::env::current_exe().unwrap());
        process.args(["--ignored", "--exact", "openai::ask_the_server_in_the_environment"]);
        assert!(
            process.env("OPENAI_BASE_URL", &server.url).env("OPENAI_API_KEY", key).output().unwrap().status.success()
        );
    }
    let sent: Vec<_> = server.requests().into_iter().map(|request| request.authorization).collect();
    assert_eq!(sent, [Some(format!("Bearer {KEY}")), None]);
}

#[test]
fn the_token_limit_switches_its_name_once_and_for_good() {
    let objection = Response::json(400, json!({"error": {"message": "Unsupported parameter", "param": "max_tokens"}}));
    let server = Mock::script(vec![objection.clone(), Response::answer("eat cow")]);
    let mut client = OpenAi::with_key(config(&server.url), None).unwrap();
    for _ in 0..2 {
        client.complete(&[question("What now?")]).remove(0).unwrap();
    }
    let fields = |body: &Value| (body.get("max_tokens").is_some(), body.get("max_completion_tokens").is_some());
    let sent: Vec<_> = server.requests().iter().map(|request| fields(&request.body)).collect();
    assert_eq!(sent, [(true, false), (false, true), (false, true)]);
    assert!(matches!(after(vec![objection]), (Err(Error::Refused { status: 400, .. }), 2)));
}

#[test]
fn missing_fields_and_refusals_are_empty_answers() {
    for empty in [json!({}), json!({"message": null}), json!({"message": {"content": null, "refusal": "No."}})] {
        assert_eq!(choice(empty).unwrap(), Reply::new("", Usage::call(0, 0)));
    }
    let parts = json!([{"type": "thinking", "text": "hm"}, {"type": "text", "text": "eat cow"}]);
    assert_eq!(choice(json!({"message": {"content": parts}})).unwrap().text, "eat cow");
}

#[test]
fn reasoning_is_never_the_answer() {
    let text = |message: Value| choice(json!({"message": message})).unwrap().text;
    assert_eq!(text(json!({"reasoning": "eat cow", "reasoning_content": "eat cow"})), "");
    assert_eq!(text(json!({"content": "<think>a</think>b</think>\neat cow"})), "eat cow");
    assert_eq!(text(json!({"content": "maybe sleep</think>eat cow"})), "eat cow");
    assert_eq!(text(json!({"content": "<think>eat cow"})), "");
}

#[test]
fn running_out_of_tokens_before_the_answer_is_a_typed_error() {
    let cut = |content: &str| choice(json!({"message": {"content": content}, "finish_reason": "length"}));
    assert!(matches!(cut(""), Err(Error::Truncated { max_tokens: 2048 })));
    assert!(matches!(cut("<think>hm"), Err(Error::Truncated { .. })));
    assert_eq!(cut("eat cow, and").unwrap().text, "eat cow, and");
}

#[test]
fn huge_and_misencoded_replies_are_read() {
    let (reply, _) = after(vec![Response::answer(&"é".repeat(6_000_000))]);
    assert_eq!(reply.unwrap().text.len(), 16 * 1024);
    let (reply, _) = after(vec![Response::status(200, *b"{\"choices\":[{\"message\":{\"content\":\"eat\xff\"}}]}")]);
    assert_eq!(reply.unwrap().text, "eat\u{fffd}");
}

#[test]
fn passing_failures_are_retried_a_bounded_number_of_times() {
    let failures = [408, 409, 429, 500, 502, 503].map(|status| Response::status(status, "<html>busy</html>"));
    let in_a_200 = [
        json!({"error": {"code": 502, "message": "upstream"}}),
        json!({"choices": [{"error": {"code": null, "message": "upstream"}, "message": {"content": "half"}}]}),
        json!({"choices": null}),
        json!({"choices": []}),
    ];
    let others =
        [Response::hang_up(), Response::status(200, ""), Response::status(400, "").header("x-should-retry", "true")];
    for failure in failures.into_iter().chain(in_a_200.map(|body| Response::json(200, body))).chain(others) {
        let (reply, requests) = after(vec![failure.clone(), Response::answer("eat cow")]);
        assert_eq!((reply.unwrap().text.as_str(), requests), ("eat cow", 2));
        let (reply, requests) = after(vec![failure]);
        assert!(
            matches!(&reply, Err(error @ Error::Unavailable { attempts: 3, .. }) if !error.is_input()),
            "{reply:?}"
        );
        assert_eq!(requests, 3);
    }
}

#[test]
fn lasting_failures_are_not_retried_and_keep_the_servers_words() {
    for (response, is_input) in [
        (Response::json(429, json!({"error": {"code": "insufficient_quota", "message": "the words"}})), false),
        (Response::json(401, json!({"error": {"code": null, "message": "the words"}})), true),
        (Response::json(402, json!({"code": 402, "message": "the words"})), false),
        (Response::status(403, "<html>\x1b[2J\nthe words</html>"), true),
        (Response::json(404, json!({"error": "the words"})), true),
        (Response::json(400, json!("the words")), true),
        (Response::json(200, json!({"error": {"code": "401", "message": "the words"}})), true),
        (Response::status(500, "the words").header("x-should-retry", "false"), false),
        (Response::status(307, "the words").header("location", "/elsewhere"), true),
    ] {
        let (reply, requests) = after(vec![response]);
        let error = reply.unwrap_err();
        let message = error.to_string();
        assert!(message.contains("the words") && !message.contains(char::is_control), "{message}");
        assert_eq!((requests, error.is_input()), (1, is_input), "{message}");
    }
}

#[test]
fn the_servers_wait_is_obeyed() {
    let started = Instant::now();
    let busy = Response::status(429, "");
    let script =
        vec![busy.clone().header("retry-after", "0.2"), busy.header("retry-after", "-5"), Response::answer("go")];
    assert_eq!(after(script).0.unwrap().text, "go");
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[test]
fn a_loading_server_is_awaited_beyond_the_retries_but_not_for_ever() {
    let loading = Response::json(503, json!({"error": {"code": 503, "message": "Loading model"}}));
    let (reply, requests) = after([vec![loading.clone(); 8], vec![Response::answer("go")]].concat());
    assert_eq!((reply.unwrap().text.as_str(), requests), ("go", 9));
    let mut impatient = config(&Mock::script(vec![loading]).url);
    impatient.load_timeout = Duration::from_millis(20);
    assert!(matches!(ask(impatient), Err(Error::Unavailable { .. })));
}

#[test]
fn a_silent_server_times_out() {
    let server = Mock::start(|_| {
        std::thread::sleep(Duration::from_secs(30));
        Response::answer("too late")
    });
    let mut config = config(&server.url);
    config.timeout = Duration::from_millis(50);
    assert!(ask(config).unwrap_err().to_string().contains("timeout"));
}

#[test]
fn the_key_reaches_no_error_and_no_reply() {
    let (reply, _) = after(vec![Response::json(401, json!({"error": {"message": format!("Bad key {KEY}")}}))]);
    let error = reply.unwrap_err();
    assert!(error.to_string().contains("Bad key [key]") && !format!("{error:?}").contains(KEY));
    assert_eq!(after(vec![Response::answer(KEY)]).0.unwrap().text, "[key]");
}

#[test]
fn questions_go_out_together_and_come_back_in_order() {
    // No request is answered until four are in flight.
    let barrier = Barrier::new(4);
    let server = Mock::start(move |request| {
        barrier.wait();
        Response::answer(request.question())
    });
    let texts = ["a", "b", "c", "d"];
    let replies = OpenAi::with_key(config(&server.url), None).unwrap().complete(&texts.map(question));
    assert_eq!(replies.into_iter().map(|reply| reply.unwrap().text).collect::<Vec<_>>(), texts);
}

#[test]
fn a_lasting_failure_keeps_earlier_answers_and_spares_later_requests() {
    let server = Mock::script(vec![Response::answer("eat cow"), Response::status(402, "")]);
    let mut config = config(&server.url);
    config.concurrency = 1;
    let replies = OpenAi::with_key(config, None).unwrap().complete(&["a", "b", "c"].map(question));
    assert_eq!(replies.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false]);
    assert_eq!(server.requests().len(), 2);
}
